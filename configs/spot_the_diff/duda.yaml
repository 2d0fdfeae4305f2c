# DUDA on Spot-the-Diff, with the VACC paper's settings.
#
#   python -m jaxcap.train --config spot_the_diff/duda data.path=FOLDER
#
# Expected result: not run here. The VACC paper's Table 4 gives CIDEr 34.0 and BLEU-4 8.1.
extends: spot_the_diff/vacc
model:
  name: duda
loss:
  cycle: 0
