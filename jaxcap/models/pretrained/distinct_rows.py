"""Multiplying only once for the captions that have begun alike, and not for those that have ended.

That leaves about a third of the rows of a photo's candidates, and changes no result.

Shapes: B examples, K captions of each, L tokens, N = B·K rows.
"""

import functools
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxcap.devices.precision import product

_FEWEST_ROWS = 64  # With fewer, a processor mostly waits for the matrix.
_DIVISORS = (8, 2, 1)  # A product is compiled for each of these parts of the rows.


def is_worth_it(rows: int) -> bool:
    """An accelerator gains nothing from fewer rows, and would wait for every branch."""
    return rows >= _FEWEST_ROWS and jax.default_backend() == "cpu"


class DistinctRows(NamedTuple):
    order: jax.Array  # [N]: the rows that are needed, and then the others.
    places: jax.Array  # [N]: where in `order` each row's stand-in is.
    needed: jax.Array

    @classmethod
    def of(cls, tokens: jax.Array, has_ended: jax.Array) -> Self:
        """From the `tokens [B, K, L]` so far. A row that `has_ended [B, K]` gets any stand-in."""
        rows = jnp.arange(has_ended.size).reshape(has_ended.shape)
        first_alike = rows[:, :1] + (tokens[:, :, None] == tokens[:, None]).all(-1).argmax(-1)
        is_needed = ((first_alike == rows) & ~has_ended).ravel()
        places = jnp.maximum(is_needed.cumsum() - 1, 0)[first_alike.ravel()]
        return cls(jnp.argsort(~is_needed), places, is_needed.sum())

    def product(self, rows: jax.Array, matrix: jax.Array) -> jax.Array:
        def with_the_first(size: int) -> jax.Array:
            return product(rows[self.order[:size]], matrix)[self.places]

        sizes = [len(rows) // divisor for divisor in _DIVISORS]
        branches = [functools.partial(with_the_first, size) for size in sizes]
        return jax.lax.switch((self.needed > jnp.array(sizes)).sum(), branches)
