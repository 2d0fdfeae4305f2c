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
from jaxcap.backbones.siglip_layers import TowerSizes, VisionTower, from_pytorch
from jaxcap.base.files import read_json
from jaxcap.base.weights import Weights


class SmolVLMBackbone(ConfiguredBackbone):
    accelerator_batch = 16

    @staticmethod
    def is_described_by(config: Mapping[str, Any]) -> bool:
        return config.get("model_type") == "idefics3"

    @staticmethod
    def recognises(weights: Weights) -> bool:
        return weights.holds("model.connector.")

    def convert(self, weights: Weights) -> tuple[nn.Module, Any, int]:
        config, processor = weights.config, read_json(weights.file("preprocessor_config.json"))
        self._longest_edge = processor["size"]["longest_edge"]
        sizes = TowerSizes.of(config["vision_config"])
        module = ImageTokens(sizes, config["scale_factor"], config["text_config"]["hidden_size"])
        params = from_pytorch(weights.read("model.connector.modality_projection."))
        params["tower"] = from_pytorch(weights.read("model.vision_model."))
        return module, params, sizes.image_size

    def preprocess(self, image: Image.Image) -> np.ndarray:
        """One tile, in the two steps of Transformers' processor without image splitting."""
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

    @nn.compact
    def __call__(self, pixels: jax.Array) -> jax.Array:
        patches = VisionTower(self.sizes, name="tower")(pixels)
        batch, side = len(patches), patches.shape[1] // self.scale
        squares = patches.reshape(batch, side, self.scale, side, -1).swapaxes(2, 3)
        joined = squares.reshape(batch, side, side, -1)
        return nn.Dense(self.width, use_bias=False, name="proj")(joined)
