# A small UpDown, which trains as the small FC does.
#
#   python -m jaxcap.train --config flickr8k/updown data.path=FOLDER
#
# Expected result: test CIDEr about 54 (docs/photo_baselines.md).
extends: flickr8k/att2in
model:
  name: updown
