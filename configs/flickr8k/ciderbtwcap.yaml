# CIDErBtwCap's cross-entropy stage on the small Transformer: distinctive references count more.
#
#   python -m jaxcap.train --config flickr8k/ciderbtwcap data.path=FOLDER
#
# Expected result: test CIDEr about 56 (experiments/flickr8k_table1.yaml).
extends: flickr8k/transformer
train:
  caption_weighting: 0.5
