"""SmolVLM's language model as a captioner. Its features are those of the same checkpoint's tower.

Marafioti et al., "SmolVLM: Redefining small and efficient multimodal models", 2025.

Shapes: B photos, N image tokens, D width, K captions, T tokens, V words.
"""

import functools
import math
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict

from jaxcap.base.arrays import aligned
from jaxcap.base.errors import InputError
from jaxcap.base.ranges import Whole
from jaxcap.base.weights import DEFAULT_CAPTIONER, find_config, find_file, find_weights
from jaxcap.devices.precision import Shortcuts, frozen_precision
from jaxcap.devices.tracing import call_traced_once
from jaxcap.models.captioner import Captioner, Decoded, Encoding, Inputs, Pretrained
from jaxcap.models.image.captioner import weigh_in_groups
from jaxcap.models.image.gdiscap import GroupMemoryAttention
from jaxcap.models.pretrained.distinct_rows import DistinctRows, is_worth_it
from jaxcap.models.pretrained.llama import Block, KeysAndValues, Linear, LlamaSizes, RMSNorm
from jaxcap.text.pieces import PieceTokenizer

_LONGEST_PROMPT = 512  # In tokens.


class Memory(NamedTuple):
    image: jax.Array  # [B, N, D]
    prefix: list[KeysAndValues]  # Of the image and the prompt, for each layer.


class Cache(NamedTuple):
    layers: list[KeysAndValues]
    tokens: jax.Array  # [B, K, L]: those that have been read.


class SmolVLMCaptioner(Captioner):
    """Reads the image and the prompt once, for any number of captions.

    Attributes:
      checkpoint: The name or the folder in `features.backbone`, at `revision`.
      adapter_rank: Of the adapters, which are all that is trained. 0 leaves them out.
      group_attention: Whether GdisCap's attention weighs the image's tokens.
      shortcuts: Those that it and its tower take.
    """

    checkpoint: str = DEFAULT_CAPTIONER
    revision: str | None = None
    prompt: str = "Write a short caption."
    adapter_rank: Whole = 8
    group_attention: bool = False
    shortcuts: Shortcuts = "mild"

    images_per_example: ClassVar[int] = 1
    reads_raw_features: ClassVar[bool] = True
    auxiliary_losses: ClassVar[frozenset[str]] = frozenset(
        {"distinctive_words", "memory_classification"}
    )
    constrain = staticmethod(GroupMemoryAttention.constrain)

    @property
    def uses_groups(self) -> bool:
        return self.group_attention

    @property
    def pretrained(self) -> Pretrained:
        """By their digest, so that a folder may stand in for the Hub. The backbone has the name."""
        return Pretrained("SmolVLM", find_weights(self.checkpoint, self.revision).sha256)

    @property
    def tokenizer(self) -> PieceTokenizer:
        return _describe(self.checkpoint, self.revision)[1]

    @property
    def sizes(self) -> LlamaSizes:
        return _describe(self.checkpoint, self.revision)[0]

    @nn.nowrap
    def load_frozen(self) -> Any:
        weights, params = find_weights(self.checkpoint, self.revision), {}
        for name, tensor in weights.read("model.text_model.").items():
            name = name.replace("layers.", "layers_").replace("tokens.weight", "tokens.embedding")
            path = tuple(part for part in name.split(".") if part not in ("self_attn", "mlp"))
            params[path] = tensor
        sizes, tied = self.sizes, params.get(("embed_tokens", "embedding"), np.empty(0))
        modules = {"embed_tokens", "norm", *(f"layers_{n}" for n in range(sizes.num_hidden_layers))}
        is_whole = {path[0] for path in params} == modules
        if not is_whole or tied.shape != (sizes.vocab_size, sizes.hidden_size):
            raise InputError(
                f"{weights.path} does not hold the language model that its config.json describes. "
                "Take both files from one checkpoint."
            )
        params["lm_head", "weight"] = weights.read("lm_head.").get("weight", tied)
        matrices = frozen_precision(self.shortcuts)
        for path, x in params.items():
            x = x.T if path[-1] == "weight" else x  # Which a CPU multiplies faster.
            params[path] = aligned(x, matrices if x.ndim == 2 else np.float32)
        return unflatten_dict(params)

    def setup(self) -> None:
        sizes = self.sizes
        self.embed_tokens = nn.Embed(sizes.vocab_size, sizes.hidden_size)
        self.layers = [Block(sizes, self.adapter_rank) for _ in range(sizes.num_hidden_layers)]
        self.norm = RMSNorm(sizes.rms_norm_eps)
        self.lm_head = Linear(sizes.vocab_size)
        self.group_memory_attention = GroupMemoryAttention()
        self.classifier = nn.Dense(sizes.hidden_size, kernel_init=nn.initializers.zeros)
        self._after_the_image = self.read_prompt()

    @nn.nowrap
    def read_prompt(self) -> list[int]:
        """The tokens between the image and the caption. It needs no weights."""
        if len(tokens := self.tokenizer.after_the_image(self.prompt)) > _LONGEST_PROMPT:
            raise InputError(f"The prompt has more than {_LONGEST_PROMPT} tokens. Shorten it.")
        return tokens

    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        mask = inputs.mask.reshape(len(inputs.mask), -1)
        image, attention = inputs.features.reshape(*mask.shape, -1), dict[str, jax.Array]()
        if self.group_attention:
            module = self.group_memory_attention
            image, attention = weigh_in_groups(module, image, mask, inputs.group_size)

        def text(ids: Any) -> jax.Array:
            vectors = self.embed_tokens(np.array(ids)).astype(image.dtype)
            return jnp.broadcast_to(vectors, (len(image), *vectors.shape))

        # The prompt's last token is the one that `decode` reads first.
        parts = text(self.tokenizer.before_the_image), image, text(self._after_the_image[:-1])
        x, prefix = jnp.concatenate(parts, axis=1)[:, None], []
        for layer in self.layers:
            x, own, _ = call_traced_once(layer, x, 0, None, None)
            prefix.append(own)
        return Encoding(Memory(image, prefix), attention)

    def init_cache(self, encoding: Encoding, count: int, length: int) -> Cache:
        image, sizes = encoding.memory.image, self.sizes
        shape = (len(image), count, sizes.num_key_value_heads, length, sizes.head_dim)
        zeros = jnp.zeros(shape, image.dtype)
        tokens = jnp.zeros((len(image), count, length), int)
        return Cache([KeysAndValues(zeros, zeros)] * len(self.layers), tokens)

    def decode(
        self,
        encoding: Encoding,
        tokens: jax.Array,
        cache: Any = None,
        position: jax.Array | int = 0,
        *,
        train: bool = False,
    ) -> Decoded:
        image, prefix = encoding.memory
        is_start = tokens == self.tokenizer.special.start
        x = self.embed_tokens(jnp.where(is_start, self._after_the_image[-1], tokens))
        x, looks = x.astype(image.dtype), []
        pasts: list[Any] = [None] * len(prefix)
        read, distinct, special = tokens, None, self.tokenizer.special
        if cache:
            pasts = list(cache.layers)
            read = jax.lax.dynamic_update_slice_in_dim(cache.tokens, tokens, position, axis=2)
            if tokens.shape[2] == 1 and is_worth_it(tokens.size):
                has_ended = (tokens == special.end) | (tokens == special.pad)
                distinct = DistinctRows.of(read, has_ended[..., 0])
        for index, layer in enumerate(self.layers):
            given = x, position, prefix[index], pasts[index], distinct
            x, pasts[index], to_prefix = call_traced_once(layer, *given)
            looks.append(to_prefix)
        first = len(self.tokenizer.before_the_image)
        regions = jnp.stack(looks).mean(0)[..., first : first + image.shape[1]]
        attention = {"regions": regions / regions.sum(-1, keepdims=True)}
        logits = self._logits(self.norm(x), distinct)
        return Decoded(logits, Cache(pasts, read), attention)

    def loss_inputs(self, loss: str, encoding: Encoding, captions: jax.Array) -> Any:
        if loss != "memory_classification":
            return None
        # Through the frozen head, since a table of its own would dwarf the adapters.
        mean = nn.standardize(encoding.memory.image.mean(1))
        return self._logits(self.classifier(mean))

    def _logits(self, x: jax.Array, distinct: DistinctRows | None = None) -> jax.Array:
        # The table may have spare rows.
        return self.lm_head(x, distinct)[..., : len(self.tokenizer)]


