"""Deciding that nothing changed by the summed probability of all the ways to say so.

A search compares single sentences. Several wordings share the probability that nothing changed,
so it would often prefer one change that is far less likely than they are together.

Shapes: B pairs, C captions of each, K wordings, T tokens, V words.
"""

import jax
import jax.numpy as jnp

from jaxcap.decoding.common import Hypotheses
from jaxcap.text.vocabulary import PAD


def wording_probabilities(logits: jax.Array, wordings: jax.Array, pad: int = PAD) -> jax.Array:
    """`[B, K]`, from the `logits [B, K, T, V]` of reading `wordings [K, T]`."""
    tokens = jax.nn.log_softmax(logits.astype(jnp.float32))
    own = jnp.take_along_axis(tokens, wordings[None, ..., None], axis=-1)[..., 0]
    return jnp.exp(jnp.where(wordings != pad, own, 0).sum(-1))


def unless_unchanged(
    searched: Hypotheses,
    wordings: jax.Array,
    probabilities: jax.Array,
    threshold: float,
    is_identical: jax.Array,
    pad: int = PAD,
) -> Hypotheses:
    """Puts wordings in the place of a pair's captions `[B, C]`, if nothing changed.

    The first is the likeliest. Further candidates share the wordings by their probabilities.
    """
    total, others = probabilities.sum(-1, keepdims=True), searched.tokens.shape[1] - 1
    quantiles = total * (jnp.arange(others) + 0.5) / max(others, 1)
    shared = (probabilities.cumsum(-1)[:, None, :-1] < quantiles[..., None]).sum(-1)
    chosen = jnp.hstack([probabilities.argmax(-1, keepdims=True), shared])
    log_probability = jnp.log(jnp.take_along_axis(probabilities, chosen, axis=-1))
    padded = jnp.full_like(searched.tokens, pad).at[..., : wordings.shape[1]].set(wordings[chosen])
    is_unchanged = is_identical[:, None] | (total > threshold)
    return Hypotheses(
        jnp.where(is_unchanged[..., None], padded, searched.tokens),
        jnp.where(is_unchanged, log_probability, searched.log_probability),
    )
