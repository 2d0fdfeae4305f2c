# A small Transformer on ResNet-50's 7×7 grid, sized for two processor cores.
#
#   python -m jaxcap.train --config flickr8k/transformer data.path=FOLDER
#
# Expected result: test CIDEr about 56 (docs/distinctive_results.md).
data:
  min_word_count: 5
  groups: flickr8k/vsepp
model:
  name: transformer
  width: 192
  heads: 4
  mlp_width: 384
  encoder_layers: 1
  decoder_layers: 2
loss:
  label_smoothing: 0.1
train:
  steps: 900
  batch_size: 48
  captions_per_example: 5
  optimizer: muon
  learning_rate: 6e-3
  warmup_steps: 30
  decay_steps: 900
  adam_beta2: 0.98
  weight_decay: 0.3
  clip_norm: 1
  validate_every: 300
decode:
  method: beam
  length_penalty: 0.5
