# The VACC paper's Table 1, on CLEVR-DC.
# Our M-VAM is a reconstruction: see docs/baselines.md.
#
#   jaxcap sweep experiments/clevr_dc_table1.yaml data.path=FOLDER
title: VACC and its baselines on CLEVR-DC
dataset: CLEVR-DC
paper: Table 1 of Kim et al., ICCV 2021
seeds: [0, 1, 2]
metrics: [cider, bleu_4, meteor, spice]
figure_rows: [DUDA, M-VAM, VACC]
rows:
  - name: DUDA
    config: clevr_dc/duda
    paper: {cider: 56.7, bleu_4: 40.3, meteor: 27.1, spice: 16.1}
  - name: M-VAM
    config: clevr_dc/mvam
    paper: {cider: 60.1, bleu_4: 40.9, meteor: 27.1, spice: 15.8}
  - name: VACC − CC
    config: clevr_dc/vacc
    overrides: {loss.cycle: 0}
    paper: {cider: 70.0, bleu_4: 44.5, meteor: 29.2, spice: 17.1}
  - name: DUDA + CC
    config: clevr_dc/duda
    overrides: {loss.cycle: 0.001}
    paper: {cider: 62.0, bleu_4: 41.7, meteor: 27.5, spice: 16.4}
  - name: M-VAM + CC
    config: clevr_dc/mvam
    overrides: {loss.cycle: 0.001}
    paper: {cider: 60.6, bleu_4: 41.0, meteor: 27.2, spice: 15.7}
  - name: VACC
    config: clevr_dc/vacc
    paper: {cider: 71.7, bleu_4: 45.0, meteor: 29.3, spice: 17.6}
  - name: M-VAM (U)
    config: clevr_dc/mvam
    overrides: {loss.cycle: 0.001, model.cycle_inputs: unchanged}
    paper: {cider: 57.1, bleu_4: 39.2, meteor: 26.3, spice: 14.5}
  - name: VACC (I)
    config: clevr_dc/vacc
    overrides: {model.cycle_inputs: images}
    paper: {cider: 69.0, bleu_4: 44.2, meteor: 29.0, spice: 17.2}
