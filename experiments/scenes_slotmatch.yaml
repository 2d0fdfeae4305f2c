# What each part of our model earns, on generated scenes, at half of the config's steps.
#
#   jaxcap sweep experiments/scenes_slotmatch.yaml
title: SlotMatch's ablation on generated scenes
metrics: [cider, bleu_4, change_type_accuracy, change_object_accuracy]
overrides: {train.steps: 3500, train.decay_steps: 3500}
rows:
  - name: SlotMatch (short)
    config: scenes/slotmatch
  - name: Without the layout fit
    config: scenes/slotmatch
    against: [SlotMatch (short)]
    overrides: {model.geometry: false}
  - name: Without one-to-one matching
    config: scenes/slotmatch
    against: [SlotMatch (short)]
    overrides: {model.one_to_one: false}
  - name: Without the contrast of images
    config: scenes/slotmatch
    against: [SlotMatch (short)]
    overrides: {loss.contrast: 0}
  - name: Without attention among slots
    config: scenes/slotmatch
    against: [SlotMatch (short)]
    overrides: {model.layers: 0}
  - name: One caption for each encoding
    config: scenes/slotmatch
    against: [SlotMatch (short)]
    overrides: {train.captions_per_example: 1}
