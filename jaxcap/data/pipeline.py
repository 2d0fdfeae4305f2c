"""The tf.data pipeline, which reads batches ahead of the train step."""

from collections.abc import Iterator

import numpy as np

from jaxcap.data.batch import Batch
from jaxcap.data.quiet_tensorflow import tf
from jaxcap.data.sampler import Sampler

_BATCHES_AHEAD = 2


def training_batches(sampler: Sampler, first_step: int) -> Iterator[Batch]:
    """The endless batches from `first_step` on."""
    types = Batch(features=tf.float16, captions=tf.int32, word_sets=tf.bool, is_target=tf.bool)
    choices = tf.data.Dataset.from_generator(
        lambda: sampler.choices(first_step),
        output_signature=(
            tf.TensorSpec((), np.int64),
            tf.TensorSpec((None,), np.int64),
            tf.TensorSpec((None,), bool),
        ),
    )
    batches = choices.map(
        lambda *choice: Batch(*tf.numpy_function(sampler.load, choice, list(types))),
        num_parallel_calls=_BATCHES_AHEAD,
        deterministic=True,
    )
    return batches.prefetch(_BATCHES_AHEAD).as_numpy_iterator()
