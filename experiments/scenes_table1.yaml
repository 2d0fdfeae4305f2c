# The rows of the VACC paper's Table 1, on generated scenes. No paper's figure applies to them.
# Short rows train for half of the config's steps, and are compared only with each other.
# Our M-VAM, Capt-* and DDLA are reconstructions: see docs/baselines.md.
#
#   jaxcap sweep experiments/scenes_table1.yaml
#
# A heavier cycle loss does not help: loss.cycle=0.1 lowers the short VACC's validation CIDEr from
# 141.8 to 137.1.
title: VACC and its baselines on generated scenes
metrics: [cider, bleu_4, change_type_accuracy, change_object_accuracy]
figure_rows: [DUDA, VACC − CC, VACC, DUDA (short), M-VAM (short), VACC (short)]
overrides:
  # The settings that made the stored results, where today's configs differ.
  data.max_caption_length: 10
  decode.max_length: 24
  train.identical_pairs: 0
  decode.no_change_threshold: 0
rows:
  - name: DUDA
    config: scenes/duda
    seeds: [0, 1, 2]
  - name: VACC − CC
    config: scenes/vacc
    seeds: [0, 1, 2]
    overrides: {loss.cycle: 0}
  - name: VACC
    config: scenes/vacc
    against: [DUDA, VACC − CC]
    seeds: [0, 1, 2]

  - name: DUDA (short)
    config: scenes/duda
    overrides: {train.steps: 4000, train.decay_steps: 4000}
  - name: M-VAM (short)
    config: scenes/mvam
    overrides: {train.steps: 4000, train.decay_steps: 4000}
  - name: DUDA + CC (short)
    config: scenes/duda
    against: [DUDA (short)]
    overrides: {loss.cycle: 0.001, train.steps: 4000, train.decay_steps: 4000}
  - name: M-VAM + CC (short)
    config: scenes/mvam
    against: [M-VAM (short)]
    overrides: {loss.cycle: 0.001, train.steps: 4000, train.decay_steps: 4000}
  - name: VACC (short)
    config: scenes/vacc
    against: [DUDA (short), M-VAM (short)]
    overrides: {train.steps: 4000, train.decay_steps: 4000}
  - name: M-VAM (U, short)
    config: scenes/mvam
    against: [M-VAM + CC (short)]
    overrides:
      loss.cycle: 0.001
      model.cycle_inputs: unchanged
      train.steps: 4000
      train.decay_steps: 4000
  - name: VACC (I, short)
    config: scenes/vacc
    against: [VACC (short)]
    overrides: {model.cycle_inputs: images, train.steps: 4000, train.decay_steps: 4000}

  - name: Blind (short)
    config: scenes/capt_rep_diff
    overrides:
      model.name: jaxcap.models.change.capt:BlindCaptioner
      train.steps: 4000
      train.decay_steps: 4000
  - name: Capt-Pix-Diff (short)
    config: scenes/capt_pix_diff
    against: [Blind (short), DUDA (short)]
    overrides: {train.steps: 4000, train.decay_steps: 4000}
  - name: Capt-Rep-Diff (short)
    config: scenes/capt_rep_diff
    against: [Blind (short), DUDA (short)]
    overrides: {train.steps: 4000, train.decay_steps: 4000}
  - name: Capt-Att (short)
    config: scenes/capt_att
    against: [Blind (short), DUDA (short)]
    overrides: {train.steps: 4000, train.decay_steps: 4000}
  - name: Capt-Dual-Att (short)
    config: scenes/capt_dual_att
    against: [Blind (short), DUDA (short)]
    overrides: {train.steps: 4000, train.decay_steps: 4000}

  # On the 6,000 pairs of scenes/ddla, whose camera and light are fixed. These rows are compared
  # only with each other.
  - name: DDLA (fixed)
    config: scenes/ddla
    against: [Blind (fixed), DUDA (fixed)]
    overrides: {train.steps: 4000, train.decay_steps: 4000}
  - name: DUDA (fixed)
    config: scenes/duda
    overrides:
      data.scenes: {pairs: 6000, test_fraction: 0.15, max_camera_angle: 0, max_zoom: 0, variety: 0}
      train.steps: 4000
      train.decay_steps: 4000
  - name: Blind (fixed)
    config: scenes/ddla
    overrides:
      model.name: jaxcap.models.change.capt:BlindCaptioner
      train.steps: 500
      train.decay_steps: 500
