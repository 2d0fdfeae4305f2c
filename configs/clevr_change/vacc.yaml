# VACC on CLEVR-Change, with the VACC paper's settings.
#
#   python -m jaxcap.train --config clevr_change/vacc data.path=FOLDER
#
# Expected result: not run here. The VACC paper's Table 3 gives CIDEr 114.2 and BLEU-4 52.4.
extends: clevr_dc/vacc
data:
  max_caption_length: 23  # DUDA's limit.
decode:
  max_length: 23
