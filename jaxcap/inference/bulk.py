"""Captioning any number of files, a chunk at a time.

Each chunk's candidate captions are kept in the cache under a name made of all that decides
them. That is how work resumes after a kill, and how a changed run or file is noticed.
"""

import contextlib
import functools
import json
import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxcap.base.cache import building, cache_folder, fingerprint, read_cached
from jaxcap.base.errors import InputError
from jaxcap.base.files import absolute, read_json, write_text
from jaxcap.base.progress import progress_bar
from jaxcap.batches.search import nearest_neighbours
from jaxcap.decoding.consensus import Sentence
from jaxcap.features.grids import FeatureStore
from jaxcap.features.shards import StoredFeatures
from jaxcap.features.source import Entry, contents_of
from jaxcap.features.store import Store, key_of
from jaxcap.inference.bulk_input import BulkInput
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.inference.captions import Caption

logger = logging.getLogger(__name__)

EXAMPLES_PER_CHUNK = 256

Example = tuple[Entry, ...]


class _Outcome(NamedTuple):
    candidates: list[Sentence]
    error: str | None


class _Inputs(NamedTuple):
    """The model's view of a chunk."""

    features: FeatureStore
    groups: np.ndarray  # [N, S, I], of the examples without an error.
    errors: list[str | None]


