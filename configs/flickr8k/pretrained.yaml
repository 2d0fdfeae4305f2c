# Fine-tunes the pretrained captioner on all of Flickr8k, which wants an accelerator.
#
#   python -m jaxcap.train --config flickr8k/pretrained data.path=FOLDER
#
# Expected result: not run here. docs/pretrained.md has the score from 300 of its photos.
extends: pretrained/photos
train:
  batch_size: 16
  captions_per_example: 5
  warmup_steps: 50
  validate_every: 375
