"""A backbone as a source of features: running it over many images, on this host's devices.

An image's features depend on no other image in its batch.
"""

import collections
import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.backbones import BackboneSettings, open_backbone
from jaxcap.base.errors import InputError
from jaxcap.config import FeaturesConfig
from jaxcap.devices import parallel
from jaxcap.devices.precision import Shortcuts
from jaxcap.features.grids import Features
from jaxcap.features.source import Entry, photo_entry
from jaxcap.images.listing import files_under, is_feature_file, is_photo
from jaxcap.images.loading import ImageLike, is_path

_LOADER_VERSION = 2  # Raise it whenever some file loads as other pixels.
_MOST_CPU_STREAMS = 8  # Each holds an image's activations.


class Extractor:
    """The float16 features of the backbone that `config` names.

    A device always gets the same number of images, padded if need be. So an image's bits do not
    depend on the others, and only two programs are compiled: for one device, and for all.
    """

    def __init__(
        self, config: FeaturesConfig, revision: str | None = None, shortcuts: Shortcuts = "none"
    ):
        sizes = config.stage, config.image_height, config.image_width
        self.backbone = backbone = open_backbone(
            BackboneSettings(config.backbone, *sizes, shortcuts), revision
        )
        self.shape, self.recipe = backbone.shape, backbone.recipe
        self.variant = [_LOADER_VERSION, backbone.precision, backbone.code]
        if backbone.least_side:
            self.variant.append(backbone.least_side)
        self.origin = {"name": config.backbone, "revision": backbone.revision}
        if backbone.code:
            self.origin["code"] = backbone.code
        self._preprocess: Callable[[Any], Any] = backbone.preprocess
        self._least_side = backbone.least_side
        self._program = functools.cache(self._load_program)

    def locate(self, folder: Path, names: Sequence[str]) -> list[Entry]:
        return [self._entry(str(folder / name)) for name in names]

    def files_in(self, folder: Path) -> list[Path]:
        return list(filter(is_photo, files_under(folder)))

    def open_files(self, images: Sequence[ImageLike]) -> list[list[Entry]]:
        return [[self._entry(image, number)] for number, image in enumerate(images, start=1)]

    def typical_bytes(self, entries: Sequence[Entry]) -> int:
        return 2 * math.prod(self.shape)

    def read(self, entries: Sequence[Entry]) -> Iterator[Features | InputError]:
        if not entries:
            return
        on_cpu = jax.default_backend() == "cpu"
        # A processor is as fast with one image at a time, and so never computes padding.
        share = 1 if on_cpu else self.backbone.accelerator_batch
        devices = parallel.device_count() if len(entries) > share * parallel.device_count() else 1
        size, program = devices * share, self._program(devices)
        # One small batch cannot keep the cores busy, and an accelerator must not wait for decoding.
        streams = min((os.cpu_count() or 1) + 1, _MOST_CPU_STREAMS) if on_cpu else 2

        with ThreadPoolExecutor() as decoders, ThreadPoolExecutor(streams) as pool:

            def extract_batch(start: int) -> list[Features | InputError]:
                batch = entries[start : start + size]
                loaded = list(decoders.map(Entry.attempt, batch))
                sound = [image for image in loaded if not isinstance(image, InputError)]
                outputs = zip(*program(self._stack(sound, size)) if sound else (), strict=True)
                return [
                    image if isinstance(image, InputError) else self._checked(entry, *next(outputs))
                    for entry, image in zip(batch, loaded, strict=True)
                ]

            yield from extract_batch(0)  # Alone, so that only one thread compiles.
            running: collections.deque[Future] = collections.deque()
            for start in range(size, len(entries), size):
                running.append(pool.submit(extract_batch, start))
                if len(running) > 2 * streams:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()

    def _entry(self, image: ImageLike, number: int = 1) -> Entry:
        if is_path(image) and is_feature_file(image):
            return Entry.missing(
                str(image),
                f"{image} holds features, and this run makes its own with {self.origin['name']}. "
                "Name the image instead.",
            )
        return photo_entry(image, self._preprocess, number, self._least_side)

    def _stack(self, images: list[Any], size: int) -> Any:
        padded = images + images[:1] * (size - len(images))
        try:
            return jax.tree.map(lambda *arrays: np.stack(arrays), *padded)
        except ValueError:
            raise InputError(
                f"{self.origin['name']}.preprocess must give the same shapes for every image. "
                "Resize or pad them."
            ) from None

    def _checked(self, entry: Entry, values: np.ndarray, mask: np.ndarray) -> Features:
        if values.shape != (usual := self.backbone.shape):
            problem = f"features of the shape {values.shape}, and not {usual} as for others"
        elif not mask.any():
            problem = "a mask that is False everywhere"
        elif not np.isfinite(values).all():
            problem = "features that are not finite in float16"
        else:
            return Features(values, mask)
        raise InputError(
            f"{self.origin['name']} gives {problem}, for {entry.address}. "
            "Mend that backbone, or choose another features.backbone."
        )

    def _load_program(self, devices: int) -> Callable[[Any], tuple[np.ndarray, np.ndarray]]:
        def extract(params: Any, inputs: Any) -> tuple[jax.Array, jax.Array]:
            with jax.default_matmul_precision(self.backbone.precision):
                values, mask = self.backbone.apply(params, inputs)
            return jnp.where(mask[..., None], values, 0).astype(jnp.float16), mask.astype(bool)

        params = parallel.replicate(self.backbone.params, devices)
        return functools.partial(parallel.map_in_parallel(extract, devices), params)
