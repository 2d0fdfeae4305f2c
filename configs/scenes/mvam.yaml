# Our reconstruction of M-VAM on the scenes of scenes/vacc, with the same training.
#
#   python -m jaxcap.train --config scenes/mvam
#
# Expected result: docs/change_results.md has half the steps. These are not CLEVR-DC's scenes.
extends: scenes/vacc
model:
  name: mvam
loss:
  cycle: 0
