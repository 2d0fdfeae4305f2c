"""The one object that turns images into words, in batches on all devices.

Shapes: N examples to caption, S examples in each one's group with itself first, I images each.
"""

import copy
import functools
import hashlib
import logging
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap import decoding
from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import exists
from jaxcap.base.progress import progress_bar, say_once
from jaxcap.batches.search import nearest_neighbours
from jaxcap.config import Config, DecodeConfig
from jaxcap.config.registry import build_captioner, is_pretrained
from jaxcap.decoding import group_contrast
from jaxcap.decoding.common import Hypotheses, Step, previous_tokens
from jaxcap.decoding.consensus import Sentence
from jaxcap.decoding.no_change import unless_unchanged, wording_probabilities
from jaxcap.decoding.searches import draw_candidates
from jaxcap.devices import parallel
from jaxcap.devices.precision import in_full_float32
from jaxcap.features.grids import Features, FeatureStore
from jaxcap.features.precomputed import Importer, is_precomputed
from jaxcap.features.preparation import open_features
from jaxcap.features.source import FeatureSource, contents_of, read_all
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.features.store import read_through_store
from jaxcap.images.loading import is_path
from jaxcap.inference.captions import Caption, GroupedImages
from jaxcap.inference.word_spotter import WordContrast, WordSpotter
from jaxcap.metrics.names import SCORED_NEIGHBOURS
from jaxcap.models import Captioner, Encoding, Inputs
from jaxcap.models.captioner import frozen_record, with_frozen, without_frozen
from jaxcap.runs.folder import RunFolder
from jaxcap.text.tokenizing import Tokenizer
from jaxcap.text.vocabulary import padded_captions

logger = logging.getLogger(__name__)


_MOST_AT_ONCE = 4096  # Beyond that, the images of feature files would fill the memory.
# Fewer examples than `decode.batch_size` are padded to one of these, or each count would compile.
_SMALL_BATCHES = (1, 16)
# Their candidates already keep a processor busy, and a larger batch waits for its longest one.
_CONSENSUS_BATCH_ON_CPU = 8


class WordRule(Protocol):
    """A rule for choosing words, which changes what any search sees. It is a JAX pytree."""

    @property
    def neighbours(self) -> int:
        """How many similar photos it needs in each example's group."""

    def wrap(self, step: Step, cache: Any, groups: Features, params: Any) -> tuple[Step, Any]:
        """The step and the cache to search with, given the features of `groups [N, S, I]`."""


