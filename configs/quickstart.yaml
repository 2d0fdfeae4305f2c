# VACC on small generated scenes, sized for two processor cores.
#
#   python -m jaxcap.train --config quickstart
#
# Expected result: docs/results.md. These scenes are far easier than CLEVR-DC.
data:
  scenes:
    pairs: 6000
    image_width: 168
    image_height: 112
    min_objects: 3
    max_objects: 4
    max_camera_angle: 23
features:
  backbone: timm/resnet18.a1_in1k
  stage: 3
  image_height: 112
  image_width: 160
model:
  name: vacc
  width: 64
  embedding_size: 64
  match_channels: 2
  gate_channels: 16
  feature_dropout: 0.1
loss:
  cycle: 0.001
  sparsity: 0.00125
train:
  steps: 1400
  batch_size: 32
  captions_per_example: 4
  optimizer: muon
  learning_rate: 1e-2
  warmup_steps: 50
  decay_steps: 1400
  adam_beta2: 0.98
  weight_decay: 0.15
  clip_norm: 1
  validate_every: 350
