# Our own model on the scenes and features of scenes/vacc, for as long as VACC trains there.
#
#   python -m jaxcap.train --config scenes/slotmatch
#
# Expected result: not run here. These are not CLEVR-DC's scenes, so no paper's figure applies.
extends: scenes/vacc
model:
  name: slotmatch
loss:
  cycle: 0
  sparsity: 0
  contrast: 0.1
train:
  steps: 7000
  decay_steps: 7000
