"""A pretrained network with its preprocessing: image files in, feature grids out."""

import functools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.config import FeaturesConfig
from jaxcap.errors import InputError
from jaxcap.features import dinov2, resnet
from jaxcap.features.grids import Features
from jaxcap.features.images import check_image_header, load_image
from jaxcap.features.listing import file_stamp, files_under, is_feature_file, is_photo
from jaxcap.features.source import Entry
from jaxcap.features.weights import Weights, find_weights
from jaxcap.files import PathLike, as_path

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class Backbone:
    """The backbone that `config` names."""

    def __init__(self, config: FeaturesConfig, revision: str | None = None):
        self.config = config
        self.weights: Weights = find_weights(config.backbone, revision)
        self._network = _load_network(self.weights, config.stage)
        if isinstance(self._network[0], dinov2.DinoV2):
            _check_whole_patches(config)

    @property
    def recipe(self) -> dict[str, Any]:
        """All that decides the features of an image."""
        return {
            "weights_sha256": self.weights.sha256,
            "stage": self.config.stage,
            "image_height": self.config.image_height,
            "image_width": self.config.image_width,
            "resize": "bicubic",
            "mean": list(IMAGENET_MEAN),
            "deviation": list(IMAGENET_DEVIATION),
        }

    @property
    def origin(self) -> dict[str, Any]:
        return {"name": self.config.backbone, "revision": self.weights.revision}

    @functools.cached_property
    def shape(self) -> tuple[int, int, int]:
        size = (1, self.config.image_height, self.config.image_width, 3)
        return jax.eval_shape(self, jax.ShapeDtypeStruct(size, np.uint8)).shape[1:]

    def __call__(self, pixels: np.ndarray) -> jax.Array:
        """Maps bytes `[B, H, W, 3]` to features `[B, H', W', C]`."""
        return _forward(*self._network, pixels)

    def locate(self, folder: Path, names: Sequence[str]) -> list[Entry]:
        return [self._entry(str(folder / name)) for name in names]

    def files_in(self, folder: Path) -> list[Path]:
        return list(filter(is_photo, files_under(folder)))

    def open_files(self, addresses: Sequence[PathLike]) -> list[list[Entry]]:
        return [[self._entry(str(address))] for address in addresses]

    def read(self, entries: Sequence[Entry]) -> Iterator[Features | InputError]:
        # Small batches stay in a processor's cache; accelerators want large ones.
        size = max(1, min(len(entries), 4 if jax.default_backend() == "cpu" else 128))
        with ThreadPoolExecutor() as pool:
            upcoming = pool.map(Entry.attempt, entries[:size])
            for start in range(0, len(entries), size):
                loaded = list(upcoming)
                upcoming = pool.map(Entry.attempt, entries[start + size : start + 2 * size])
                images = [image for image in loaded if not isinstance(image, InputError)]
                grids = iter(self._extract(images, size, entries[start].address) if images else ())
                for image in loaded:
                    yield image if isinstance(image, InputError) else Features.whole(next(grids))

    def typical_bytes(self, entries: Sequence[Entry]) -> int:
        return 2 * math.prod(self.shape)

    def _entry(self, path: str) -> Entry:
        if is_feature_file(path):
            return Entry.missing(
                path,
                f"{path} holds features, and this run makes its own with {self.config.backbone}. "
                "Name the image instead.",
            )
        try:
            stamp = file_stamp(as_path(path))
        except (OSError, ValueError):
            return Entry.missing(path, f"The image {path} does not exist. Check the path.")
        load = functools.partial(
            load_image, path, self.config.image_height, self.config.image_width
        )
        return Entry(path, stamp, load, functools.partial(check_image_header, path))

    def _extract(self, images: list[np.ndarray], batch_size: int, first: str) -> np.ndarray:
        padded = np.stack(images + images[:1] * (batch_size - len(images)))
        features = self(padded).astype(jnp.float16)
        if not jnp.isfinite(features).all():
            raise InputError(
                f"{self.config.backbone} gives features that are not finite in float16, "
                f"near {first}. Choose another features.backbone."
            )
        return np.asarray(features)


def _load_network(weights: Weights, stage: int) -> tuple[nn.Module, Any]:
    remedy = (
        "features.backbone must name a plain ResNet-18, -34, -50, -101 or -152, "
        "or Transformers' DINOv2 small, base or large."
    )
    tensors = weights.read()
    family = dinov2 if dinov2.recognises(tensors) else resnet
    try:
        module, params = family.from_pytorch(tensors, stage)
    except KeyError as error:
        raise InputError(f"{weights.path} has no tensor {error}. {remedy}") from None
    except ValueError as error:
        raise InputError(f"{weights.path} {error}. {remedy}") from None
    expected = jax.eval_shape(module.init, jax.random.key(0), jnp.zeros((1, 32, 32, 3)))
    if jax.tree.map(np.shape, params) != jax.tree.map(lambda x: x.shape, expected["params"]):
        raise InputError(f"{weights.path} has layers of other shapes. {remedy}")
    return module, jax.device_put(params)


def _check_whole_patches(config: FeaturesConfig) -> None:
    for key in ("image_height", "image_width"):
        side, patch = getattr(config, key), dinov2.PATCH_SIZE
        if side % patch:
            raise InputError(
                f"{config.backbone} cuts images into patches of {patch} pixels, and features.{key} "
                f"is {side}. Set it to a multiple of {patch}, such as {side + -side % patch}."
            )


@functools.partial(jax.jit, static_argnums=0)
def _forward(module: nn.Module, params: Any, pixels: jax.Array) -> Any:
    normalised = (pixels / 255 - jnp.array(IMAGENET_MEAN)) / jnp.array(IMAGENET_DEVIATION)
    # TPUs and GPUs round products by default, and features must not depend on the machine.
    with jax.default_matmul_precision("highest"):
        return module.apply({"params": params}, normalised)
