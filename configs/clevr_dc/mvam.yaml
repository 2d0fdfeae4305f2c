# Our reconstruction of M-VAM on CLEVR-DC, with the VACC paper's settings.
#
#   python -m jaxcap.train --config clevr_dc/mvam data.path=FOLDER
#
# Expected result: not run here. The VACC paper's Table 1 gives CIDEr 60.1 and BLEU-4 40.9.
extends: clevr_dc/vacc
model:
  name: mvam
loss:
  cycle: 0
