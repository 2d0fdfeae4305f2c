# Our reconstruction of M-VAM on CLEVR-Change, with the VACC paper's settings.
#
#   python -m jaxcap.train --config clevr_change/mvam data.path=FOLDER
#
# Expected result: not run here. The VACC paper's Table 3 gives CIDEr 114.9 and BLEU-4 50.3.
extends: clevr_change/vacc
model:
  name: mvam
loss:
  cycle: 0
