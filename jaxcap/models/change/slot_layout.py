"""Whether each matched slot lies where the others say that it should.

Objects on a floor, seen from two cameras, are related by nearly an affine map. An object that has
moved is the one without which that map fits.

Shapes: S slots, after any leading axes.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

_CENTRE_WEIGHT = 1.0  # Cameras tend to face the same spot, so the centres count as one more match.
_RIDGE = 5e-4


class LayoutFit(NamedTuple):
    """Fits to all slots but one. Errors are weighted sums of squares, with the ridge's penalty."""

    predicted: jax.Array  # [..., S, 2]: where the others place each slot in the other image.
    error: jax.Array  # [..., S]: of the others.
    leverage: jax.Array  # [..., S]: how far the prediction extrapolates.
    support: jax.Array  # [..., S]: the others' total weight.
    determinant: jax.Array  # [..., S]: negative if their map is a mirror, as no camera's is.
    whole_error: jax.Array  # [..., 1]: of a fit to all slots.
    whole_determinant: jax.Array  # [..., 1]


def fit_layout(
    sources: jax.Array, targets: jax.Array, weights: jax.Array, overlap: jax.Array
) -> LayoutFit:
    """Weighted least squares for the affine maps from `sources` to `targets`, each `[..., S, 2]`.

    Args:
      weights: The trust in each match, `[..., S]`.
      overlap: `[..., S, S]`: the share of each slot to leave out along with each other one.
    """
    kept = jnp.concatenate([1 - overlap, jnp.ones_like(overlap[..., :1, :])], axis=-2)
    (x, y), (u, v) = jnp.unstack(sources, axis=-1), jnp.unstack(targets, axis=-1)
    terms = [jnp.ones_like(x), x, y, u, v, x * x, x * y, y * y, x * u, y * u, x * v, y * v]
    weighted = jnp.stack([*terms, u * u + v * v], axis=-1) * weights[..., None]
    sums = jnp.matmul(kept, weighted, precision="highest")  # The differences below cancel.
    support, sx, sy, su, sv, xx, xy, yy, xu, yu, xv, yv, squares = jnp.unstack(sums, axis=-1)

    # Centring removes the shift, and leaves two unknowns for each of u and v.
    n = support + _CENTRE_WEIGHT
    xx, xy, yy = xx - sx * sx / n + _RIDGE, xy - sx * sy / n, yy - sy * sy / n + _RIDGE
    xu, yu, xv, yv = xu - sx * su / n, yu - sy * su / n, xv - sx * sv / n, yv - sy * sv / n
    scale = 1 / jnp.maximum(xx * yy - xy * xy, _RIDGE**2)

    def solve(first: jax.Array, second: jax.Array) -> tuple[jax.Array, jax.Array]:
        return (yy * first - xy * second) * scale, (xx * second - xy * first) * scale

    (a, b), (c, d) = solve(xu, yu), solve(xv, yv)
    explained = (su * su + sv * sv) / n + a * xu + b * yu + c * xv + d * yv
    error, determinant = jnp.maximum(squares - explained, 0), a * d - b * c

    padding = [(0, 0)] * (x.ndim - 1) + [(0, 1)]
    dx, dy = jnp.pad(x, padding) - sx / n, jnp.pad(y, padding) - sy / n
    predicted = jnp.stack([a * dx + b * dy + su / n, c * dx + d * dy + sv / n], axis=-1)
    along_x, along_y = solve(dx, dy)
    leverage = jnp.maximum(dx * along_x + dy * along_y, 0)
    return LayoutFit(
        predicted=predicted[..., :-1, :],
        error=error[..., :-1],
        leverage=leverage[..., :-1],
        support=support[..., :-1],
        determinant=determinant[..., :-1],
        whole_error=error[..., -1:],
        whole_determinant=determinant[..., -1:],
    )
