"""The tf.data pipeline, which reads this host's share of each batch ahead of the train step."""

from collections.abc import Iterator

import jax
import numpy as np

from jaxcap.base.quiet_tensorflow import tf
from jaxcap.batches.resident import make_resident
from jaxcap.batches.sampler import Batch, Sampler
from jaxcap.devices import hosts

_BATCHES_AHEAD = 2


def training_batches(sampler: Sampler, first_step: int) -> Iterator[Batch]:
    """The endless batches from `first_step` on."""
    share = hosts.share_of(sampler.batch_size)
    resident = make_resident(sampler.features, sampler.split.rows)
    read = sampler.load_captions if resident else sampler.load
    arrays, structure = jax.tree.flatten(read(*next(sampler.choices(first_step)), slice(1)))
    types = [tf.as_dtype(array.dtype) for array in arrays]
    choices = tf.data.Dataset.from_generator(
        lambda: sampler.choices(first_step),
        output_signature=(
            tf.TensorSpec((), np.int64),
            tf.TensorSpec((None,), np.int64),
            tf.TensorSpec((None,), bool),
        ),
    )

    def load(step: int, examples: np.ndarray, is_target: np.ndarray) -> list[np.ndarray]:
        return jax.tree.leaves(read(step, examples, is_target, share))

    loaded = choices.map(
        lambda *choice: tuple(tf.numpy_function(load, choice, types)),
        num_parallel_calls=_BATCHES_AHEAD,
        deterministic=True,
    )
    options = tf.data.Options()
    options.autotune.enabled = False  # There is nothing to tune, and its thread is slow to end.
    for leaves in loaded.prefetch(_BATCHES_AHEAD).with_options(options).as_numpy_iterator():
        batch = jax.tree.unflatten(structure, leaves)
        yield batch._replace(features=resident(batch.examples)) if resident else batch
