"""From stored features to sentences, in batches on all devices.

Shapes: N examples to caption, S examples in each one's group with itself first, I images each.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap import decoding
from jaxcap.config import Config
from jaxcap.data.groups import nearest_neighbours
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.models import Captioner, Encoding, Inputs
from jaxcap.models.registry import build_model
from jaxcap.progress import progress_bar
from jaxcap.text.vocabulary import Vocabulary
from jaxcap.training import parallel


class Narrator:
    """A model with all that it needs, except parameters, to put features into words."""

    def __init__(self, config: Config, vocabulary: Vocabulary, statistics: FeatureStatistics):
        self.config, self.vocabulary, self.statistics = config, vocabulary, statistics
        self.model: Captioner = build_model(config.model, len(vocabulary))
        self._devices = parallel.device_count()
        self._search_in_parallel = parallel.map_in_parallel(self._search, self._devices)

    def describe(
        self, params: Any, features: Any, rows: np.ndarray, pooled: np.ndarray
    ) -> list[str]:
        """One caption for each example. A group model contrasts it with its nearest others.

        Args:
          params: The model's parameters.
          features: Grids that an integer array can index: an array, or shards on disk.
          rows: Each example's places in `features`, `[N, I]`.
          pooled: Each example's standardised mean feature, `[N, C]`.
        """
        groups = np.arange(len(rows))[:, None]
        if self.model.uses_groups:
            neighbours = nearest_neighbours(pooled, self.config.data.group_size - 1)
            groups = np.concatenate([groups, neighbours], axis=1)

        size = min(self.config.decode.batch_size, len(rows))
        size += -size % self._devices
        params = parallel.replicate(params, self._devices)
        captions: list[str] = []
        with progress_bar("Captioning", len(rows), "example", transient=True) as bar:
            for start in range(0, len(rows), size):
                # The last batch wraps round to the start, so that it has the same shape.
                places = np.arange(start, start + size) % len(rows)
                tokens = self._search_in_parallel(params, (features[rows[groups[places]]], places))
                captions += map(self.vocabulary.decode, tokens[: len(rows) - start].tolist())
                bar.update(len(captions) - start)
        return captions

    def _search(self, params: Any, batch: tuple[jax.Array, jax.Array]) -> jax.Array:
        groups, places = batch
        encoding = self._encode_targets(params, groups)
        variables, settings = {"params": params}, self.config.decode

        def step(cache: Any, latest: jax.Array, position: jax.Array) -> tuple[jax.Array, Any]:
            decoded: Any = self.model.apply(
                variables, encoding, latest[..., None], cache, position, method="decode"
            )
            return decoded.logits[:, :, 0], decoded.cache

        count, length = settings.beam_size if settings.method == "beam" else 1, settings.max_length
        cache = self.model.apply(variables, encoding, count, length + 1, method="init_cache")
        if settings.method == "beam":
            found = decoding.beam_search(step, cache, length, settings.length_penalty)
        elif settings.method == "sample":
            keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(self.config.seed), places)
            found = decoding.sample(step, cache, length, keys, settings.temperature)
        else:
            found = decoding.greedy_search(step, cache, length)
        return found.tokens[:, 0]

    def _encode_targets(self, params: Any, groups: jax.Array) -> Encoding:
        """Encodes `[N, S, I, H, W, C]`, and keeps the first member of each group."""
        size = groups.shape[1]
        features = self.statistics.standardise(groups.reshape(-1, *groups.shape[2:]))
        inputs = Inputs(features, jnp.ones(features.shape[:-1], bool), size)
        encoding = self.model.apply({"params": params}, inputs, method="encode")
        return jax.tree.map(lambda x: x[::size], encoding)
