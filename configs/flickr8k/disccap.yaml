# DiscCap: self-critical training of the small Att2in, whose captions VSE++ also judges.
#
#   python -m jaxcap.train --config flickr8k/disccap data.path=FOLDER
#
# Expected result: test CIDEr about 58 (docs/photo_baselines.md).
extends: [flickr8k/att2in, flickr8k/transformer_scst]
train:
  init_from: flickr8k/att2in
  retrieval_penalty: 1
  decay: cosine
  decay_every: null
  scheduled_sampling: 0
