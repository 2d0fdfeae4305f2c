"""The objective that trains VSE++."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax

from jaxcap import losses
from jaxcap.batches.sampler import Batch, Sampler
from jaxcap.devices import parallel
from jaxcap.devices.precision import for_computing
from jaxcap.features.grids import FeatureStore
from jaxcap.features.split import Split
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.inference.retriever import Retriever
from jaxcap.models.image.vsepp import VSEPP
from jaxcap.training import sown
from jaxcap.training.dropout import apply_with_keys
from jaxcap.training.objective import Objective
from jaxcap.training.step import Tally


@dataclasses.dataclass(frozen=True)
class RetrievalLoss:
    """Each photo and each caption against its hardest negative in the global batch."""

    model: VSEPP
    statistics: FeatureStatistics
    precision: str = "float32"

    def init(self, key: jax.Array, batch: Batch) -> Any:
        in_float32 = dataclasses.replace(self, precision="float32")  # As fresh parameters are.
        with sown.refusing_hidden_losses():
            return self.model.init(key, batch, method=in_float32._embed, mutable=True)["params"]

    def terms(self, params: Any, batch: Batch, keys: jax.Array) -> dict[str, Tally]:
        params = for_computing(params, self.precision)
        (photos, captions), variables = apply_with_keys(
            self.model, params, keys, batch, method=self._embed, mutable=sown.COLLECTIONS
        )
        # Where one epoch meets the next, a batch can hold a photo twice.
        is_negative = batch.examples[:, None] != parallel.gather_batch(batch.examples)

        def retrieving(queries: jax.Array, matches: jax.Array) -> Tally:
            candidates = parallel.gather_batch(matches)
            loss = losses.hardest_negative_loss(queries, matches, candidates, is_negative)
            return Tally.of(loss, batch.is_target)

        others = sown.sown_losses(variables).items()
        return {name: Tally.of_term(name, values, batch.is_target) for name, values in others} | {
            "to_captions": retrieving(photos, captions),
            "to_images": retrieving(captions, photos),
        }

    def weights(self, means: Mapping[str, jax.Array]) -> dict[str, jax.Array | float]:
        return dict.fromkeys(means, 1.0)

    def constrain(self, params: Any) -> Any:
        return params

    def _embed(self, model: VSEPP, batch: Batch) -> tuple[jax.Array, jax.Array]:
        means = self.statistics.standardise(batch.features.values[..., 0, 0, 0, :])
        captions = batch.captions[..., 0, :]
        photos = model.embed_photos(means.astype(self.precision), train=True)
        texts = model.embed_captions(captions, train=True, dtype=self.precision)
        return photos.astype("float32"), texts.astype("float32")


class RetrievalObjective(Objective):
    def __init__(
        self, retriever: Retriever, sampler: Sampler, pooled: FeatureStore, validation: Split | None
    ):
        precision = retriever.config.train.precision
        super().__init__(RetrievalLoss(retriever.model, retriever.statistics, precision), sampler)
        self._retriever, self._pooled, self._validation = retriever, pooled, validation

    def validate(self, params: Any) -> dict[str, float]:
        if self._validation is None:
            return {}
        return self._retriever.recalls(params, self._pooled, self._validation)
