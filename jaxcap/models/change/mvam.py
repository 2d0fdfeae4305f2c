"""A reconstruction of M-VAM's encoder, which attends to what has no match in the other image.

Shi et al., "Finding It at Another Side: A Viewpoint-Adapted Matching Encoder for Change
Captioning", ECCV 2020. We had neither its text nor its code: the outline is that of VACC's §4.3,
and the equations are recalled. It embeds and matches grids as our VACC does, from the same start.

Shapes: B pairs, H×W positions, D model width. An axis of 2 holds the before and the after
image, which share all weights.
"""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcap.base.ranges import Count, Fraction
from jaxcap.models.change.captioner import Change, ChangeEncoder
from jaxcap.models.change.matching import (
    START_SHARPNESS,
    after_minus_before,
    drop_channels,
    embed_grids,
    match_positions,
    pool,
)

# Gates start half open where nothing matches, and at 0.05 where the best cosine is 0.4, as is
# usual between distant cameras. They then sum to about what VACC's do.
_START_SLOPE = 0.5


class MVAMEncoder(ChangeEncoder):
    """Reduces two feature grids to five vectors.

    They are the changed part of the before image, the difference, the changed part of the after
    image, and the unchanged part of each. The gates are the probabilities of change.

    Attributes:
      width: D.
      feature_dropout: The dropout rate on the backbone's features.
      cycle_inputs: What the cycle module matches. "unchanged" is VACC's wrong hook-up M-VAM (U).
    """

    width: Count = 512
    feature_dropout: Fraction = 0.0
    cycle_inputs: Literal["changed", "unchanged"] = "changed"

    @nn.compact
    def __call__(self, before: jax.Array, after: jax.Array, *, train: bool = False) -> Change:
        features = jnp.stack([before, after], axis=1)
        grids = embed_grids(drop_channels(features, self.feature_dropout, train=train), self.width)
        k = self.param("k", nn.initializers.constant(START_SHARPNESS), ())
        w = self.param("w", nn.initializers.constant(_START_SLOPE), ())
        b = self.param("b", nn.initializers.zeros, ())
        matching = match_positions(grids, k)
        gates = nn.sigmoid(-(w * matching.similarity.max(-1) + b))
        gates = gates.reshape(grids.shape[:-1]).astype(grids.dtype)

        changed = pool(gates, grids).swapaxes(0, 1)
        # Nearly all positions are unchanged, so their sum would drown the other vectors.
        unchanged = pool(1 - gates, grids).swapaxes(0, 1) / gates[0, 0].size
        differences = after_minus_before(grids, matching.aligned)
        difference = pool(gates, differences).sum(1)

        vectors = jnp.stack([changed[0], difference, changed[1], *unchanged], axis=1)
        matched = changed if self.cycle_inputs == "changed" else unchanged
        return Change(vectors, matched[0], matched[1], gates)
