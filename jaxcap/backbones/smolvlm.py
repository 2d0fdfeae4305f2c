"""SmolVLM's vision tower and connector, which give the tokens that its language model reads.

Marafioti et al., "SmolVLM: Redefining small and efficient multimodal models", 2025.

Shapes: B images, H×W patches or tokens, C channels.
"""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from PIL import Image

from jaxcap.backbones.base import ConfiguredBackbone
from jaxcap.backbones.siglip_layers import Dense, TowerSizes, VisionTower, from_pytorch
from jaxcap.base.files import read_json
from jaxcap.base.weights import Weights
from jaxcap.devices.precision import frozen_precision

# The share of the tokens that is left after each layer.
_KEPT = (1, *[3 / 4] * 2, *[1 / 2] * 3, *[3 / 8] * 6)
_SHORTCUTS_VERSION = 1  # Runs are bound to it, and so to `_KEPT` and the resizing.


class SmolVLMBackbone(ConfiguredBackbone):
    accelerator_batch = 16

    @staticmethod
    def is_described_by(config: Mapping[str, Any]) -> bool:
        return config.get("model_type") == "idefics3"

    @staticmethod
    def recognises(weights: Weights) -> bool:
        return weights.holds("model.connector.")

    def load(self, weights: Weights) -> None:
        super().load(weights)
        if frozen_precision(self.settings.shortcuts) == "bfloat16":
            self.precision = "bfloat16"
        if self.settings.shortcuts != "none":
            self.least_side = self.side
        if self.settings.shortcuts == "all":
            self.recipe["shortcuts"] = _SHORTCUTS_VERSION

    def convert(self, weights: Weights) -> tuple[nn.Module, Any, int]:
        config, processor = weights.config, read_json(weights.file("preprocessor_config.json"))
        self._longest_edge = processor["size"]["longest_edge"]
        sizes, shortcuts = TowerSizes.of(config["vision_config"]), self.settings.shortcuts
        # The schedule was validated on this tower, which the 256M and 500M models share.
        kept = _KEPT if shortcuts == "all" and sizes.num_hidden_layers == len(_KEPT) else ()
        width, matrices = config["text_config"]["hidden_size"], frozen_precision(shortcuts)
        params = from_pytorch(weights.read("model.connector.modality_projection."), matrices)
        params["tower"] = from_pytorch(weights.read("model.vision_model."), matrices)
        return ImageTokens(sizes, config["scale_factor"], width, kept), params, sizes.image_size

    def preprocess(self, image: Image.Image) -> np.ndarray:
        """One tile. Without image splitting, Transformers' processor resizes it in two steps."""
        is_large = self.least_side and min(image.size) >= self.least_side
        if is_large or self.settings.shortcuts == "all":
            return np.asarray(image.resize((self.side, self.side), Image.Resampling.LANCZOS))
        ratio, edge = image.width / image.height, self._longest_edge
        shorter = int(edge / ratio if ratio >= 1 else edge * ratio)
        shorter = max(shorter + shorter % 2, 1)
        for size in ((edge, shorter) if ratio >= 1 else (shorter, edge), (self.side, self.side)):
            image = image.resize(size, Image.Resampling.LANCZOS)
        return np.asarray(image)


class ImageTokens(nn.Module):
    """Joins each square of `scale` × `scale` patches into one token of `width` channels."""

    sizes: TowerSizes
    scale: int
    width: int
    kept: tuple[float, ...]

    @nn.compact
    def __call__(self, pixels: jax.Array) -> jax.Array:
        patches = VisionTower(self.sizes, self.kept, name="tower")(pixels)
        batch, side = len(patches), patches.shape[1] // self.scale
        squares = patches.reshape(batch, side, self.scale, side, -1).swapaxes(2, 3)
        joined = squares.reshape(batch, side, side, -1)
        return Dense(self.width, use_bias=False, name="proj")(joined)
