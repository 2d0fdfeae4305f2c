# Fine-tunes the pretrained captioner on a table with the columns image and caption.
#
#   python -m jaxcap.train --config custom/distinctive data.path=photos.csv
#
# Expected result: depends on your data (docs/pretrained.md).
extends: pretrained/photos
decode:
  distinctiveness: 0.2
