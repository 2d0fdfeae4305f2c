seed: 0
data:
  path: pairs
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
  name: vacc
  width: 16
  embedding_size: 8
  dropout: 0.1
  embedding_relu: false
  match_channels: 2
  gate_channels: 4
  gate_norm: true
  feature_dropout: 0.0
  viewpoint_encoding: true
  fused_difference: true
  cycle_inputs: changed
loss:
  label_smoothing: 0.0
  cycle: 0.001
  sparsity: 0.00125
  distinctive_words: 0.0
  memory_classification: 0.0
train:
  steps: 120
  batch_size: 16
  captions_per_example: 1
  optimizer: adam
  learning_rate: 0.02
  warmup_steps: 0
  decay_steps: null
  adam_beta2: 0.999
  weight_decay: 0.0
  clip_norm: null
  best_metric: cider
  validate_every: 1000
  checkpoint_every: 30
  log_every: 50
  max_epochs: null
  patience: null
  init_from: null
  objective: likelihood
  candidates: sample
  baseline: mean
  decay: cosine
decode:
  method: greedy
  max_length: 6
  beam_size: 3
  length_penalty: 0.0
  temperature: 1.0
  batch_size: 64
