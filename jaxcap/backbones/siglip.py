"""SigLIP: its patch tokens as features, and its embeddings of photos and texts in one space.

Zhai et al., "Sigmoid Loss for Language Image Pre-Training", ICCV 2023.

Shapes: B images or texts, H×W patches, T tokens, C channels.
"""

import string
from collections.abc import Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image
from tokenizers import Tokenizer

from jaxcap.backbones.base import Backbone, ConfiguredBackbone
from jaxcap.backbones.siglip_layers import (
    MLP,
    Attention,
    Encoder,
    TowerSizes,
    VisionTower,
    from_pytorch,
    layer_norm,
)
from jaxcap.base.errors import InputError
from jaxcap.base.files import read_json
from jaxcap.base.weights import Weights

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class SiglipBackbone(ConfiguredBackbone):
    @staticmethod
    def is_described_by(config: Mapping[str, Any]) -> bool:
        return config.get("model_type") == "siglip"

    @staticmethod
    def recognises(weights: Weights) -> bool:
        return weights.holds("vision_model.head.probe")

    def convert(self, weights: Weights) -> tuple[nn.Module, Any, int]:
        sizes = TowerSizes.of(weights.config.get("vision_config", {}))
        params = from_pytorch(weights.read("vision_model."))
        params.pop("head")
        return VisionTower(sizes), params, sizes.image_size


class PhotoEmbedder(Backbone):
    """SigLIP's unit vector for a photo, as a grid of one cell."""

    code = None

    def __init__(self, patches: Backbone, weights: Weights):
        super().__init__(patches.settings)
        self._patches, self.revision = patches, patches.revision
        self._head = _PoolingHead(TowerSizes.of(weights.config.get("vision_config", {})))
        tensors = weights.read("vision_model.head.")
        for kind in ("weight", "bias"):  # PyTorch keeps the three projections in one tensor.
            thirds = np.split(tensors.pop(f"attention.in_proj_{kind}"), 3)
            tensors |= {f"attention.{n}_proj.{kind}": x for n, x in zip("qkv", thirds, strict=True)}
        self.params = {"tower": patches.params, "head": from_pytorch(tensors)}
        self.recipe, self.shape = patches.recipe | {"pooled": True}, (1, 1, patches.shape[-1])

    def preprocess(self, image: Image.Image) -> Any:
        return self._patches.preprocess(image)

    def apply(self, params: Any, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        grid, _ = self._patches.apply(params["tower"], inputs)
        vectors: Any = self._head.apply({"params": params["head"]}, grid)
        return _unit(vectors)[:, None], jnp.ones((len(grid), 1, 1), bool)


class TextEmbedder:
    """SigLIP's unit vector for a text."""

    def __init__(self, weights: Weights):
        try:
            self.params = from_pytorch(weights.read("text_model."))
            self.length = len(self.params["position_embedding"]["embedding"])
            words = len(self.params["token_embedding"]["embedding"])
            self.width = len(self.params["head"]["bias"])
            sizes = TowerSizes.of(weights.config.get("text_config", {}))
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{weights.path} has no text tower like SigLIP's ({error}). Name another model."
            ) from None
        self._module = _TextTower(sizes, words, self.width)
        file = weights.file("tokenizer.json")
        try:
            self._tokenizer = Tokenizer.from_file(str(file))
        except Exception as error:  # The library raises no narrower type.
            raise InputError(f"Cannot read {file} ({error}). Download the file again.") from None
        pad = read_json(weights.file("tokenizer_config.json"))["pad_token"]
        self._pad = self._tokenizer.token_to_id(pad)

    def tokenize(self, texts: Sequence[str]) -> np.ndarray:
        """The ids `[B, T]` of texts in lower case and without punctuation. Long ones are cut."""
        # The last place stands for the text, so the padding must be that of its training.
        rows = np.full((len(texts), self.length), self._pad, np.int32)
        for row, text in zip(rows, texts, strict=True):
            # tokenizer.json alone would keep `/`, `<` and `>`, unlike Transformers.
            plain = " ".join(text.lower().translate(_NO_PUNCTUATION).split())
            *pieces, end = self._tokenizer.encode(plain).ids
            kept = [*pieces[: self.length - 1], end]
            row[: len(kept)] = kept
        return rows

    def apply(self, params: Any, tokens: jax.Array) -> jax.Array:
        vectors: Any = self._module.apply({"params": params}, tokens)
        return _unit(vectors)


class _PoolingHead(nn.Module):
    """One learned query attends over the patches `[B, H, W, C]`, and gives `[B, 1, C]`."""

    sizes: TowerSizes

    @nn.compact
    def __call__(self, grid: jax.Array) -> jax.Array:
        batch, width = len(grid), self.sizes.hidden_size
        probe = jnp.repeat(self.param("probe", nn.initializers.zeros, (1, 1, width)), batch, 0)
        x = Attention(self.sizes, name="attention")(probe, grid.reshape(batch, -1, width))
        return x + MLP(self.sizes, name="mlp")(layer_norm(self.sizes, "layernorm")(x))


class _TextTower(nn.Module):
    """Maps ids `[B, T]` to `[B, C]`. Nothing is masked, not even the padding."""

    sizes: TowerSizes
    vocabulary_size: int
    width: int

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        hidden = self.sizes.hidden_size
        x = nn.Embed(self.vocabulary_size, hidden, name="token_embedding")(tokens)
        x += nn.Embed(tokens.shape[1], hidden, name="position_embedding").embedding
        last = Encoder(self.sizes, name="encoder")(x)[:, -1]
        return nn.Dense(self.width, name="head")(layer_norm(self.sizes, "final_layer_norm")(last))


def _unit(vectors: jax.Array) -> jax.Array:
    return vectors / jnp.linalg.norm(vectors, axis=-1, keepdims=True)
