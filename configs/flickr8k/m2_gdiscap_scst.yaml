# Self-critical training of the small M² Transformer, with GdisCap.
#
#   python -m jaxcap.train --config flickr8k/m2_gdiscap_scst data.path=FOLDER
#
# Expected result: test CIDEr about 63 (experiments/flickr8k_table1.yaml).
extends: [flickr8k/m2_gdiscap, flickr8k/transformer_scst]
train:
  init_from: flickr8k/m2_gdiscap
