# Self-critical training of the small Transformer, which is trained first unless
# train.init_from names its run.
#
#   python -m jaxcap.train --config flickr8k/transformer_scst data.path=FOLDER
#
# Expected result: docs/results.md.
extends: flickr8k/transformer
train:
  init_from: flickr8k/transformer
  objective: self_critical
  steps: 400
  learning_rate: 1e-3
  warmup_steps: 10
  decay_steps: 400
  weight_decay: 0
  validate_every: 100
