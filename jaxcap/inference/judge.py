"""The judge: SigLIP's embeddings of photos and captions, for scores and for finding look-alikes.

Nothing that chooses a caption's words may use it, or its scores would mean nothing.
"""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxcap.backbones.siglip import PhotoEmbedder, SiglipBackbone, TextEmbedder
from jaxcap.base.cache import use_compilation_cache
from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, exists
from jaxcap.base.progress import progress_bar
from jaxcap.base.weights import DEFAULT_JUDGE, Weights, find_weights
from jaxcap.config import FeaturesConfig
from jaxcap.datasets import Example
from jaxcap.devices import parallel
from jaxcap.devices.precision import in_full_float32
from jaxcap.features.extraction import Extractor
from jaxcap.features.store import Store, key_of
from jaxcap.images.listing import is_feature_file
from jaxcap.images.loading import ImageLike
from jaxcap.metrics.names import NEED_JUDGE

_CAPTIONS_ON_CPU, _CAPTIONS_ON_ACCELERATOR = 4, 256  # At once.


class Judge:
    """A SigLIP model, by its name on the Hub or in a folder. Each tower loads on first use."""

    def __init__(self, name: PathLike | None = None):
        use_compilation_cache()
        self.name = str(name or DEFAULT_JUDGE)
        self.weights = find_weights(self.name, before_download=self._check)
        self._check(self.weights.config)

    def photos(self, images: Sequence[ImageLike]) -> np.ndarray:
        """Unit vectors `[N, D]`. The feature store keeps them, so a photo is embedded once."""
        source = self._photos
        entries = [entry for (entry,) in source.open_files(images)]
        for entry in entries:
            if entry.is_missing:
                entry.load()  # Says so before any work is done.
        stored = Store(key_of(source)).get(source, entries, skip_broken=True, quiet=True)
        if stored.faults:
            raise InputError(stored.faults[min(stored.faults)])
        if not entries:
            return np.empty((0, source.shape[-1]), np.float32)
        vectors = stored.features.means(range(len(entries)))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)  # They were float16.

    def captions(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors `[N, D]`. Only a text's first 63 tokens count."""
        embedder, embed = self._texts
        if not len(texts):
            return np.empty((0, embedder.width), np.float32)
        tokens, places = np.unique(embedder.tokenize(texts), axis=0, return_inverse=True)
        vectors = np.empty((len(tokens), embedder.width), np.float32)
        # One size of batch compiles once, and keeps a text's bits independent of the others.
        size = _CAPTIONS_ON_CPU if jax.default_backend() == "cpu" else _CAPTIONS_ON_ACCELERATOR
        with progress_bar("Judging captions", len(tokens), "caption", transient=True) as bar:
            for rows, real in parallel.even_batches(len(tokens), size, 1, pad=True):
                vectors[rows[:real]] = embed(tokens[rows])[:real]
                bar.update(real)
        return vectors[places.ravel()]

    @functools.cached_property
    def _photos(self) -> Extractor:
        return _PhotoEmbeddings(self.weights)

    @functools.cached_property
    def _texts(self) -> tuple[TextEmbedder, Any]:
        embedder = TextEmbedder(self.weights)
        embedder.params = parallel.replicate(embedder.params, 1)
        program = parallel.map_in_parallel(in_full_float32(embedder.apply), 1)
        return embedder, functools.partial(program, embedder.params)

    def _check(self, config: Mapping[str, Any]) -> None:
        if not SiglipBackbone.is_described_by(config):
            raise InputError(
                f"{self.name} is no SigLIP model. Name one as the judge, such as {DEFAULT_JUDGE}."
            )


def open_judge(
    name: PathLike | None, metrics: Sequence[str] | None, folder: Path, examples: Sequence[Example]
) -> Judge | None:
    """The judge that `metrics` need for a dataset's `examples`, if they need one."""
    if set(NEED_JUDGE).intersection(metrics or ()):
        photos_of(folder, examples)  # Before any download.
        return Judge(name)
    if name is not None:
        raise InputError(f"A judge is only for {' and '.join(NEED_JUDGE)}. Name one in --metrics.")
    return None


def photos_of(folder: Path, examples: Sequence[Example]) -> list[Path]:
    """The files of a dataset's photos, which a run on stored features may be without."""
    files = [folder / example.images[0] for example in examples]
    if absent := next((file for file in files if is_feature_file(file) or not exists(file)), None):
        raise InputError(
            f"SigLIP needs photos, not their features, and there is no photo at {absent}. "
            "Set data.path to a copy of the dataset that has its images."
        )
    return files


class _PhotoEmbeddings(Extractor):
    """Stores a photo's one vector in the place of its patch tokens."""

    def __init__(self, weights: Weights):
        super().__init__(FeaturesConfig(weights.name), weights.revision)
        self.backbone = PhotoEmbedder(self.backbone, weights)
        self.shape, self.recipe = self.backbone.shape, self.backbone.recipe
