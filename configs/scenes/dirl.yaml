# DIRL+CCR on the scenes and features of scenes/vacc, for longer than SlotMatch trains there.
#
#   python -m jaxcap.train --config scenes/dirl
#
# Expected result: docs/change_results.md, which also has three overrides that do better.
# These are not CLEVR-DC's scenes.
extends: scenes/vacc
model:
  name: dirl
  heads: 2
  dropout: 0  # As in its rivals.
  matching_start: true
loss:
  cycle: 0
  sparsity: 0
  decorrelation: 0.03
  contrast: 0.05
train:
  steps: 4000
  decay_steps: 4000
