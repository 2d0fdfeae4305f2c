# A small GdisCap with word contrast, for a few hundred photos in a table with image and caption.
#
#   python -m jaxcap.train --config custom/from_scratch data.path=photos.csv
#
# Expected result: depends on your data. Training stops once validation no longer improves.
data:
  verbatim: true
  group_size: 6
model:
  name: transformer
  width: 128
  heads: 4
  mlp_width: 256
  encoder_layers: 1
  decoder_layers: 2
  dropout: 0.2
  group_attention: true
loss:
  label_smoothing: 0.1
  distinctive_words: 0.25
  memory_classification: 0.25
train:
  steps: 5000
  max_epochs: 150
  patience: 5
  batch_size: 48
  captions_per_example: 2
  optimizer: muon
  learning_rate: 4e-3
  warmup_steps: 20
  adam_beta2: 0.98
  weight_decay: 0.3
  clip_norm: 1
  validate_every: 30
  log_every: 10
decode:
  method: beam
  length_penalty: 0.5
  distinctiveness: 0.5
