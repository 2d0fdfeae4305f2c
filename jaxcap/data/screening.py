"""Finding the examples whose images or features are missing or broken."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from jaxcap.cache import cache_folder, fingerprint, read_cached
from jaxcap.datasets import Dataset
from jaxcap.errors import InputError
from jaxcap.features.source import Entry, FeatureSource
from jaxcap.files import write_json
from jaxcap.progress import progress_bar

_CHUNK = 1024
_LISTED = 5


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
