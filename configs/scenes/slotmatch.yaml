# Our own model on the scenes and features of scenes/vacc. More steps gain it nothing.
#
#   python -m jaxcap.train --config scenes/slotmatch
#
# Expected result: docs/change_results.md. These are not CLEVR-DC's scenes.
extends: scenes/vacc
model:
  name: slotmatch
loss:
  cycle: 0
  sparsity: 0
  contrast: 0.1
train:
  steps: 3500
  decay_steps: 3500
