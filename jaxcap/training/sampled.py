"""What the objectives that draw their batches from a `Sampler` share."""

from collections.abc import Iterator
from typing import Any

import jax

from jaxcap.batches.batch import Batch
from jaxcap.batches.sampler import Sampler


class SampledObjective:
    """An `Objective` but for `validate`. Its loss also has `init(key, batch)`."""

    def __init__(self, loss: Any, sampler: Sampler):
        self.loss, self._sampler = loss, sampler

    def init(self, key: jax.Array) -> Any:
        return jax.jit(self.loss.init)(key, self._sampler.specimen())

    def batches(self, first_step: int) -> Iterator[Batch]:
        from jaxcap.batches.pipeline import training_batches  # Imports TensorFlow.

        return training_batches(self._sampler, first_step)

    def complete(self, params: Any, batch: Batch, step: int) -> Any:
        return batch
