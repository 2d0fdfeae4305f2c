# Self-critical training of the small M² Transformer.
#
#   python -m jaxcap.train --config flickr8k/m2_scst data.path=FOLDER
#
# Expected result: test CIDEr about 64 (experiments/flickr8k_table1.yaml).
extends: [flickr8k/m2, flickr8k/transformer_scst]
train:
  init_from: flickr8k/m2
