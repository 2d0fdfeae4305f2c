# GdisCap's cross-entropy stage, on groups of six similar photos.
#
#   python -m jaxcap.train --config flickr8k/gdiscap data.path=FOLDER
#
# Expected result: test CIDEr about 55 (docs/distinctive_results.md).
extends: flickr8k/transformer
data:
  group_size: 6
model:
  group_attention: true
loss:
  distinctive_words: 0.25
  memory_classification: 0.25
