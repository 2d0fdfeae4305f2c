# Fine-tunes the pretrained captioner on COCO's photos, which wants an accelerator.
#
#   python -m jaxcap.train --config coco/pretrained data.path=FOLDER
#
# Expected result: not run here.
extends: pretrained/photos
model:
  adapter_rank: 32
train:
  batch_size: 64
  captions_per_example: 5
  warmup_steps: 200
  validate_every: 1000
  checkpoint_every: 500
  log_every: 50
decode:
  batch_size: 128
