"""Running a network over many images, on all of this host's devices."""

import collections
import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.backbones import resnet
from jaxcap.base.errors import InputError
from jaxcap.devices import parallel
from jaxcap.features.source import Entry

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

# Small batches stay in a processor's cache; accelerators want large ones.
_CPU_BATCH = 4
_ACCELERATOR_BATCH = 128
_MOST_CPU_STREAMS = 8  # Each holds a batch's activations.
_WINOGRAD_IMAGES = 512  # Fewer do not repay the seconds that it takes to compile.


class Extractor:
    """A network's float16 features.

    Batches and arithmetic follow from the number of entries in a call and from the devices alone,
    so that a shard has the same bits whichever were extracted before it.
    """

    def __init__(self, module: nn.Module, params: Any):
        self._module, self._params = module, params
        self._program = functools.cache(self._load_program)

    def extract(self, entries: Sequence[Entry]) -> Iterator[np.ndarray | InputError]:
        """Each entry's features `[H, W, C]` in order, or why it cannot be read."""
        if not entries:
            return
        on_cpu = jax.default_backend() == "cpu"
        share = _CPU_BATCH if on_cpu else _ACCELERATOR_BATCH
        devices = min(parallel.device_count(), math.ceil(len(entries) / share))
        size = devices * min(share, math.ceil(len(entries) / devices))
        program = self._program(devices, on_cpu and len(entries) >= _WINOGRAD_IMAGES)
        # One small batch cannot keep the cores busy, and an accelerator must not wait for decoding.
        streams = min((os.cpu_count() or 1) + 1, _MOST_CPU_STREAMS) if on_cpu else 2

        with ThreadPoolExecutor() as decoders, ThreadPoolExecutor(streams) as pool:

            def extract_batch(start: int) -> list[np.ndarray | InputError]:
                loaded = list(decoders.map(Entry.attempt, entries[start : start + size]))
                images = [image for image in loaded if not isinstance(image, InputError)]
                padded = images + images[:1] * (size - len(images))
                grids = iter(program(np.stack(padded)) if images else ())
                return [x if isinstance(x, InputError) else next(grids) for x in loaded]

            yield from extract_batch(0)  # Alone, so that only one thread compiles.
            running: collections.deque[Future] = collections.deque()
            for start in range(size, len(entries), size):
                running.append(pool.submit(extract_batch, start))
                if len(running) > 2 * streams:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()

    def _load_program(self, devices: int, winograd: bool) -> Callable[[np.ndarray], np.ndarray]:
        module, params = self._module, self._params
        if winograd and isinstance(module, resnet.ResNet):
            module, params = resnet.with_winograd(module, params)
        return functools.partial(_in_parallel(module, devices), parallel.replicate(params, devices))


@functools.partial(jax.jit, static_argnums=0)
def forward(module: nn.Module, params: Any, pixels: jax.Array) -> Any:
    """Maps bytes `[B, H, W, 3]` to float32 features."""
    normalised = (pixels / 255 - jnp.array(IMAGENET_MEAN)) / jnp.array(IMAGENET_DEVIATION)
    # TPUs and GPUs round products by default, and features must not depend on the machine.
    with jax.default_matmul_precision("highest"):
        return module.apply({"params": params}, normalised)


@functools.cache
def _in_parallel(module: nn.Module, devices: int) -> Callable:
    def extract(params: Any, pixels: jax.Array) -> jax.Array:
        return forward(module, params, pixels).astype(jnp.float16)

    return parallel.map_in_parallel(extract, devices)
