# DIRL+CCR on CLEVR-Change, with its authors' settings but for a constant learning rate.
#
#   python -m jaxcap.train --config clevr_change/dirl data.path=FOLDER
#
# Expected result: not run here.
extends: clevr_change/vacc
model:
  name: dirl
loss:
  cycle: 0
  sparsity: 0
  decorrelation: 0.5
  contrast: 0.3
train:
  steps: 15000
  learning_rate: 2e-4
