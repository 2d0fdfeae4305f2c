# What each part of our model earns, on generated scenes.
#
#   jaxcap sweep experiments/scenes_slotmatch.yaml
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
