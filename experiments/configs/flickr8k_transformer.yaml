# The first stage of flickr8k_recommended.yaml's stored results, which overrides do not reach.
extends: flickr8k/transformer
decode.max_length: 20
