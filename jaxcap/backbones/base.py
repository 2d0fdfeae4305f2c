"""What a backbone is: its own preprocessing, and a network that gives features with a mask.

Shapes: B images, H×W pixels or grid cells, C channels.
"""

import abc
import contextlib
import dataclasses
import functools
import hashlib
import inspect
import json
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.identity import remembered, stamp_of
from jaxcap.base.weights import Weights
from jaxcap.devices.precision import Shortcuts

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

FAMILIES = (
    "features.backbone must name a plain ResNet-18, -34, -50, -101 or -152, Transformers' DINOv2 "
    "small, base or large, SigLIP, SmolVLM, or a backbone of your own as module:Class."
)


@dataclasses.dataclass(frozen=True)
class BackboneSettings:
    name: str  # On the Hub, a folder, or `module:Class`.
    stage: int = 4
    image_height: int = 224
    image_width: int = 224
    shortcuts: Shortcuts = "none"  # Only the pretrained captioner's tower is asked to take any.

    @property
    def sizes(self) -> dict[str, int]:
        return {key: getattr(self, key) for key in ("stage", "image_height", "image_width")}


class Backbone(abc.ABC):
    """Turns images into features. A subclass sets `params` and defines `apply`."""

    params: Any = None  # A tree of arrays, which is never trained.
    revision: str | None = None  # The Hub's commit, if the weights are from there.
    accelerator_batch = 64  # Images on each GPU or TPU at once.
    precision = "highest"  # Of products, which TPUs and GPUs would round by default.
    least_side: int | None = None  # Down to which a large JPEG may be reduced as it is decoded.

    def __init__(self, settings: BackboneSettings):
        self.settings = settings

    def preprocess(self, image: Image.Image) -> Any:
        """Maps an upright sRGB image to an array, or a tree of them, of fixed shapes.

        By default these are the bytes `[H, W, 3]` of the image, stretched to the settings' size.
        """
        size = self.settings.image_width, self.settings.image_height
        return np.asarray(image.resize(size, Image.Resampling.BICUBIC))

    @abc.abstractmethod
    def apply(self, params: Any, inputs: Any) -> tuple[jax.Array, jax.Array]:
        """Maps a batch of preprocessed images to features `[B, H, W, C]` and a mask `[B, H, W]`.

        The mask is False on padding. This runs under `jit`.
        """

    @functools.cached_property
    def shape(self) -> tuple[int, int, int]:
        """One image's `[H, W, C]`."""
        result = jax.eval_shape(self.apply, self.params, self._probe)
        shapes = jax.tree.map(lambda array: array.shape, result)
        match result:
            case (jax.ShapeDtypeStruct(shape=(1, *grid, channels)), mask) if len(grid) == 2:
                if getattr(mask, "shape", None) == (1, *grid):
                    return grid[0], grid[1], channels
        raise InputError(
            f"{self.settings.name}.apply must return features [B, H, W, C] and a mask [B, H, W]. "
            f"For one image it returns the shapes {shapes}."
        )

    @functools.cached_property
    def recipe(self) -> dict[str, Any]:
        """What a run is bound to: it refuses a backbone with another recipe."""
        return self._recipe_with(_digest([type(self).__name__, self.shape], self.params))

    @functools.cached_property
    def code(self) -> str | None:
        """Differs whenever an edit may have changed the features, so that they are made again.

        The traced program and a preprocessed image also show edits in what the class imports.
        """
        texts = [jax.jit(self.apply).lower(self.params, self._probe).as_text()]
        for own in type(self).__mro__[: type(self).__mro__.index(Backbone)]:
            with contextlib.suppress(OSError, TypeError):  # A notebook's cell has no file.
                texts.append(inspect.getsource(inspect.getmodule(own) or own))
        return fingerprint(_digest(texts, self._probe))

    def _recipe_with(self, weights_sha256: str) -> dict[str, Any]:
        return {"weights_sha256": weights_sha256, **self.settings.sizes}

    @functools.cached_property
    def _probe(self) -> Any:
        """A batch of one busy image."""
        pixels = np.random.RandomState(0).randint(256, size=(61, 97, 3), dtype=np.uint8)
        return jax.tree.map(lambda x: np.asarray(x)[None], self.preprocess(Image.fromarray(pixels)))


