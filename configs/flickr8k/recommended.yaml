# Our best for Flickr8k within half an hour on two processor cores: DINOv2's features, both stages
# of the small Transformer, and word contrast.
#
#   python -m jaxcap.train --config flickr8k/recommended data.path=FOLDER
#
# Expected result: docs/distinctive_results.md.
extends: flickr8k/transformer_scst
features:
  backbone: facebook/dinov2-small
  image_height: 154
  image_width: 154
decode:
  length_penalty: 1
  distinctiveness: 0.5
