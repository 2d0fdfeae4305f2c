"""What the loop knows of the thing that it trains."""

from collections.abc import Iterator
from typing import Any

import jax

from jaxcap.batches.sampler import Batch, Sampler
from jaxcap.devices import parallel
from jaxcap.models.captioner import frozen_params
from jaxcap.runs.folder import RunFolder


class Objective:
    """A `Loss` and its batches. The loss also has a `model`, and `init(key, batch)`."""

    def __init__(self, loss: Any, sampler: Sampler):
        self.loss, self._sampler = loss, sampler

    def init(self, key: jax.Array) -> Any:
        """The parameters that are trained, before the first step."""
        self.frozen()  # They are kept once loaded, and under `jit` they might be tracers.
        # A GPU unrolls each parameter's random numbers, which takes minutes to compile.
        with jax.default_device(parallel.processor()):
            return jax.jit(self.loss.init)(key, self._sampler.specimen())

    def frozen(self) -> Any:
        """The other parameters. `complete` and `validate` are given both kinds."""
        return frozen_params(self.loss.model)

    def begin(self, params: Any, folder: RunFolder, step: int) -> None:
        """Sees the trained parameters after `step` updates, with which this process begins."""

    def batches(self, first_step: int) -> Iterator[Batch]:
        """This host's share of each batch."""
        from jaxcap.batches.pipeline import training_batches  # Imports TensorFlow.

        return training_batches(self._sampler, first_step)

    def complete(self, params: Any, batch: Batch, step: int) -> Any:
        """The phase on the host: adds what depends on the current parameters, such as rewards."""
        return batch

    def validate(self, params: Any) -> dict[str, float]:
        """Scores on the validation split; none if the dataset has no such split."""
        raise NotImplementedError
