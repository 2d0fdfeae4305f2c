# Our reconstruction of M-VAM on the scenes of scenes/vacc, with the same training.
#
#   python -m jaxcap.train --config scenes/mvam
#
# Expected result: not run here. These are not CLEVR-DC's scenes, so no paper's figure applies.
extends: scenes/vacc
model:
  name: mvam
loss:
  cycle: 0
