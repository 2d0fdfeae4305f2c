# The M² Transformer with its paper's settings.
#
#   python -m jaxcap.train --config coco/m2 data.path=FOLDER features.path=FEATURES
#
# Expected result: not run here. GdisCap's paper, on bottom-up features, has CIDEr 111.8
# and DisWordRate 16.4, on the published groups that data.test_groups takes.
#
# The model departs from its authors' code in three places. It masks padded regions explicitly,
# since their mask, derived after the input's projection, masked nothing in our comparison. It keeps
# the sinusoids for positions, which their constructor overwrites with random values, so a
# checkpoint of theirs would need its own table. It does not zero the states of padding tokens,
# which no word or loss reads.
extends: coco/transformer
data:
  min_word_count: 5
  max_caption_length: 24
model:
  name: m2
  encoder_layers: 3
  decoder_layers: 3
train:
  steps: 354000
  max_epochs: 150
  patience: 5
  learning_rate: 4.42e-4
  warmup_steps: 10000
