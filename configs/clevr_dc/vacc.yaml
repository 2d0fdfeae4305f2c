# VACC on CLEVR-DC, with the VACC paper's settings.
#
#   python -m jaxcap.train --config clevr_dc/vacc data.path=FOLDER
#
# Expected result: not run here. The VACC paper's Table 1 gives CIDEr 71.7 and BLEU-4 45.0.
data:
  max_caption_length: 40  # DIRL's limit.
features:
  backbone: timm/resnet101.tv_in1k
  stage: 3
model:
  name: vacc
loss:
  cycle: 0.001
  sparsity: 0.00125
train:
  steps: 20000
  batch_size: 128
  learning_rate: 7.5e-4
  identical_pairs: 0
decode:
  max_length: 40
  no_change_threshold: 0  # The papers decode greedily.