class PublishedBackbone(Backbone):
    """A family of networks whose PyTorch checkpoints jaxcap reads."""

    module: nn.Module
    code = None  # Tests hold it to the publishers' outputs.

    def __init__(self, settings: BackboneSettings, weights: Weights):
        super().__init__(settings)
        self.check_settings(settings)
        try:
            self.load(weights)
        except KeyError as error:
            raise InputError(f"{weights.path} lacks {error}. {FAMILIES}") from None
        except ValueError as error:
            raise InputError(f"{weights.path} {error}. {FAMILIES}") from None
        # It takes a second of tracing, so it is done once for each checkpoint.
        asked = fingerprint([repr(self.module), self._probe.shape])
        check = functools.partial(self._checked_shape, weights)
        shape = json.loads(remembered(f"shape {asked}", [stamp_of(weights.path)], check))
        self.revision, self.shape = weights.revision, tuple(shape)

    def _checked_shape(self, weights: Weights) -> str:
        pixels = jax.ShapeDtypeStruct(self._probe.shape, "f4")
        grid, expected = jax.eval_shape(self.module.init_with_output, jax.random.key(0), pixels)
        shapes = jax.tree.map(lambda x: x.shape, expected["params"])
        if jax.tree.map(np.shape, self.params) != shapes:
            raise InputError(f"{weights.path} has layers of other shapes. {FAMILIES}")
        return json.dumps(grid.shape[1:])

    def apply(self, params: Any, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        grid: Any = self.module.apply({"params": params}, inputs)
        return grid, jnp.ones(grid.shape[:-1], bool)

    @staticmethod
    @abc.abstractmethod
    def is_described_by(config: Mapping[str, Any]) -> bool:
        """Whether a checkpoint with this `config.json` is of the family."""

    @staticmethod
    @abc.abstractmethod
    def recognises(weights: Weights) -> bool:
        """Whether its tensors are the family's. A lone file of weights has no `config.json`."""

    @staticmethod
    def check_settings(settings: BackboneSettings) -> None:
        """Refuses settings that the family cannot run with."""

    @abc.abstractmethod
    def load(self, weights: Weights) -> None:
        """Sets `module`, `params` and `recipe`. Raises a KeyError or a ValueError for another's."""


class ImageNetBackbone(PublishedBackbone):
    """It takes pixels in ImageNet's scale, at the size and up to the stage of the settings."""

    def load(self, weights: Weights) -> None:
        self.module, self.params = self.convert(weights.read())
        self.recipe = self._recipe_with(weights.sha256) | {
            "resize": "bicubic",
            "mean": list(IMAGENET_MEAN),
            "deviation": list(IMAGENET_DEVIATION),
        }

    def apply(self, params: Any, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        normalised = (inputs / 255 - jnp.array(IMAGENET_MEAN)) / jnp.array(IMAGENET_DEVIATION)
        return super().apply(params, normalised)

    @abc.abstractmethod
    def convert(self, tensors: Mapping[str, np.ndarray]) -> tuple[nn.Module, Any]:
        """The network and its parameters."""


class ConfiguredBackbone(PublishedBackbone):
    """It runs whole, on squares of the `side` that its `config.json` states."""

    def load(self, weights: Weights) -> None:
        self.module, self.params, self.side = self.convert(weights)
        self.recipe = {"weights_sha256": weights.sha256, "side": self.side}
        for key, value in self.settings.sizes.items():
            if value != getattr(BackboneSettings, key) and (key == "stage" or value != self.side):
                raise InputError(
                    f"{self.settings.name} runs whole, at its own {self.side} pixels. "
                    f"Leave out features.{key}."
                )

    def preprocess(self, image: Image.Image) -> np.ndarray:
        return np.asarray(image.resize((self.side, self.side), Image.Resampling.BICUBIC))

    @abc.abstractmethod
    def convert(self, weights: Weights) -> tuple[nn.Module, Any, int]:
        """The network, its parameters, and the side of its images."""


def _digest(description: Any, tree: Any) -> str:
    digest = hashlib.sha256(repr(description).encode())
    for path, leaf in jax.tree.leaves_with_path(tree):
        array = np.asarray(leaf)
        digest.update(f"{jax.tree_util.keystr(path)} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
