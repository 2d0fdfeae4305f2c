# What each part of our model earns, on generated scenes.
#
#   jaxcap sweep experiments/scenes_slotmatch.yaml
#
# Seed 0 is the best of SlotMatch's three, 1.2 above their mean in CIDEr. Two parts are within noise
# on the test split, and are kept for what they earn on validation: the contrast 5.7 [1.8, 9.6] in
# CIDEr, and one-to-one matching 2.5 [0.7, 4.3] in type accuracy.
title: SlotMatch's ablation on generated scenes
metrics: [cider, bleu_4, change_type_accuracy, change_object_accuracy]
overrides:
  # The settings that made the stored results, where today's configs differ.
  data.max_caption_length: 10
  decode.max_length: 24
  train.identical_pairs: 0
  decode.no_change_threshold: 0
rows:
  - name: SlotMatch
    config: scenes/slotmatch
  - name: Without the layout fit
    config: scenes/slotmatch
    against: [SlotMatch]
    overrides: {model.geometry: false}
  - name: Without one-to-one matching
    config: scenes/slotmatch
    against: [SlotMatch]
    overrides: {model.one_to_one: false}
  - name: Without the contrast of images
    config: scenes/slotmatch
    against: [SlotMatch]
    overrides: {loss.contrast: 0}
  - name: Without attention among slots
    config: scenes/slotmatch
    against: [SlotMatch]
    overrides: {model.layers: 0}
  - name: One caption for each encoding
    config: scenes/slotmatch
    against: [SlotMatch]
    overrides: {train.captions_per_example: 1}
  - name: Twice the steps
    config: scenes/slotmatch
    against: [SlotMatch]
    overrides: {train.steps: 7000, train.decay_steps: 7000}
