# DUDA on the scenes of scenes/vacc, with the same training.
#
#   python -m jaxcap.train --config scenes/duda
#
# Expected result: docs/change_results.md. These are not CLEVR-DC's scenes.
#
# DUDA's gates start at a bias of -4, like VACC's. Its authors' half-open gates swell the pooled
# vectors, so that a cycle loss would outweigh the cross-entropy. They do worse without that loss
# too: after 1,000 steps, validation CIDEr is 70.2 with the bias at 0, and 75.0 as shipped.
extends: scenes/vacc
model:
  name: duda
  gate_channels: 64  # Its kernel is 1×1, so this costs about what VACC's 16 do.
  dropout: 0  # As in its rivals' speakers; DUDA's 0.5 is for one eight times as wide.
loss:
  cycle: 0
