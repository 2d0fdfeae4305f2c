# VACC on generated scenes with CLEVR-DC's cameras, sized for two processor cores.
#
#   python -m jaxcap.train --config scenes/vacc
#
# Expected result: docs/change_results.md. These are not CLEVR-DC's scenes.
data:
  scenes:  # Four to seven objects. 28,000 pairs train, 1,600 validate and 2,400 test.
    pairs: 32000
    test_fraction: 0.075
    image_width: 288
    image_height: 192
    variety: 1
features:
  backbone: timm/resnet18.a1_in1k
  stage: 3
  image_height: 128
  image_width: 192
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
  steps: 8000
  batch_size: 64
  captions_per_example: 4
  optimizer: muon
  learning_rate: 1e-2
  warmup_steps: 50
  decay_steps: 8000
  adam_beta2: 0.98
  weight_decay: 0.15
  clip_norm: 1
