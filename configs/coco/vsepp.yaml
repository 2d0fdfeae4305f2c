# VSE++ with its paper's sizes, through which the other configs find similar photos.
#
#   python -m jaxcap.train --config coco/vsepp data.path=FOLDER features.path=FEATURES
#
# Expected result: not run here.
data:
  min_word_count: 4
features:
  backbone: timm/resnet101.tv_in1k
model:
  name: vsepp
train:
  steps: 132800  # Thirty passes over the captions.
  max_epochs: 150
  learning_rate: 2e-4
  decay_steps: 132800
  clip_norm: 2
  best_metric: recall_sum
  validate_every: 4400
