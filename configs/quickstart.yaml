data:
  scenes:
    pairs: 7200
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
  width: 96
  embedding_size: 64
  match_channels: 4
  gate_channels: 32
loss:
  cycle: 0.001
  sparsity: 0.00125
train:
  steps: 2000
  decay_steps: 2000
  warmup_steps: 50
  batch_size: 32
  captions_per_example: 2
  learning_rate: 2e-3
  adam_beta2: 0.98
  clip_norm: 1
  validate_every: 500
