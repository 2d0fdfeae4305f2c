# DIRL+CCR on the scenes and features of scenes/vacc, for longer than SlotMatch trains there.
#
#   python -m jaxcap.train --config scenes/dirl
#
# Expected result: docs/change_results.md, with the overrides in experiments/scenes_models.yaml.
# These are not CLEVR-DC's scenes.
#
# Both auxiliary losses are below 0.1 by step 850, so they teach it little after that. More steps
# and a still lower learning rate are untried.
extends: scenes/vacc
model:
  name: dirl
  heads: 2
  dropout: 0  # As in its rivals.
  # Raises validation CIDEr by 8.6 at step 2,000, and by 2.3 at the end.
  matching_start: true
loss:
  cycle: 0
  sparsity: 0
  decorrelation: 0.03
  contrast: 0.05
train:
  steps: 4000
  decay_steps: 4000
