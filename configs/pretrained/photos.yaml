# SmolVLM with low-rank adapters, fine-tuned on any dataset of captioned photos.
#
#   python -m jaxcap.train --config pretrained/photos data.path=FOLDER_OR_TABLE
#
# Expected result: depends on your data (docs/pretrained.md).
data:
  verbatim: true
features:
  backbone: HuggingFaceTB/SmolVLM-256M-Instruct
model:
  name: pretrained
train:
  steps: 20000
  max_epochs: 2
  batch_size: 8
  captions_per_example: 2
  learning_rate: 1e-3
  warmup_steps: 10
  decay: inverse_sqrt
  clip_norm: 1
  validate_every: 200
  checkpoint_every: 50
  log_every: 5
decode:
  method: consensus
  beam_size: 16
  temperature: 0.6
  batch_size: 32
