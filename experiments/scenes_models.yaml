# Our model against VACC and DIRL+CCR, on the same scenes and features. Neither trains for less
# time than SlotMatch, which is also scenes/recommended.
#
#   jaxcap sweep experiments/scenes_models.yaml
title: Change models on generated scenes
seeds: [0, 1, 2]
metrics: [cider, bleu_4, change_type_accuracy, change_object_accuracy]
rows:
  - name: VACC
    config: scenes/vacc
  - name: DIRL+CCR
    config: scenes/dirl
    against: [VACC]
  - name: SlotMatch
    config: scenes/slotmatch
    against: [VACC, DIRL+CCR]
