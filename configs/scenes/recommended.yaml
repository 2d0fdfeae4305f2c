# Our best model for the generated scenes, which is SlotMatch as it is compared with its rivals.
#
#   python -m jaxcap.train --config scenes/recommended
#
# Expected result: docs/change_results.md. These are not CLEVR-DC's scenes.
extends: scenes/slotmatch