class CaptionModel:
    """A Flax module with its parameters, its tokenizer, its backbone and the features' statistics.

    Args:
      params: Training has none yet, and supplies each step's through `with_params`.
      open_source: Makes what reads a user's images. It is called when the first is given.
      rules: Applied in order, each around those before it.
      revision: The Hub's commit of a pretrained model.
      no_change: The ways to say that nothing changed, for `decode.no_change_threshold`.
    """

    def __init__(
        self,
        config: Config,
        tokenizer: Tokenizer,
        statistics: FeatureStatistics,
        params: Any = None,
        *,
        open_source: Callable[[], FeatureSource] | None = None,
        rules: Sequence[WordRule] = (),
        no_change: Sequence[str] = (),
        revision: str | None = None,
    ):
        self.config, self.tokenizer, self.statistics = config, tokenizer, statistics
        self.module: Captioner = build_captioner(config, len(tokenizer), revision)
        is_raw = self.module.reads_raw_features
        self.input_statistics = FeatureStatistics.none() if is_raw else statistics
        self.params = None if params is None else with_frozen(self.module, params)
        self.rules, self.no_change, self.revision = tuple(rules), no_change, revision
        self._open_source = open_source or functools.partial(open_features, config)
        self._no_change = self._as_tokens(no_change)
        self._devices = parallel.device_count()
        self._generate_in_parallel = parallel.map_in_parallel(
            in_full_float32(self._generate), self._devices
        )

    @classmethod
    def of_run(cls, folder: RunFolder, config: Config, params: Any) -> Self:
        """`config` is the run's, or differs from it in the decoding or the place of its data."""
        folder.check_same_frozen(config)
        rules, no_change = [], folder.read_no_change()
        if config.decode.distinctiveness and not is_pretrained(config.model.name):
            if not exists(folder.spotter_file):
                raise folder.lacks(folder.spotter_file, "distinctiveness")
            rules = [
                WordContrast(WordSpotter.load(folder.spotter_file), config.decode.distinctiveness)
            ]
        if config.decode.no_change_threshold and no_change is None:
            raise folder.lacks(folder.no_change_file, "decode.no_change_threshold")

        def open_source() -> FeatureSource:
            """It needs none of the files that the run was trained on."""
            if is_precomputed(recipe := folder.read_manifest()["preprocessing"]):
                return Importer(config.features, recipe)
            source = open_features(config, folder.revision_of(config))
            folder.check_same_features(source.recipe)
            folder.warn_of_other_code(source.origin)
            return source

        tokenizer, statistics = folder.read_tokenizer(config), folder.read_statistics()
        options: dict[str, Any] = {"rules": rules, "no_change": no_change or ()}
        options["revision"] = folder.revision_of(config)
        return cls(config, tokenizer, statistics, params, open_source=open_source, **options)

    def with_params(self, params: Any) -> Self:
        """A copy that shares the compiled programs."""
        model = copy.copy(self)
        model.params = with_frozen(self.module, params)
        return model

    @functools.cached_property
    def source(self) -> FeatureSource:
        return self._open_source()

    def fingerprint(self) -> str:
        """Of all that decides what `propose` gives, besides the images."""
        weights, config = hashlib.sha256(), self.config
        trained = without_frozen(self.module, self.params)
        for array in (*jax.tree.leaves((trained, self.rules)), *vars(self.statistics).values()):
            weights.update(np.asarray(array).tobytes())
        words = [getattr(self.tokenizer, "words", None), self.no_change]
        decode = vars(config.decode) | {"batch_size": None}
        if is_pretrained(config.model.name):
            del decode["distinctiveness"]
        settings = [repr(config.model), config.data.group_size, decode, config.seed]
        return fingerprint([weights.hexdigest(), frozen_record(self.module), words, settings])

    def caption(self, *images: Any) -> list[Caption]:
        """Describes a before and an after image, or any number of photos.

        Each is a path, a Pillow image, an array or a file's bytes. A group model contrasts each
        photo with the most similar of the others given. A model of precomputed features takes
        feature files, or `FILE#ID` for one of a file's images.
        """
        return self.caption_read(self.read(images, keep=True))

    def read(self, images: Sequence[Any], *, keep: bool = False) -> GroupedImages:
        """With `keep`, the pretrained captioner's features of several files go to the store."""
        count = self.module.images_per_example
        if not images:
            raise InputError("Name at least one image to describe.")
        entries = [entry for own in self.source.open_files(images) for entry in own]
        if count == 2 and len(entries) != 2:
            raise InputError(
                "This model describes changes, so it takes two images, before and after, "
                f"not {len(entries)}."
            )
        if len(entries) > max(_MOST_AT_ONCE, len(images)):
            raise InputError(
                f"That is {len(entries):,} images, and the limit is {_MOST_AT_ONCE:,} at once. "
                f"Use --input and --out, or name one image, as in {entries[0].address}."
            )
        height = self.source.shape[0] or self.config.features.max_regions  # One shape to compile.
        # Only a tower is worth the disk, and a loop over single photos would fill it with shards.
        is_worth_it = is_pretrained(self.config.model.name) and len(images) > count
        keep = keep and is_worth_it and all(map(is_path, images)) and all(contents_of(entries))
        found, read = (read_through_store if keep else read_all)(self.source, entries), []
        with progress_bar("Reading images", len(entries), "image", transient=True) as bar:
            for image in found:
                read.append(image)
                bar.update()
        features = Features.stack(read, height)
        rows = np.arange(len(entries)).reshape(-1, count)
        pooled = self.statistics.standardise(features.pooled())[rows[:, 0]]
        groups = self.groups(rows, nearest_neighbours(pooled, self.neighbours_needed))
        return GroupedImages(features, groups, [entry.address for entry in entries])

    def caption_read(self, images: GroupedImages) -> list[Caption]:
        features, groups, names = images
        self.warn_of_cuts(sentences := self.generate(features, groups))
        return [
            Caption(tuple(names[row] for row in group[0]), text, probability=probability)
            for group, (text, probability, _) in zip(groups, sentences, strict=True)
        ]

    @property
    def neighbours_needed(self) -> int:
        """How many similar photos each one is contrasted with, in `propose` or in `choose`."""
        return max(self.neighbours_seen, SCORED_NEIGHBOURS if self.group_contrast else 0)

    @property
    def neighbours_seen(self) -> int:
        """How many of them `propose` needs, for the module or for a rule."""
        return max([self._seen_together - 1, *(rule.neighbours for rule in self.rules)])

    @property
    def group_contrast(self) -> float:
        """Its strength. A model with a vocabulary of its own has word contrast, which is a rule."""
        settings = self.config.decode
        if not (is_pretrained(self.config.model.name) and settings.distinctiveness):
            return 0
        if settings.method != "consensus":
            say_once(logger, "Only decode.method=consensus contrasts photos, so this does not.")
            return 0
        return settings.distinctiveness

    @property
    def _seen_together(self) -> int:
        return self.config.data.group_size if self.module.uses_groups else 1

    def groups(self, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """`[N, S, I]`, from each example's `rows [N, I]` and its neighbours' places `[N, ?]`."""
        return np.concatenate([rows[:, None], rows[neighbours[:, : self.neighbours_needed]]], 1)

    def generate(self, store: FeatureStore, groups: np.ndarray) -> list[Sentence]:
        """One sentence for the first member of each of `groups [N, S, I]`, rows of `store`."""
        return self.choose(self.propose(store, groups), groups)

    def propose(
        self, store: FeatureStore, groups: np.ndarray, first_place: int = 0
    ) -> list[list[Sentence]]:
        """The candidates for any part of the groups: one each, or several for a consensus.

        A sample's random key follows from its place, counted from `first_place`.
        """
        weights = parallel.replicate((self.params, self.rules), self._devices)
        groups, count = groups[:, : 1 + self.neighbours_seen], len(groups)
        size = min([self.batch_size, *(size for size in _SMALL_BATCHES if size >= count)])
        candidates: list[list[Sentence]] = []
        with progress_bar("Captioning", count, "example", transient=True) as bar:
            for places, real in parallel.even_batches(count, size, self._devices, pad=True):
                batch = (store.take(groups[places]), first_place + places)
                tokens, log_probabilities = self._generate_in_parallel(weights, batch)
                probabilities = np.exp(log_probabilities[:real], dtype=float)
                for own in zip(tokens[:real].tolist(), probabilities.tolist(), strict=True):
                    candidates.append(list(map(self._sentence, *own)))
                bar.update(real)
        return candidates

    def choose(
        self, candidates: Sequence[Sequence[Sentence]], groups: np.ndarray
    ) -> list[Sentence]:
        """Takes the candidates of all the groups, since each one's choice depends on others'."""
        rows = groups[:, : 1 + SCORED_NEIGHBOURS, 0]
        place_of = np.zeros(rows.max(initial=0) + 1, int)
        place_of[rows[:, 0]] = np.arange(len(rows))
        return group_contrast.choose(candidates, place_of[rows[:, 1:]], self.group_contrast)

    @property
    def batch_size(self) -> int:
        settings = self.config.decode
        if settings.method == "consensus" and jax.default_backend() == "cpu":
            return min(settings.batch_size, _CONSENSUS_BATCH_ON_CPU)
        return settings.batch_size

    def _sentence(self, tokens: list[int], probability: float) -> Sentence:
        is_cut = self.tokenizer.special.end not in tokens[:-1]
        return Sentence(self.tokenizer.decode(tokens), probability, is_cut)

    def warn_of_cuts(self, sentences: Sequence[Sentence], kind: str = "captions") -> None:
        if cut := sum(sentence.is_cut for sentence in sentences):
            logger.warning(
                "%s of %s %s reached decode.max_length=%d, and may be cut short. Raise it.",
                f"{cut:,}",
                f"{len(sentences):,}",
                kind,
                self.config.decode.longest_caption,
            )

    def _as_tokens(self, wordings: Sequence[str]) -> np.ndarray | None:
        """`[K, T]`: each wording that the model can write, once. None if the search decides."""
        settings, special = self.config.decode, self.tokenizer.special
        encoded = dict.fromkeys(tuple(self.tokenizer.tokenize(text)) for text in wordings)
        usable = [
            w
            for w in encoded
            if set(w).isdisjoint(special.all) and 0 < len(w) <= settings.longest_caption
        ]
        # Samples already say that nothing changed as often as the model believes it.
        if not (usable and settings.no_change_threshold) or settings.method == "sample":
            return None
        return padded_captions(usable, max(map(len, usable)) + 1, special)

    # The methods below work inside a compiled function.

    def encode(
        self, params: Any, features: Features, group_size: int, precision: str = "float32"
    ) -> Encoding:
        """Encodes features of `[N·S, I]`, in which the members of a group are adjacent."""
        inputs = Inputs.of(features, self.input_statistics, group_size, precision)
        return self.module.apply({"params": params}, inputs, method="encode")  # type: ignore[return-value]

    def encode_targets(self, params: Any, groups: Features) -> Encoding:
        """Encodes features of `[N, S, I]`, and keeps the first member of each group."""
        size = min(groups.mask.shape[1], self._seen_together)
        members = jax.tree.map(lambda x: x[:, :size].reshape(-1, *x.shape[2:]), groups)
        return jax.tree.map(lambda x: x[::size], self.encode(params, members, size))

    def search(
        self, params: Any, encoding: Encoding, settings: DecodeConfig, count: int, keys: jax.Array
    ) -> jax.Array:
        """The tokens `[N, count, T]` of as many beams or samples. Each example has its own key."""
        return self._search(*self._start(params, encoding, settings, count), settings, keys).tokens

    def _start(
        self, params: Any, encoding: Encoding, settings: DecodeConfig, count: int
    ) -> tuple[Step, Any]:
        """The decoder's step, and its cache for `count` captions of each example."""
        # A CPU multiplies a few rows faster by a transposed kernel. The barrier keeps the first
        # transposition before the loop, and the second merges into the product.
        stored = _map_kernels(lambda kernel: jax.lax.optimization_barrier(kernel.T), params)

        def read(cache: Any, latest: jax.Array, position: jax.Array) -> tuple[jax.Array, Any]:
            variables = {"params": _map_kernels(jnp.transpose, stored)}
            decoded: Any = self.module.apply(
                variables, encoding, latest[..., None], cache, position, method="decode"
            )
            return decoded.logits[:, :, 0], decoded.cache

        shape = (count, settings.longest_caption + 1)
        return read, self.module.apply({"params": params}, encoding, *shape, method="init_cache")

    def _search(
        self, step: Step, cache: Any, settings: DecodeConfig, keys: jax.Array
    ) -> Hypotheses:
        length, special = settings.longest_caption, self.tokenizer.special
        if settings.method == "beam":
            return decoding.beam_search(
                step, cache, length, settings.length_penalty, special=special
            )
        if settings.method == "consensus":
            key = jax.random.key(self.config.seed)
            return draw_candidates(step, cache, length, key, settings.temperature, special=special)
        if settings.method == "sample":
            return decoding.sample(step, cache, length, keys, settings.temperature, special=special)
        return decoding.greedy_search(step, cache, length, special=special)

    def probabilities(self, params: Any, encoding: Encoding, wordings: jax.Array) -> jax.Array:
        """`[N, K]`: how likely each of `wordings [K, T]` is for each example."""
        count, special = len(jax.tree.leaves(encoding)[0]), self.tokenizer.special
        previous = jnp.broadcast_to(previous_tokens(wordings, special), (count, *wordings.shape))
        logits = self._logits(params, encoding, previous)
        return wording_probabilities(logits, wordings, special.pad)

    def _logits(self, params: Any, encoding: Encoding, previous: jax.Array) -> jax.Array:
        decoded: Any = self.module.apply({"params": params}, encoding, previous, method="decode")
        return decoded.logits

    def _generate(self, weights: Any, batch: tuple[Features, jax.Array]) -> Hypotheses:
        (params, rules), (groups, places), settings = weights, batch, self.config.decode
        count = settings.beam_size if settings.method in ("beam", "consensus") else 1
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(self.config.seed), places)
        encoding = self.encode_targets(params, groups)
        step, cache = self._start(params, encoding, settings, count)
        for rule in rules:
            step, cache = rule.wrap(step, cache, groups, params)
        found = self._search(step, cache, settings, keys)
        if settings.method == "beam":
            found = jax.tree.map(lambda x: x[:, :1], found)
        if self._no_change is None:
            return found
        wordings, pairs = jnp.asarray(self._no_change), groups.values[:, 0]
        is_identical = (pairs[:, 0] == pairs[:, 1]).reshape(len(pairs), -1).all(-1)
        probabilities = self.probabilities(params, encoding, wordings)
        threshold, pad = settings.no_change_threshold, self.tokenizer.special.pad
        return unless_unchanged(found, wordings, probabilities, threshold, is_identical, pad)


def _map_kernels(function: Callable[[jax.Array], jax.Array], params: Any) -> Any:
    """Changes the kernels of dense layers. An LSTM joins its own first, so they gain nothing."""

    def change(path: tuple[Any, ...], x: jax.Array) -> jax.Array:
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        return function(x) if name.endswith("/kernel") and "lstm" not in name else x

    return jax.tree.map_with_path(change, params)