class SmolVLMChangeCaptioner(SmolVLMCaptioner):
    """Reads a pair as the one tile of `features/tiles.py`, whose halves are the two images'."""

    prompt: str = "What changed?"
    shortcuts: Shortcuts = "none"  # Their cost has not been measured on pairs.

    images_per_example: ClassVar[int] = 2
    auxiliary_losses: ClassVar[frozenset[str]] = frozenset()
    vector_names: ClassVar = ("before", "enlarged, before", "after", "enlarged, after")

    def decode(self, *args: Any, **kwargs: Any) -> Decoded:
        decoded = super().decode(*args, **kwargs)
        regions = decoded.attention["regions"]
        words, side = regions.shape[:-1], math.isqrt(regions.shape[-1]) // 2
        panels = regions.reshape(*words, 2, side, 2, side).sum((-3, -1))
        return Decoded(decoded.logits, decoded.cache, {"vectors": panels.reshape(*words, 4)})


@functools.lru_cache(maxsize=2)
def _describe(checkpoint: str, revision: str | None) -> tuple[LlamaSizes, PieceTokenizer]:
    config = find_config(checkpoint, revision)
    try:
        if (kind := config.get("model_type", "unknown")) != "idefics3":
            raise ValueError(f"a model of the kind {kind}")
        sizes = LlamaSizes.of(config["text_config"])
    except (KeyError, ValueError) as error:
        problem = f"no {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"jaxcap cannot caption with {checkpoint}, whose config.json states {problem}. "
            f"Name a SmolVLM, such as {DEFAULT_CAPTIONER}."
        ) from None
    return sizes, PieceTokenizer(find_file(checkpoint, "tokenizer.json", revision))
