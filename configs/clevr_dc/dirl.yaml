# DIRL+CCR on CLEVR-DC, with its authors' settings but for a constant learning rate.
#
#   python -m jaxcap.train --config clevr_dc/dirl data.path=FOLDER
#
# Expected result: not run here. Its published scores are CIDEr 84.1 and BLEU-4 51.4.
#
# Unlike its authors' code, we apply no dropout to attention weights. Our CCR reads a pair's first
# caption without its padding, so that the loss does not depend on the longest caption.
extends: clevr_dc/vacc
model:
  name: dirl
loss:
  cycle: 0
  sparsity: 0
  decorrelation: 0.03
  contrast: 0.05
train:
  steps: 13000
  learning_rate: 2e-4
