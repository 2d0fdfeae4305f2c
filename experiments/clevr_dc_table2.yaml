# The VACC paper's Table 2, on CLEVR-DC.
#
#   jaxcap sweep experiments/clevr_dc_table2.yaml data.path=FOLDER
title: VACC's ablation on CLEVR-DC
dataset: CLEVR-DC
paper: Table 2 of Kim et al., ICCV 2021
seeds: [0, 1, 2]
metrics: [cider, bleu_4, meteor, spice]
rows:
  - name: VP
    config: clevr_dc/vacc
    overrides: {model.fused_difference: false, loss.cycle: 0}
    paper: {cider: 65.6, bleu_4: 43.1, meteor: 28.0, spice: 16.7}
  - name: VP + CC
    config: clevr_dc/vacc
    overrides: {model.fused_difference: false}
    paper: {cider: 67.7, bleu_4: 43.3, meteor: 28.3, spice: 16.6}
  - name: Diff
    config: clevr_dc/vacc
    overrides: {model.viewpoint_encoding: false, loss.cycle: 0}
    paper: {cider: 69.1, bleu_4: 44.0, meteor: 28.6, spice: 16.8}
  - name: Diff + CC
    config: clevr_dc/vacc
    overrides: {model.viewpoint_encoding: false}
    paper: {cider: 69.7, bleu_4: 44.1, meteor: 28.8, spice: 17.2}
  - name: VP + Diff
    config: clevr_dc/vacc
    overrides: {loss.cycle: 0}
    paper: {cider: 70.0, bleu_4: 44.5, meteor: 29.2, spice: 17.1}
  - name: VP + Diff + CC
    config: clevr_dc/vacc
    paper: {cider: 71.7, bleu_4: 45.0, meteor: 29.3, spice: 17.6}
