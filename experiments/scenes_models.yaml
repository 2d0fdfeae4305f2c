# Our model against VACC and DIRL+CCR, on the same scenes and features. The short VACC trains for
# about as long as SlotMatch, which is also scenes/recommended, and the other two for longer.
#
#   jaxcap sweep experiments/scenes_models.yaml
#
# Each model had one tuning trial, with the three overrides of the DIRL+CCR row, and kept the better
# setting. Validation CIDEr of seed 0, without and with them: the short VACC 141.8 and 134.5,
# DIRL+CCR 125.4 and 136.4, SlotMatch 192.7 and 183.2.
title: Change models on generated scenes
seeds: [0, 1, 2]
metrics: [cider, bleu_4, change_type_accuracy, change_object_accuracy]
overrides:
  # The settings that made the stored results, where today's configs differ.
  data.max_caption_length: 10
  decode.max_length: 24
  train.identical_pairs: 0
  decode.no_change_threshold: 0
rows:
  - name: VACC
    config: scenes/vacc
  - name: VACC (short)
    config: scenes/vacc
    overrides: {train.steps: 4000, train.decay_steps: 4000}
  - name: DIRL+CCR
    config: scenes/dirl
    against: [VACC (short), VACC]
    # Tried on validation for all three models, and better for this one alone.
    overrides: {train.learning_rate: 5e-3, train.weight_decay: 0.3, model.feature_dropout: 0.25}
  - name: SlotMatch
    config: scenes/slotmatch
    against: [VACC (short), VACC, DIRL+CCR]
