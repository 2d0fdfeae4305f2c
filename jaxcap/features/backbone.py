"""A pretrained network with its preprocessing: image files in, feature grids out."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxcap.backbones import dinov2, resnet
from jaxcap.backbones.weights import Weights, find_weights
from jaxcap.base.errors import InputError
from jaxcap.config import FeaturesConfig
from jaxcap.features.extraction import IMAGENET_DEVIATION, IMAGENET_MEAN, Extractor, forward
from jaxcap.features.grids import Features
from jaxcap.features.source import Entry, photo_entry
from jaxcap.images.listing import files_under, is_feature_file, is_photo
from jaxcap.images.loading import ImageLike, is_path

_LOADER_VERSION = 2  # Raise it whenever some file loads as other pixels.


class Backbone:
    """The backbone that `config` names."""

    def __init__(self, config: FeaturesConfig, revision: str | None = None):
        self.config = config
        self.weights: Weights = find_weights(config.backbone, revision)
        self._module, self._params, self.shape = _load_network(self.weights, config)
        self._extractor = Extractor(self._module, self._params)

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
    def variant(self) -> int:
        return _LOADER_VERSION

    @property
    def origin(self) -> dict[str, Any]:
        return {"name": self.config.backbone, "revision": self.weights.revision}

    def __call__(self, pixels: np.ndarray) -> jax.Array:
        """Maps bytes `[B, H, W, 3]` to features `[B, H', W', C]`."""
        return forward(self._module, self._params, pixels)

    def locate(self, folder: Path, names: Sequence[str]) -> list[Entry]:
        return [self._entry(str(folder / name)) for name in names]

    def files_in(self, folder: Path) -> list[Path]:
        return list(filter(is_photo, files_under(folder)))

    def open_files(self, images: Sequence[ImageLike]) -> list[list[Entry]]:
        return [[self._entry(image, number)] for number, image in enumerate(images, start=1)]

    def read(self, entries: Sequence[Entry]) -> Iterator[Features | InputError]:
        for entry, grid in zip(entries, self._extractor.extract(entries), strict=True):
            if isinstance(grid, InputError):
                yield grid
            elif np.isfinite(grid).all():
                yield Features.whole(grid)
            else:
                raise InputError(
                    f"{self.config.backbone} gives features that are not finite in float16, "
                    f"for {entry.address}. Choose another features.backbone."
                )

    def typical_bytes(self, entries: Sequence[Entry]) -> int:
        return 2 * math.prod(self.shape)

    def _entry(self, image: ImageLike, number: int = 1) -> Entry:
        if is_path(image) and is_feature_file(path := str(image)):
            return Entry.missing(
                path,
                f"{path} holds features, and this run makes its own with {self.config.backbone}. "
                "Name the image instead.",
            )
        size = self.config.image_width, self.config.image_height
        return photo_entry(image, lambda own: np.asarray(own.resize(size)), number)


def _load_network(
    weights: Weights, config: FeaturesConfig
) -> tuple[nn.Module, Any, tuple[int, int, int]]:
    """The network, its parameters, and the shape of one image's features."""
    remedy = (
        "features.backbone must name a plain ResNet-18, -34, -50, -101 or -152, "
        "or Transformers' DINOv2 small, base or large."
    )
    tensors = weights.read()
    family = dinov2 if dinov2.recognises(tensors) else resnet
    try:
        module, params = family.from_pytorch(tensors, config.stage)
    except KeyError as error:
        raise InputError(f"{weights.path} has no tensor {error}. {remedy}") from None
    except ValueError as error:
        raise InputError(f"{weights.path} {error}. {remedy}") from None
    if family is dinov2:
        _check_whole_patches(config)
    pixels = jax.ShapeDtypeStruct((1, config.image_height, config.image_width, 3), np.float32)
    grid, expected = jax.eval_shape(lambda x: module.init_with_output(jax.random.key(0), x), pixels)
    if jax.tree.map(np.shape, params) != jax.tree.map(lambda x: x.shape, expected["params"]):
        raise InputError(f"{weights.path} has layers of other shapes. {remedy}")
    return module, jax.device_put(params), grid.shape[1:]


def _check_whole_patches(config: FeaturesConfig) -> None:
    for key in ("image_height", "image_width"):
        side, patch = getattr(config, key), dinov2.PATCH_SIZE
        if side % patch:
            raise InputError(
                f"{config.backbone} cuts images into patches of {patch} pixels, and features.{key} "
                f"is {side}. Set it to a multiple of {patch}, such as {side + -side % patch}."
            )
