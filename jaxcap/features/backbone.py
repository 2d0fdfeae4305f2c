"""A pretrained network with its preprocessing: image files in, feature grids out."""

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.config import FeaturesConfig
from jaxcap.errors import InputError
from jaxcap.features import resnet
from jaxcap.features.images import load_image
from jaxcap.features.weights import Weights, find_weights
from jaxcap.files import PathLike

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class Backbone:
    """The backbone that `config` names."""

    def __init__(self, config: FeaturesConfig, revision: str | None = None):
        self.config = config
        self.weights: Weights = find_weights(config.backbone, revision)
        self._network = _load_network(self.weights, config.stage)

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

    def __call__(self, pixels: np.ndarray) -> jax.Array:
        """Maps bytes `[B, H, W, 3]` to features `[B, H', W', C]`."""
        return _forward(*self._network, pixels)

    def extract(self, paths: Sequence[PathLike]) -> Iterator[np.ndarray]:
        """Yields the float16 features of the files, a batch at a time."""
        # Small batches stay in a processor's cache; accelerators want large ones.
        size = min(len(paths), 4 if jax.default_backend() == "cpu" else 128)
        load = functools.partial(
            load_image, height=self.config.image_height, width=self.config.image_width
        )
        with ThreadPoolExecutor() as pool:
            upcoming = pool.map(load, paths[:size])
            for start in range(0, len(paths), size):
                images = list(upcoming)
                upcoming = pool.map(load, paths[start + size : start + 2 * size])
                padded = np.stack(images + images[:1] * (size - len(images)))
                features = self(padded).astype(jnp.float16)
                if not jnp.isfinite(features).all():
                    raise InputError(
                        f"{self.config.backbone} gives features that are not finite in float16, "
                        f"near {paths[start]}. Choose another features.backbone."
                    )
                yield np.asarray(features)[: len(images)]


def _load_network(weights: Weights, stage: int) -> tuple[resnet.ResNet, Any]:
    remedy = "features.backbone must name a plain ResNet-18, -34, -50, -101 or -152."
    tensors = weights.read()
    try:
        module, params = resnet.from_pytorch(tensors, stage)
    except KeyError as error:
        raise InputError(f"{weights.path} has no tensor {error}. {remedy}") from None
    except ValueError as error:
        raise InputError(f"{weights.path} {error}. {remedy}") from None
    expected = jax.eval_shape(module.init, jax.random.key(0), jnp.zeros((1, 32, 32, 3)))
    if jax.tree.map(np.shape, params) != jax.tree.map(lambda x: x.shape, expected["params"]):
        raise InputError(f"{weights.path} has layers of other shapes. {remedy}")
    return module, jax.device_put(params)


@functools.partial(jax.jit, static_argnums=0)
def _forward(module: resnet.ResNet, params: Any, pixels: jax.Array) -> Any:
    normalised = (pixels / 255 - jnp.array(IMAGENET_MEAN)) / jnp.array(IMAGENET_DEVIATION)
    return module.apply({"params": params}, normalised)
