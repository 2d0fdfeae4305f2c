"""What the train step and the loop know of the thing that they train."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp


class Tally(NamedTuple):
    """A mean that is not yet divided, because a mean of means depends on how a batch is split."""

    total: jax.Array
    weight: jax.Array

    @classmethod
    def of(cls, values: jax.Array, mask: jax.Array) -> Self:
        return cls(jnp.where(mask, values, 0).sum(), mask.sum(dtype=jnp.float32))


class Loss(Protocol):
    """The part of an objective that runs on the devices."""

    def terms(self, params: Any, batch: Any, keys: jax.Array) -> dict[str, Tally]:
        """Named sums over this device's examples, each of which has its own random key."""

    def weights(self, means: Mapping[str, jax.Array]) -> dict[str, jax.Array | float]:
        """Each term's weight, given the terms' global means. A term without one is only logged."""

    def constrain(self, params: Any) -> Any:
        """Moves parameters back into their allowed range after an update."""


class Objective(Protocol):
    @property
    def loss(self) -> Loss: ...

    def init(self, key: jax.Array) -> Any:
        """The parameters before the first step."""

    def batches(self, first_step: int) -> Iterator[Any]:
        """This host's share of each batch, as a tree of arrays whose first axis counts examples."""

    def complete(self, params: Any, batch: Any, step: int) -> Any:
        """The phase on the host: adds what depends on the current parameters, such as rewards."""

    def validate(self, params: Any) -> dict[str, float]:
        """Scores on the validation split; none if the dataset has no such split."""
