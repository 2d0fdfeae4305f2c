"""VACC's cycle consistency module, Eq. 16 to 21.

Shapes: B pairs, D model width, T tokens, E embedding size.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcap.models.layers import Dense, masked_softmax


class CycleConsistency(nn.Module):
    """Predicts the after image's vector from the before image's and the caption."""

    @nn.compact
    def __call__(
        self, before: jax.Array, words: jax.Array, mask: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Returns x̃_aft `[B, D]` and the words' weights α_w `[B, T]`.

        Args:
          before: x_bef, `[B, D]`.
          words: The embedded caption, `[B, T, E]`.
          mask: `[B, T]`, False on padding and on the end token.
        """
        width, embedding_size = before.shape[-1], words.shape[-1]
        v = self.param("v", nn.initializers.ones, (embedding_size,))
        hidden = nn.relu(Dense(embedding_size, name="word_hidden")(v * words))
        # A bias before a softmax would change nothing.
        scores = Dense(1, use_bias=False, name="word_score")(hidden)[..., 0]
        alpha = masked_softmax(scores, mask)  # Eq. 16
        t = Dense(width, name="text")(jnp.einsum("bt,bte->be", alpha, words))  # Eq. 17

        joint = nn.relu(jnp.concatenate([before, t, before * t], axis=-1))  # Eq. 18
        gated = nn.sigmoid(Dense(width, name="gate")(joint)) * before  # Eq. 19
        hidden = nn.relu(Dense(width, name="residual_hidden")(joint))
        residual = Dense(width, name="residual")(hidden)  # Eq. 20
        w_g = self.param("w_g", nn.initializers.ones, ())
        w_r = self.param("w_r", nn.initializers.constant(0.1), ())
        return w_g * gated + w_r * residual, alpha  # Eq. 21
