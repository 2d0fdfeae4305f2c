"""Data parallelism. No other module knows that this is `pmap`.

A host passes and receives only its own share of a batch. `devices` counts its own devices.
Steps use collectives over a named axis, so they are not tied to `pmap`.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.devices import hosts

_AXIS = "devices"


def device_count() -> int:
    return jax.local_device_count()


def global_device_count() -> int:
    return device_count() * hosts.count()


def processor() -> jax.Device | None:
    """This host's CPU, unless `JAX_PLATFORMS` leaves it out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return None


def update_in_parallel(step: Callable, devices: int) -> Callable:
    """Runs `step(state, batch) -> (state, metrics)` with the batch split among all hosts' devices.

    The step must leave every device with the same result. It consumes the state it is given.
    """
    mapped = jax.pmap(step, _AXIS, in_axes=(None, 0), out_axes=None, donate_argnums=0)
    return lambda state, batch: mapped(state, _split(batch, devices))


def map_in_parallel(function: Callable, devices: int) -> Callable:
    """Runs `function(params, batch)` on this host's devices alone, and joins the results."""
    mapped = jax.pmap(function, _AXIS, in_axes=(None, 0), devices=jax.local_devices()[:devices])

    def run(params: Any, batch: Any) -> Any:
        results = jax.device_get(mapped(params, _split(batch, devices)))
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), results)

    return run


def even_batches(
    count: int, size: int, devices: int, *, pad: bool = False
) -> Iterator[tuple[np.ndarray, int]]:
    """Yields places among `count` examples, and how many of them are new.

    The last batch wraps round to the start, so that all have one shape, which fits the devices.
    Without `pad`, that is no larger than needed.
    """
    size = size if pad else max(min(size, count), 1)
    size += -size % devices
    for start in range(0, count, size):
        yield np.arange(start, start + size) % count, min(size, count - start)


def replicate(tree: Any, devices: int) -> Any:
    """Copies arrays to every device, laid out as a step returns them, so that it compiles once."""
    return jax.device_put(tree, _layout(devices))


def keep_on_devices(blocks: Iterable[Any], rows: int, devices: int) -> Callable[[np.ndarray], Any]:
    """Joins trees of arrays on every device, and returns a function that picks rows of them.

    The host holds one of the `blocks` at a time, and each device picks its own share of a batch.
    """

    @functools.partial(jax.jit, donate_argnums=0)
    def place(whole: jax.Array, block: jax.Array, start: int) -> jax.Array:
        return jax.lax.dynamic_update_slice_in_dim(whole, block, start, axis=0)

    def room_for(block: np.ndarray) -> jax.Array:
        return jnp.zeros((rows, *block.shape[1:]), block.dtype, device=_layout(devices))

    store, start = None, 0
    for block in blocks:
        store = store or jax.tree.map(room_for, block)
        store = jax.tree.map(functools.partial(place, start=start), store, block)
        start += len(jax.block_until_ready(jax.tree.leaves((block, store)))[0])

    @functools.partial(jax.jit, out_shardings=_layout(devices, _AXIS))
    def pick(store: Any, chosen: jax.Array) -> Any:
        return jax.tree.map(lambda x: x[chosen], store)

    return lambda chosen: pick(store, jax.device_put(chosen, _layout(devices, _AXIS)))


def _layout(devices: int, *split_along: str) -> jax.NamedSharding:
    mesh = jax.sharding.Mesh(jax.local_devices()[:devices], (_AXIS,))
    return jax.NamedSharding(mesh, jax.P(*split_along))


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
    device, devices = jax.lax.axis_index(_AXIS), jax.lax.axis_size(_AXIS)
    if devices <= device_count():  # The axis holds only this host's, which follow the others'.
        device += hosts.index() * devices
    return device * count + jnp.arange(count)


def keys_of_examples(key: jax.Array, count: int) -> jax.Array:
    """A random key for each of this device's examples, which depends on its place alone."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, places_in_batch(count))
