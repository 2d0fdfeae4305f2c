"""The loss that both papers start from."""

import jax
import optax


def cross_entropy(logits: jax.Array, targets: jax.Array, label_smoothing: float = 0.0) -> jax.Array:
    """−(1 − ε)·log p(target) − ε·mean_w log p(w): VACC's Eq. 22 and GdisCap's Eq. 8 at ε = 0.

    Args:
      logits: `[..., V]`.
      targets: Token ids, `[...]`.
      label_smoothing: ε.

    Returns:
      The loss of each token, `[...]`.
    """
    plain = optax.softmax_cross_entropy_with_integer_labels(logits, targets)
    if not label_smoothing:
        return plain
    uniform = jax.nn.logsumexp(logits, axis=-1) - logits.mean(-1)
    return (1 - label_smoothing) * plain + label_smoothing * uniform
