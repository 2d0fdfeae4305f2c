# CIDErBtwCap's self-critical stage, whose reward falls with the similar photos' CIDEr.
#
#   python -m jaxcap.train --config flickr8k/ciderbtwcap_scst data.path=FOLDER
#
# Expected result: test CIDEr about 59 (experiments/flickr8k_table1.yaml).
extends: [flickr8k/ciderbtwcap, flickr8k/transformer_scst]
train:
  init_from: flickr8k/ciderbtwcap
  similarity_penalty: 0.4
