# Our model against VACC and DIRL+CCR, on the same scenes and features. The short VACC and DIRL+CCR
# train for about as long as SlotMatch, which is also scenes/recommended, and VACC for twice that.
#
#   jaxcap sweep experiments/scenes_models.yaml
title: Change models on generated scenes
seeds: [0, 1, 2]
metrics: [cider, bleu_4, change_type_accuracy, change_object_accuracy]
rows:
  - name: VACC
    config: scenes/vacc
  - name: VACC (short)
    config: scenes/vacc
    overrides: {train.steps: 4000, train.decay_steps: 4000}
  - name: DIRL+CCR
    config: scenes/dirl
    against: [VACC (short), VACC]
  - name: SlotMatch
    config: scenes/slotmatch
    against: [VACC (short), VACC, DIRL+CCR]
