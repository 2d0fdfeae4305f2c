# Fine-tunes the pretrained captioner on a table with the columns image and caption.
#
#   python -m jaxcap.train --config custom/distinctive data.path=photos.csv
#
# Expected result: depends on your data (docs/pretrained.md).
extends: pretrained/photos
features:
  # A few hundred photos teach the smaller model their wording, but make it no more accurate.
  backbone: HuggingFaceTB/SmolVLM-500M-Instruct
decode:
  beam_size: 32
  distinctiveness: 0.05  # Look-alikes get different captions. More costs accuracy.
