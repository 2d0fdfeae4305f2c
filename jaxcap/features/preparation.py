"""From a config to its prepared dataset, doing only the work that is not in the cache."""

import collections
import dataclasses
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jaxcap.base.cache import (
    building,
    cache_folder,
    fingerprint,
    is_intact,
    read_cached,
    reopen,
    seal,
)
from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path, exists, write_json
from jaxcap.base.progress import progress_bar
from jaxcap.config import Config, DataConfig
from jaxcap.config.registry import images_per_example
from jaxcap.datasets import Dataset, read_dataset
from jaxcap.features import prepared
from jaxcap.features.backbone import Backbone
from jaxcap.features.division import Recall, divided, identified, photo_entries
from jaxcap.features.precomputed import Importer, is_precomputed
from jaxcap.features.source import Entry, FeatureSource
from jaxcap.scenes.settings import GENERATOR_VERSION

logger = logging.getLogger(__name__)

_CHUNK = 1024
_LISTED = 5
_KEY_VERSION = 1  # Raising it makes every user extract all features again.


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
    folder = source_folder(data)
    if data.path is None and data.scenes is not None:
        from jaxcap.scenes.generation import generate_dataset

        with building(folder):
            if not is_intact(folder):
                generate_dataset(data.scenes, folder, mend=True)
                seal(folder)
    return read_dataset(folder, data.columns, data.encoding)


def read_undivided(config: Config) -> Dataset:
    """With the contents of those images, or of those precomputed features, that are here."""
    dataset, path = read_annotations(config.data), config.features.path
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
    if config.features.path is None:
        return Backbone(config.features, revision)
    importer = Importer(config.features)
    if importer.shape[0] is None and images_per_example(config.model.name) == 2:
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
        dataset = read_annotations(config.data)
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


def prepare(dataset: Dataset, features: FeatureSource) -> prepared.PreparedDataset:
    entries = features.locate(dataset.folder, dataset.image_names())
    _check_present(entries, features)
    dataset = identified(dataset, entries)
    examples = [vars(example) for example in dataset.examples]
    key = fingerprint([_KEY_VERSION, examples, dataset.is_drawn, features.recipe, features.variant])
    # The unfinished folder's name ignores the images' contents, so that it outlives a mended image.
    unfinished = cache_folder() / "prepared" / f"{key}-unfinished"
    folder = unfinished.with_name(fingerprint([key, [entry.content for entry in entries]]))
    with building(unfinished):
        if not is_intact(folder):
            reopen(folder, unfinished)
            logger.info("Preparing %s in %s", dataset.folder, folder)
            prepared.write_prepared(unfinished, dataset, entries, features)
            seal(unfinished)
            unfinished.rename(folder)
    return prepared.PreparedDataset(folder)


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
    entries = source.locate(dataset.folder, names)
    faults: dict[str, str] = {}
    with (
        ThreadPoolExecutor() as pool,
        progress_bar("Looking for broken files", len(names), "image", transient=True) as bar,
    ):
        for start in range(0, len(entries), _CHUNK):
            chunk = entries[start : start + _CHUNK]
            found = _faults(chunk, source, pool)
            faults |= {names[start + place]: fault for place, fault in found.items()}
            bar.update(len(chunk))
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


def _faults(
    entries: Sequence[Entry], source: FeatureSource, pool: ThreadPoolExecutor
) -> dict[int, str]:
    """Reads each entry whole, since a cut-off file has a sound header.

    The cache remembers which were sound. The others are tried again: a right to read may have come.
    """
    key = fingerprint([source.recipe, source.variant, [entry.content for entry in entries]])
    file = cache_folder() / "screened" / f"{key}.json"
    if (suspects := read_cached(file)) is None:
        suspects = range(len(entries))
    found = pool.map(Entry.fault, [entries[place] for place in suspects])
    faults = {place: fault for place, fault in zip(suspects, found, strict=True) if fault}
    write_json(file, list(faults))
    return faults
