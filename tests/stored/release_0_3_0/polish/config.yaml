seed: 0
data:
  path: shop/polish.csv
  scenes: null
  min_word_count: 1
  max_caption_length: 24
  group_size: 1
  groups: null
  columns:
    image: null
    before: null
    after: null
    caption: null
    split: null
  verbatim: true
  skip_broken: false
  prepared: null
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
  group_attention: false
loss:
  label_smoothing: 0.0
  cycle: 0.0
  sparsity: 0.0
  distinctive_words: 0.0
  memory_classification: 0.0
  decorrelation: 0.0
  contrast: 0.0
train:
  steps: 40
  batch_size: 24
  captions_per_example: 1
  optimizer: adam
  learning_rate: 0.02
  warmup_steps: 0
  decay_steps: 40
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
  precision: float32
  micro_batches: 1
  caption_weighting: 0.0
  similarity_penalty: 0.0
decode:
  method: greedy
  max_length: 24
  beam_size: 3
  length_penalty: 0.0
  temperature: 1.0
  batch_size: 64
  distinctiveness: 0.0
  groups_by_features: false
