# Self-critical training of the small Transformer, which is trained first unless
# train.init_from names its run.
#
#   python -m jaxcap.train --config flickr8k/transformer_scst data.path=FOLDER
#
# Expected result: test CIDEr about 64 (docs/distinctive_results.md).
#
# The candidates are samples, because beams need a far lower rate. From a validation CIDEr of 55.6,
# 150 steps at 1e-3 gave 50.8 with beams and 54.5 with samples. At 7e-5, which is M²'s share of the
# first stage's rate, beams gave 55.9. The likely reason is that beams are only ranked against each
# other, so all of them can lose probability to captions that are never scored.
#
# No filter removes captions that end on "a" or "with": experiments/unfinished_captions.py counted 1
# among the 1,000 test captions.
extends: flickr8k/transformer
train:
  init_from: flickr8k/transformer
  objective: self_critical
  steps: 450
  learning_rate: 7e-4
  warmup_steps: 10
  decay_steps: 450
  weight_decay: 0
  validate_every: 150
decode:
  temperature: 0.7  # At 1, label smoothing puts a random word into most samples.
