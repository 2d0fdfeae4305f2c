# Self-critical training of the small Transformer, with GdisCap.
#
#   python -m jaxcap.train --config flickr8k/gdiscap_scst data.path=FOLDER
#
# Expected result: test CIDEr about 63 (docs/distinctive_results.md).
extends: [flickr8k/gdiscap, flickr8k/transformer_scst]
train:
  init_from: flickr8k/gdiscap
