# DUDA on CLEVR-DC, with the VACC paper's settings.
#
#   python -m jaxcap.train --config clevr_dc/duda data.path=FOLDER
#
# Expected result: not run here. The VACC paper's Table 1 gives CIDEr 56.7 and BLEU-4 40.3.
extends: clevr_dc/vacc
model:
  name: duda
loss:
  cycle: 0
