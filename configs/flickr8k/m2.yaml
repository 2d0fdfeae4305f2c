# A small M² Transformer, sized for two processor cores.
#
#   python -m jaxcap.train --config flickr8k/m2 data.path=FOLDER
#
# Expected result: test CIDEr about 56 (docs/distinctive_results.md).
extends: flickr8k/transformer
model:
  name: m2
  encoder_layers: 3
  decoder_layers: 1
