# The VSE++ stage of the stored Flickr8k results. A sweep's overrides do not reach a stage.
extends: flickr8k/vsepp
data.max_caption_length: 19
decode.max_length: 24
