# Self-critical training of the M² Transformer: five beams against their mean.
#
#   python -m jaxcap.train --config coco/m2_scst data.path=FOLDER features.path=FEATURES
#
# Expected result: not run here. GdisCap's paper, on bottom-up features, has CIDEr 128.9
# and DisWordRate 17.3, on the published groups that data.test_groups takes.
#
# Keep the rate low, as beams need (docs/stages.md). Unlike M²'s code, the search has no dropout.
extends: [coco/m2, coco/transformer_scst]
train:
  init_from: coco/m2
  candidates: beam
  baseline: mean
  patience: 5
