"""The tf.data pipeline, which reads batches ahead of the train step."""

from collections.abc import Iterator

import jax
import numpy as np

from jaxcap.data.batch import Batch
from jaxcap.data.quiet_tensorflow import tf
from jaxcap.data.sampler import Sampler

_BATCHES_AHEAD = 2


def training_batches(sampler: Sampler, first_step: int) -> Iterator[Batch]:
    """The endless batches from `first_step` on."""
    arrays, structure = jax.tree.flatten(sampler.specimen())
    types = [tf.as_dtype(array.dtype) for array in arrays]
    choices = tf.data.Dataset.from_generator(
        lambda: sampler.choices(first_step),
        output_signature=(
            tf.TensorSpec((), np.int64),
            tf.TensorSpec((None,), np.int64),
            tf.TensorSpec((None,), bool),
        ),
    )

    def load(*choice: np.ndarray) -> list[np.ndarray]:
        return jax.tree.leaves(sampler.load(*choice))  # type: ignore[arg-type]

    batches = choices.map(
        lambda *choice: tuple(tf.numpy_function(load, choice, types)),
        num_parallel_calls=_BATCHES_AHEAD,
        deterministic=True,
    )
    return (
        jax.tree.unflatten(structure, leaves)
        for leaves in batches.prefetch(_BATCHES_AHEAD).as_numpy_iterator()
    )
