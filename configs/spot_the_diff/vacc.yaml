# VACC on Spot-the-Diff, with the VACC paper's settings.
#
#   python -m jaxcap.train --config spot_the_diff/vacc data.path=FOLDER
#
# Expected result: not run here. The VACC paper's Table 4 gives CIDEr 41.5 and BLEU-4 9.7.
extends: clevr_dc/vacc
data:
  max_caption_length: null
decode:
  max_length: null
