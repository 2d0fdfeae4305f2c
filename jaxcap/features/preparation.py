"""From a config to its prepared dataset, doing only the work that is not in the cache."""

import collections
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from jaxcap.base.cache import Hold, building, cache_folder, fingerprint, is_intact, seal
from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path, exists
from jaxcap.base.identity import remembered
from jaxcap.config import Config, DataConfig
from jaxcap.config.registry import build_captioner, images_per_example, is_pretrained, reads_pixels
from jaxcap.datasets import Dataset, read_dataset
from jaxcap.features.division import Recall, divided, identified, photo_entries, with_photos
from jaxcap.features.extraction import Extractor
from jaxcap.features.pixels import PixelExtractor
from jaxcap.features.precomputed import Importer, is_precomputed
from jaxcap.features.prepared import PreparedDataset
from jaxcap.features.source import Entry, FeatureSource, for_each
from jaxcap.features.store import key_of
from jaxcap.scenes.settings import GENERATOR_VERSION

logger = logging.getLogger(__name__)

_LISTED = 5


def source_folder(data: DataConfig) -> Path:
    """Where the images and annotations are, or will be once they are generated."""
    if data.path is not None:
        return as_path(data.path)
    if data.scenes is None:
        raise InputError("This config needs a dataset. Add data.path=FOLDER to the command.")
    key = fingerprint([GENERATOR_VERSION, data.scenes.to_json()])
    return cache_folder() / "scenes" / key


def read_annotations(data: DataConfig) -> Dataset:
    """The dataset that `data` names as its reader gives it, generated first if need be."""
    folder, hold = source_folder(data), None
    if data.path is None and data.scenes is not None:
        from jaxcap.scenes.generation import generate_dataset

        with building(folder):
            if not is_intact(folder):
                generate_dataset(data.scenes, folder, mend=True)
                seal(folder)
            hold = Hold(folder)
    dataset = read_dataset(folder, data.columns, data.encoding, data.images)
    return dataclasses.replace(dataset, hold=hold) if hold else dataset


def _read_with_photos(config: Config) -> Dataset:
    dataset = read_annotations(config.data)
    if config.data.path is None:  # Generated scenes hold no copies.
        return dataset
    return with_photos(dataset, are_replaced=config.features.path is not None)


def read_undivided(config: Config) -> Dataset:
    """With the contents of those images, or of those precomputed features, that are here."""
    dataset, path = _read_with_photos(config), config.features.path
    if path is None:
        return identified(dataset, photo_entries(dataset))
    if not exists(as_path(path)):
        return dataset
    return identified(dataset, open_features(config).locate(dataset.folder, dataset.image_names()))


def read_source(config: Config) -> Dataset:
    """The dataset as a new run would divide it. It loads no backbone."""
    return divided(read_undivided(config))


def open_features(config: Config, revision: str | None = None) -> FeatureSource:
    """The precomputed features that the config names, or else its backbone."""
    is_for_pairs = images_per_example(config.model.name) == 2
    if config.features.path is None:
        if reads_pixels(config.model.name):
            return PixelExtractor(config.features, revision)
        if not is_pretrained(config.model.name):
            return Extractor(config.features, revision)
        shortcuts = build_captioner(config).shortcuts
        if not is_for_pairs:
            return Extractor(config.features, revision, shortcuts)
        from jaxcap.features.tiles import PairExtractor  # SciPy takes a second to import.

        return PairExtractor(config.features, revision, shortcuts)
    importer = Importer(config.features)
    if importer.shape[0] is None and is_for_pairs:
        raise InputError(
            f"{config.features.path} holds a detector's regions, and the change model "
            f"{config.model.name} compares two grids cell by cell. Name grids such as DUDA's .npy "
            "files, or set features.path=null to extract them from the images."
        )
    return importer


def open_inputs(
    config: Config, revision: str | None = None, recall: Recall | None = None
) -> tuple[Dataset, FeatureSource]:
    """The examples to use and their features, the quicker first so that a mistake shows early."""
    if config.data.path is None and config.data.scenes is not None:
        features = open_features(config, revision)
        dataset = read_annotations(config.data)
    else:
        dataset = _read_with_photos(config)
        features = open_features(config, revision)
    dataset = identified(dataset, features.locate(dataset.folder, dataset.image_names()))
    dataset = divided(dataset, recall(dataset) if recall else None)
    return skip_broken(dataset, features) if config.data.skip_broken else dataset, features


def skip_broken(dataset: Dataset, features: FeatureSource) -> Dataset:
    """Drops the examples that cannot be prepared, and says how many."""
    usable, faults = without_broken(dataset, features)
    if faults:
        lost = collections.Counter(example.split for example in dataset.examples)
        lost -= collections.Counter(example.split for example in usable.examples)
        logger.warning(
            "Skipping %s of %s examples (%s), whose files are missing or broken:%s",
            f"{lost.total():,}",
            f"{len(dataset.examples):,}",
            ", ".join(f"{count:,} {split}" for split, count in lost.items()),
            some_of(faults),
        )
    return usable


def prepare(dataset: Dataset, features: FeatureSource) -> PreparedDataset:
    entries = features.locate(dataset.folder, dataset.image_names())
    _check_present(entries, features)
    return PreparedDataset.of(identified(dataset, entries), features, entries)


def _check_present(entries: Sequence[Entry], features: FeatureSource) -> None:
    if not (missing := [entry for entry in entries if entry.is_missing]):
        return
    first, others = missing[0], [entry.address for entry in missing[1:6]]
    if is_precomputed(features.recipe):
        problem = str(first.attempt())
        more = f" The features of {len(missing) - 1:,} more images are missing or ambiguous"
        remedy = "Set features.path to features of all the splits, or set"
    else:
        problem = f"The image {first.address} is missing" + ("" if others else ".")
        more = f", as are {len(missing) - 1:,} more"
        remedy = "Complete the download, or set"
    if others:
        problem += f"{more}: {', '.join(others)}{'.' if len(missing) <= 6 else ' and others.'}"
    raise InputError(f"{problem} {remedy} data.skip_broken=true to leave those examples out.")


def without_broken(dataset: Dataset, source: FeatureSource) -> tuple[Dataset, list[str]]:
    """The examples that can be prepared, and the fault of each image that cannot."""
    names = dataset.image_names()
    entries, key = source.locate(dataset.folder, names), key_of(source)
    found = for_each(lambda entry: _fault(entry, key), entries, "Looking for broken files")
    faults = {name: fault for name, fault in zip(names, found, strict=True) if fault}
    kept = tuple(e for e in dataset.examples if not any(name in faults for name in e.images))
    if not kept:
        raise InputError(
            f"No example of {dataset.folder} is left to use. {some_of(list(faults.values()))}"
        )
    return dataclasses.replace(dataset, examples=kept), list(faults.values())


def some_of(faults: Sequence[str]) -> str:
    """The first few, each on a line of its own."""
    more = [f"... and {len(faults) - _LISTED:,} more."] if len(faults) > _LISTED else []
    return "".join(f"\n  {line}" for line in [*faults[:_LISTED], *more])


def _fault(entry: Entry, key: str) -> str | None:
    """Reads the entry whole, since a cut-off file has a sound header.

    The cache remembers which were sound. The others are tried again: a right to read may have come.
    """

    def read() -> str:
        entry.load()
        return "sound"

    if not entry.content:
        return entry.fault()
    try:
        remembered(f"state of {entry.content} for {key}", [], read)
    except InputError as error:
        return str(error)
    return None