class BulkCaptioner:
    def __init__(self, model: CaptionModel):
        self._model, self._source = model, model.source

    def __call__(self, bulk: BulkInput, out: Path) -> list[Caption]:
        """A caption for each row. Rows that name the same files are captioned once."""
        examples = {row.addresses: row.images for row in bulk.rows}
        if all(any(image.is_missing for image in own) for own in examples.values()):
            raise _nothing_readable(bulk, next(filter(None, map(Entry.fault, bulk.rows[0].images))))
        with _progress_folder(out) as (folder, store_root):
            store = Store(key_of(self._source), store_root)
            outcomes = self._resume(list(examples.values()), folder, store)
            sentences = iter(self._choose(list(examples.values()), outcomes, store))
        errors = [outcome.error for outcome in outcomes if outcome.error]
        if len(errors) == len(outcomes):
            raise _nothing_readable(bulk, errors[0])
        for fault in errors:
            logger.warning("Skipped: %s", fault)
        captions = {}
        for addresses, (_, error) in zip(examples, outcomes, strict=True):
            text, probability = ("", None) if error else next(sentences)[:2]
            captions[addresses] = Caption(addresses, text, error, probability)
        return [captions[row.addresses] for row in bulk.rows]

    def _choose(
        self, examples: Sequence[Example], outcomes: Sequence[_Outcome], store: Store
    ) -> list[Sentence]:
        """A sentence for each example without an error."""
        sound = [place for place, outcome in enumerate(outcomes) if not outcome.error]
        groups = np.arange(len(sound)).reshape(-1, 1, 1)
        if sound and self._model.group_contrast:
            photos = [examples[place][0] for place in sound]
            groups = self._groups(store.get(self._source, photos).features)
        sentences = self._model.choose([outcomes[place].candidates for place in sound], groups)
        self._model.warn_of_cuts(sentences)
        return sentences

    def _groups(self, features: StoredFeatures) -> np.ndarray:
        pooled = self._model.statistics.standardise(features.means(range(len(features))))
        neighbours = nearest_neighbours(pooled, self._model.neighbours_needed)
        return self._model.groups(np.arange(len(features))[:, None], neighbours)

    def _resume(self, examples: Sequence[Example], folder: Path, store: Store) -> list[_Outcome]:
        chunks = self._name_chunks(examples, folder)
        self._drop_stale(chunks, examples, folder)
        done = sum(len(places) for file, places in chunks.items() if file.exists())
        if done:
            logger.info("%d of %d are captioned already.", done, len(examples))
        if done < len(examples):
            inputs_of: Callable[[range], _Inputs] = functools.partial(self._alone, examples, store)
            if self._model.neighbours_seen:
                inputs_of = self._among_neighbours(examples, store)
            with progress_bar("Captioning", len(examples), "example", initial=done) as bar:
                for file, places in chunks.items():
                    if not file.exists():
                        outcomes = self._describe(inputs_of(places), places.start, len(examples))
                        write_text(file, json.dumps(outcomes))  # As ASCII: any file name fits.
                        bar.update(len(places))
        return [outcome for file in chunks for outcome in _read_chunk(file)]

    def _name_chunks(self, examples: Sequence[Example], folder: Path) -> dict[Path, range]:
        contents_of([image for own in examples for image in own])  # In threads.
        stamps = [[(image.address, image.content) for image in own] for own in examples]
        # Any photo may be any other's neighbour.
        others = stamps if self._model.neighbours_seen else []
        shared = fingerprint([self._model.fingerprint(), key_of(self._source), others])
        chunks = {}
        for start in range(0, len(examples), EXAMPLES_PER_CHUNK):
            places = range(start, min(start + EXAMPLES_PER_CHUNK, len(examples)))
            chunks[folder / f"{fingerprint([shared, stamps[start : places.stop]])}.json"] = places
        return chunks

    def _drop_stale(
        self, chunks: dict[Path, range], examples: Sequence[Example], folder: Path
    ) -> None:
        kept = {file for file in list(folder.glob("[!.]*.json")) if read_cached(file)}
        # A file can become readable with its content unchanged.
        mended = {
            file
            for file in kept & set(chunks)
            for place, outcome in zip(chunks[file], _read_chunk(file), strict=True)
            if outcome.error and not any(map(Entry.fault, examples[place]))
        }
        if mended and self._model.neighbours_seen:
            mended = kept
        if stale := (kept - set(chunks)) | mended:
            logger.info(
                "The run, the decoding or the input has changed. Redoing what that affects."
            )
        for file in stale:
            file.unlink()

    def _alone(self, examples: Sequence[Example], store: Store, places: range) -> _Inputs:
        """Needs only the chunk's own features, which serves a model without groups."""
        images = [image for place in places for image in examples[place]]
        features, faults = store.get(self._source, images, skip_broken=True, quiet=True)
        numbers = np.arange(len(images)).reshape(len(places), -1)
        errors = [next(filter(None, map(faults.get, own)), None) for own in numbers.tolist()]
        row_of = np.cumsum([number not in faults for number in range(len(images))]) - 1
        return _Inputs(features, row_of[numbers[[not error for error in errors], None]], errors)

    def _among_neighbours(
        self, examples: Sequence[Example], store: Store
    ) -> Callable[[range], _Inputs]:
        """Stores all photos' features first, since each one's neighbours may be anywhere."""
        photos = [photo for (photo,) in examples]
        features, faults = store.get(self._source, photos, skip_broken=True)
        is_sound = np.array([place not in faults for place in range(len(photos))])
        groups = self._groups(features) if is_sound.any() else np.zeros((0, 1, 1), int)
        row_of = np.cumsum(is_sound) - 1
        return lambda places: _Inputs(
            features, groups[row_of[places][is_sound[places]]], list(map(faults.get, places))
        )

    def _describe(self, inputs: _Inputs, first_place: int, total: int) -> list[_Outcome]:
        proposed = []
        if count := len(inputs.groups):
            # A short chunk is filled up to the others' batch, or it would be compiled anew.
            batch = min(self._model.batch_size, EXAMPLES_PER_CHUNK, total)
            groups = inputs.groups[np.arange(max(count, batch)) % count]
            proposed = self._model.propose(inputs.features, groups, first_place)[:count]
        sound = iter(proposed)
        return [_Outcome([] if error else next(sound), error) for error in inputs.errors]


@contextlib.contextmanager
def _progress_folder(out: Path) -> Iterator[tuple[Path, Path | None]]:
    """In the cache. Where that cannot be written, captioning works but does not resume.

    It also yields a place for the features, if they cannot go to the cache's store.
    """
    with contextlib.ExitStack() as stack:
        try:
            folder = cache_folder() / "captions" / fingerprint(str(absolute(out)))
            stack.enter_context(building(folder))
            store_root = None
        except OSError:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            store_root = folder / "features"
        yield folder, store_root


def _read_chunk(file: Path) -> list[_Outcome]:
    return [
        _Outcome([Sentence(*each) for each in candidates], error)
        for candidates, error in read_json(file)
    ]


def _nothing_readable(bulk: BulkInput, first_error: str) -> InputError:
    return InputError(f"Nothing in {bulk.path} can be captioned. {first_error}")
