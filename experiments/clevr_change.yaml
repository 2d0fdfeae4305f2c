# The VACC paper's Table 3, on CLEVR-Change.
# Our M-VAM is a reconstruction: see docs/baselines.md.
#
#   jaxcap sweep experiments/clevr_change.yaml data.path=FOLDER
title: VACC and its baselines on CLEVR-Change
dataset: CLEVR-Change
paper: Table 3 of Kim et al., ICCV 2021
seeds: [0, 1, 2]
metrics: [cider, bleu_4, meteor, spice]
rows:
  - name: DUDA
    config: clevr_change/duda
    paper: {cider: 112.3, bleu_4: 47.3, meteor: 33.9, spice: 24.5}
  - name: M-VAM
    config: clevr_change/mvam
    paper: {cider: 114.9, bleu_4: 50.3, meteor: 37.0, spice: 30.5}
  - name: VACC
    config: clevr_change/vacc
    paper: {cider: 114.2, bleu_4: 52.4, meteor: 37.5, spice: 31.0}
