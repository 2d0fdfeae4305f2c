# Our own model on a finer grid. Its steps are sized for under half an hour on two processor cores.
#
#   python -m jaxcap.train --config scenes/recommended
#
# Expected result: not run here. These are not CLEVR-DC's scenes, so no paper's figure applies.
extends: scenes/slotmatch
features:
  image_height: 192
  image_width: 288
model:
  cells: 64
train:
  steps: 8000
  decay_steps: 8000
