"""Data parallelism over the local devices. No other module knows that this is `pmap`."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_AXIS = "devices"


def device_count() -> int:
    return jax.local_device_count()


def update_in_parallel(step: Callable, devices: int) -> Callable:
    """Runs `step(state, batch) -> (state, metrics)` with the batch split among devices.

    The step must leave every device with the same result. It consumes the state it is given.
    """
    mapped = jax.pmap(step, _AXIS, in_axes=(None, 0), out_axes=None, donate_argnums=0)
    return lambda state, batch: mapped(state, _split(batch, devices))


def map_in_parallel(function: Callable, devices: int) -> Callable:
    """Runs `function(params, batch)` with the batch split among devices, and joins the results."""
    mapped = jax.pmap(function, _AXIS, in_axes=(None, 0))

    def run(params: Any, batch: Any) -> Any:
        results = jax.device_get(mapped(params, _split(batch, devices)))
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), results)

    return run


def even_batches(count: int, size: int, devices: int) -> Iterator[tuple[np.ndarray, int]]:
    """Yields places among `count` examples, and how many of them are new.

    The last batch wraps round to the start, so that all have one shape, which fits the devices.
    """
    size = min(size, count)
    size += -size % devices
    for start in range(0, count, size):
        yield np.arange(start, start + size) % count, min(size, count - start)


def replicate(tree: Any, devices: int) -> Any:
    """Copies arrays to every device, laid out as a step returns them, so that it compiles once."""
    mesh = jax.sharding.Mesh(jax.local_devices()[:devices], (_AXIS,))
    return jax.device_put(tree, jax.NamedSharding(mesh, jax.P()))


def _split(batch: Any, devices: int) -> Any:
    return jax.tree.map(lambda x: x.reshape(devices, -1, *x.shape[1:]), batch)


# The functions below work inside a step.


def sum_over_devices(tree: Any) -> Any:
    return jax.lax.psum(tree, _AXIS)


def gather_batch(x: jax.Array) -> jax.Array:
    """The rows of the global batch, from each device's own."""
    return jax.lax.all_gather(x, _AXIS, tiled=True)


def places_in_batch(count: int) -> jax.Array:
    """Where this device's `count` examples lie in the global batch."""
    return jax.lax.axis_index(_AXIS) * count + jnp.arange(count)


def keys_of_examples(key: jax.Array, count: int) -> jax.Array:
    """A random key for each of this device's examples, which depends on its place alone."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, places_in_batch(count))
