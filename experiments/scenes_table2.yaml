# The rows of the VACC paper's Table 2, on generated scenes, at half of the config's steps.
# The last row is the short VACC of scenes_table1.yaml, and is trained once for both.
#
#   jaxcap sweep experiments/scenes_table2.yaml
title: VACC's ablation on generated scenes
metrics: [cider, bleu_4, change_type_accuracy, change_object_accuracy]
overrides:
  train.steps: 4000
  train.decay_steps: 4000
  # The settings that made the stored results, where today's configs differ.
  data.max_caption_length: 10
  decode.max_length: 24
  train.identical_pairs: 0
  decode.no_change_threshold: 0
rows:
  - name: VP
    config: scenes/vacc
    overrides: {model.fused_difference: false, loss.cycle: 0}
  - name: VP + CC
    config: scenes/vacc
    against: [VP]
    overrides: {model.fused_difference: false}
  - name: Diff
    config: scenes/vacc
    overrides: {model.viewpoint_encoding: false, loss.cycle: 0}
  - name: Diff + CC
    config: scenes/vacc
    against: [Diff]
    overrides: {model.viewpoint_encoding: false}
  - name: VP + Diff
    config: scenes/vacc
    against: [VP, Diff]
    overrides: {loss.cycle: 0}
  - name: VP + Diff + CC
    config: scenes/vacc
    against: [VP + Diff, VP + CC, Diff + CC]
