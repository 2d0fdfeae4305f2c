# Self-critical training of the Transformer: five samples against the greedy caption.
#
#   python -m jaxcap.train --config coco/transformer_scst data.path=FOLDER features.path=FEATURES
#
# Expected result: not run here. GdisCap's paper, on bottom-up features, has CIDEr 127.6
# and DisWordRate 14.7.
extends: coco/transformer
train:
  init_from: coco/transformer
  objective: self_critical
  baseline: greedy
  captions_per_example: 5
  steps: 59000
  max_epochs: 25
  patience: 5
  learning_rate: 1e-5
  warmup_steps: 0
  decay: cosine  # Without decay_steps, a constant rate.
  adam_beta2: 0.999
  validate_every: 2360
  checkpoint_every: 590
