# Our reconstruction of M-VAM on LEVIR-CC, with the VACC paper's settings.
#
#   python -m jaxcap.train --config levir_cc/mvam data.path=FOLDER
#
# Expected result: not run here. The VACC paper has no figure for this dataset.
extends: levir_cc/vacc
model:
  name: mvam
loss:
  cycle: 0
