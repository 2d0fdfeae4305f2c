seed: 0
data:
  path: photos
  scenes: null
  min_word_count: 1
  max_caption_length: 24
  group_size: 3
  groups: null
  columns:
    image: null
    before: null
    after: null
    caption: null
    split: null
  verbatim: false
  skip_broken: false
features:
  backbone: backbone
  stage: 1
  image_height: 32
  image_width: 32
  path: null
  max_regions: 50
model:
  name: transformer
  width: 16
  heads: 2
  mlp_width: 16
  encoder_layers: 1
  decoder_layers: 1
  dropout: 0.1
  group_attention: true
loss:
  label_smoothing: 0.0
  cycle: 0.0
  sparsity: 0.0
  distinctive_words: 0.25
  memory_classification: 0.25
train:
  steps: 40
  batch_size: 24
  captions_per_example: 2
  optimizer: adam
  learning_rate: 0.02
  warmup_steps: 0
  decay_steps: null
  adam_beta2: 0.999
  weight_decay: 0.0
  clip_norm: null
  best_metric: cider
  validate_every: 1000
  checkpoint_every: 1000
  log_every: 50
  max_epochs: null
  patience: null
  init_from: null
  objective: likelihood
  candidates: sample
  baseline: mean
  decay: cosine
decode:
  method: beam
  max_length: 6
  beam_size: 3
  length_penalty: 0.0
  temperature: 1.0
  batch_size: 64
