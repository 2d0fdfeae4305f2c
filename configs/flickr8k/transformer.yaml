data:
  min_word_count: 5
  max_caption_length: 17
model:
  name: transformer
  width: 256
  heads: 4
  mlp_width: 512
  encoder_layers: 1
  decoder_layers: 2
loss:
  label_smoothing: 0.1
train:
  steps: 900
  decay_steps: 900
  warmup_steps: 60
  batch_size: 48
  captions_per_example: 5
  learning_rate: 1.5e-3
  adam_beta2: 0.98
  weight_decay: 0.1
  clip_norm: 1
  validate_every: 300
decode:
  method: beam
  max_length: 20
