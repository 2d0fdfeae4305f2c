# SmolVLM with low-rank adapters, fine-tuned on a few hundred captioned pairs.
#
#   python -m jaxcap.train --config pretrained/change data.path=FOLDER_OR_TABLE
#
# Expected result: depends on your data (docs/pretrained.md).
extends: pretrained/photos
model:
  name: pretrained_change
  adapter_rank: 16
train:
  steps: 250
  max_epochs: 20
  captions_per_example: 3
  learning_rate: 3e-3
  decay: cosine
  decay_steps: 250
  adam_beta2: 0.98
  validate_every: 125
decode:
  beam_size: 32
  temperature: 0.8
  no_change_threshold: 0.5
  batch_size: 16
