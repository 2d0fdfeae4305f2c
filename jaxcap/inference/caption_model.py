"""From stored features to sentences, in batches on all devices.

Shapes: N examples to caption, S examples in each one's group with itself first, I images each.
"""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap import decoding
from jaxcap.base.progress import progress_bar
from jaxcap.config import Config, DecodeConfig
from jaxcap.config.registry import build_model
from jaxcap.decoding.common import previous_tokens
from jaxcap.decoding.no_change import unless_unchanged, wording_probabilities
from jaxcap.decoding.word_contrast import with_bonus, word_bonus
from jaxcap.devices import parallel
from jaxcap.devices.precision import in_full_float32
from jaxcap.features.grids import Features, FeatureStore
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.inference.word_spotter import WordSpotter
from jaxcap.metrics.names import SCORED_NEIGHBOURS
from jaxcap.models import Captioner, Encoding, Inputs
from jaxcap.text.vocabulary import PAD, UNKNOWN, Vocabulary, padded_captions

logger = logging.getLogger(__name__)


class CaptionModel:
    """A model with all that it needs, except parameters, to put features into words.

    With a `spotter`, its captions follow `decode.distinctiveness`. With `no_change`, the ways to
    say that nothing changed, they follow `decode.no_change_threshold`.
    """

    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        statistics: FeatureStatistics,
        spotter: WordSpotter | None = None,
        no_change: Sequence[str] = (),
    ):
        self.config, self.vocabulary, self.statistics = config, vocabulary, statistics
        self.spotter, self.no_change = spotter, no_change
        self.module: Captioner = build_model(config.model, len(vocabulary))
        self._no_change = self._as_tokens(no_change)
        self._devices = parallel.device_count()
        self._describe_in_parallel = parallel.map_in_parallel(
            in_full_float32(self._describe), self._devices
        )

    @property
    def neighbours_needed(self) -> int:
        """How many similar photos each one is contrasted with, by the model or by its words."""
        return max(self._seen_together - 1, SCORED_NEIGHBOURS if self.spotter else 0)

    @property
    def _seen_together(self) -> int:
        return self.config.data.group_size if self.module.uses_groups else 1

    def groups(self, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """`[N, S, I]`, from each example's `rows [N, I]` and its neighbours' places `[N, ?]`."""
        return np.concatenate([rows[:, None], rows[neighbours[:, : self.neighbours_needed]]], 1)

    def describe(
        self,
        params: Any,
        store: FeatureStore,
        groups: np.ndarray,
        first_place: int = 0,
        *,
        says_cuts: bool = True,
    ) -> list[str]:
        """One caption for the first member of each of `groups [N, S, I]`, rows of `store`.

        A sample's random key follows from its place, counted from `first_place`.
        """
        weights = parallel.replicate((params, self.spotter), self._devices)
        batches = parallel.even_batches(len(groups), self.config.decode.batch_size, self._devices)
        captions: list[str] = []
        cut = 0
        with progress_bar("Captioning", len(groups), "example", transient=True) as bar:
            for places, real in batches:
                batch = (store.take(groups[places]), first_place + places)
                tokens = self._describe_in_parallel(weights, batch)
                captions += map(self.vocabulary.decode, tokens[:real].tolist())
                cut += int((tokens[:real, -1] != PAD).sum())
                bar.update(real)
        if cut and says_cuts:
            logger.warning(
                "%s of %s captions reached decode.max_length=%d, and may be cut short. Raise it.",
                f"{cut:,}",
                f"{len(captions):,}",
                self.config.decode.longest_caption,
            )
        return captions

    def _as_tokens(self, wordings: Sequence[str]) -> np.ndarray | None:
        """`[K, T]`: each wording that the model can write, once. None if the search decides."""
        settings = self.config.decode
        encoded = dict.fromkeys(tuple(self.vocabulary.tokenize(text)) for text in wordings)
        usable = [w for w in encoded if UNKNOWN not in w and 0 < len(w) <= settings.longest_caption]
        # Samples already say that nothing changed as often as the model believes it.
        if not (usable and settings.no_change_threshold) or settings.method == "sample":
            return None
        return padded_captions(usable, max(map(len, usable)) + 1)

    # The methods below work inside a compiled function.

    def encode(
        self, params: Any, features: Features, group_size: int, precision: str = "float32"
    ) -> Encoding:
        """Encodes features of `[N·S, I]`, in which the members of a group are adjacent."""
        values = self.statistics.standardise(features.values).astype(precision)
        inputs = Inputs(values, features.mask, group_size)
        return self.module.apply({"params": params}, inputs, method="encode")  # type: ignore[return-value]

    def encode_targets(self, params: Any, groups: Features) -> Encoding:
        """Encodes features of `[N, S, I]`, and keeps the first member of each group."""
        size = min(groups.mask.shape[1], self._seen_together)
        members = jax.tree.map(lambda x: x[:, :size].reshape(-1, *x.shape[2:]), groups)
        return jax.tree.map(lambda x: x[::size], self.encode(params, members, size))

    def search(
        self,
        params: Any,
        encoding: Encoding,
        settings: DecodeConfig,
        count: int,
        keys: jax.Array,
        bonus: jax.Array | None = None,
    ) -> jax.Array:
        """The tokens `[N, count, T]` of as many beams or samples. Each example has its own key."""
        # A CPU multiplies a few rows faster by a transposed kernel. The barrier keeps the first
        # transposition before the loop, and the second merges into the product.
        stored = _map_kernels(lambda kernel: jax.lax.optimization_barrier(kernel.T), params)
        length = settings.longest_caption

        def read(cache: Any, latest: jax.Array, position: jax.Array) -> tuple[jax.Array, Any]:
            variables = {"params": _map_kernels(jnp.transpose, stored)}
            decoded: Any = self.module.apply(
                variables, encoding, latest[..., None], cache, position, method="decode"
            )
            return decoded.logits[:, :, 0], decoded.cache

        cache = self.module.apply(
            {"params": params}, encoding, count, length + 1, method="init_cache"
        )
        step, cache = (read, cache) if bonus is None else with_bonus(read, cache, bonus)
        if settings.method == "beam":
            return decoding.beam_search(step, cache, length, settings.length_penalty).tokens
        if settings.method == "sample":
            return decoding.sample(step, cache, length, keys, settings.temperature).tokens
        return decoding.greedy_search(step, cache, length).tokens

    def probabilities(self, params: Any, encoding: Encoding, wordings: jax.Array) -> jax.Array:
        """`[N, K]`: how likely each of `wordings [K, T]` is for each example."""
        count = len(jax.tree.leaves(encoding)[0])
        previous = jnp.broadcast_to(previous_tokens(wordings), (count, *wordings.shape))
        decoded: Any = self.module.apply({"params": params}, encoding, previous, method="decode")
        return wording_probabilities(decoded.logits, wordings)

    def _describe(self, weights: Any, batch: tuple[Features, jax.Array]) -> jax.Array:
        (params, spotter), (groups, places) = weights, batch
        settings, bonus = self.config.decode, None
        if spotter:
            rates = spotter.rates(groups.pooled()[:, : 1 + SCORED_NEIGHBOURS, 0])
            bonus = word_bonus(rates, spotter.usual, settings.distinctiveness)
        count = settings.beam_size if settings.method == "beam" else 1
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(self.config.seed), places)
        encoding = self.encode_targets(params, groups)
        tokens = self.search(params, encoding, settings, count, keys, bonus)[:, 0]
        if self._no_change is None:
            return tokens
        wordings, pairs = jnp.asarray(self._no_change), groups.values[:, 0]
        probabilities = self.probabilities(params, encoding, wordings)
        is_identical = (pairs[:, 0] == pairs[:, 1]).reshape(len(pairs), -1).all(-1)
        return unless_unchanged(
            tokens, wordings, probabilities, settings.no_change_threshold, is_identical
        )


def _map_kernels(function: Callable[[jax.Array], jax.Array], params: Any) -> Any:
    """Changes the kernels of dense layers. An LSTM joins its own first, so they gain nothing."""

    def change(path: tuple[Any, ...], x: jax.Array) -> jax.Array:
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        return function(x) if name.endswith("/kernel") and "lstm" not in name else x

    return jax.tree.map_with_path(change, params)
