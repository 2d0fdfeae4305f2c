# Our reconstruction of Capt-Att on the scenes of scenes/vacc, with DUDA's training.
#
#   python -m jaxcap.train --config scenes/capt_att
#
# Expected result: docs/change_results.md has it at half the steps. These are not CLEVR-DC's scenes.
extends: scenes/duda
model:
  name: capt_att
