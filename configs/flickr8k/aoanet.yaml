# A small AoANet, which trains as the small FC does.
#
#   python -m jaxcap.train --config flickr8k/aoanet data.path=FOLDER
#
# Expected result: test CIDEr about 53 (docs/photo_baselines.md).
extends: flickr8k/fc
model:
  name: aoanet
  heads: 4
  encoder_layers: 1
