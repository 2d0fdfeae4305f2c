# VACC on LEVIR-CC, with the VACC paper's settings.
#
#   python -m jaxcap.train --config levir_cc/vacc data.path=FOLDER
#
# Expected result: not run here. The VACC paper has no figure for this dataset.
extends: clevr_dc/vacc
data:
  min_word_count: 5
  max_caption_length: null
decode:
  max_length: null
