# CIDErBtwCap's cross-entropy stage on the small Transformer: distinctive references count more.
#
#   python -m jaxcap.train --config flickr8k/ciderbtwcap data.path=FOLDER
#
# Expected result: not run here. docs/distinctive_results.md has the Transformer's.
extends: flickr8k/transformer
train:
  caption_weighting: 0.5
