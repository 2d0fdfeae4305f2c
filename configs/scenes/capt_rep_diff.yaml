# Our reconstruction of Capt-Rep-Diff on the scenes of scenes/vacc, with DUDA's training.
#
#   python -m jaxcap.train --config scenes/capt_rep_diff
#
# Expected result: docs/change_results.md has it at half the steps. These are not CLEVR-DC's scenes.
extends: scenes/duda
model:
  name: capt_rep_diff
loss:
  sparsity: 0
