# Our reconstruction of M-VAM on the scenes of scenes/vacc, with the same training.
#
#   python -m jaxcap.train --config scenes/mvam
#
# Expected result: experiments/scenes_table1.yaml has it at half the steps.
# These are not CLEVR-DC's scenes.
extends: scenes/vacc
model:
  name: mvam
loss:
  cycle: 0
