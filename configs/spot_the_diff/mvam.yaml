# Our reconstruction of M-VAM on Spot-the-Diff, with the VACC paper's settings.
#
#   python -m jaxcap.train --config spot_the_diff/mvam data.path=FOLDER
#
# Expected result: not run here. The VACC paper's Table 4 gives CIDEr 38.1 and BLEU-4 10.1.
extends: spot_the_diff/vacc
model:
  name: mvam
loss:
  cycle: 0
