# CL-Cap: contrastive training of the small Att2in.
#
#   python -m jaxcap.train --config flickr8k/clcap data.path=FOLDER
#
# Expected result: test CIDEr about 53 (docs/photo_baselines.md).
extends: flickr8k/att2in
train:
  init_from: flickr8k/att2in
  objective: contrastive
  captions_per_example: 1  # With its five mismatches, about the cost of the first stage's step.
  steps: 450
  learning_rate: 7e-4
  warmup_steps: 10
  decay: cosine
  decay_steps: 450
  decay_every: null
  weight_decay: 0
  scheduled_sampling: 0
  validate_every: 150
