"""Knowing a dataset's images by their content, and settling which split each example is in."""

import dataclasses
import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from PIL import Image

from jaxcap.base.errors import InputError
from jaxcap.base.identity import DIGITS, remembered
from jaxcap.datasets import SPLITS, Dataset, Example
from jaxcap.datasets.example import Photo
from jaxcap.datasets.holdout import SplitRecord, draw_splits
from jaxcap.features.source import Entry, contents_of, for_each, photo_entry
from jaxcap.images.loading import load_image

logger = logging.getLogger(__name__)

_COMPARED_SIDE, _THUMBNAIL_SIDE = 128, 8


class Precedent(NamedTuple):
    """An earlier division of data that may hold the same images."""

    record: SplitRecord
    is_own: bool  # Of the very run that is resumed or evaluated, whose split stays exactly.


# A run without a record of its split needs the data in order to tell it.
Recall = Callable[[Dataset], Precedent | None]


def photo_entries(dataset: Dataset) -> list[Entry]:
    return [photo_entry(str(dataset.folder / name)) for name in dataset.image_names()]


def identified(dataset: Dataset, entries: Sequence[Entry]) -> Dataset:
    """`dataset` with the contents of `entries`: its photos, or the features that replace them."""
    found = zip(dataset.image_names(), contents_of(entries), strict=True)
    return dataclasses.replace(dataset, contents={name: own for name, own in found if own})


def divided(dataset: Dataset, precedent: Precedent | None = None) -> Dataset:
    """`dataset` with a split for every example."""
    if dataset.is_divided:
        if not (precedent and precedent.is_own and precedent.record.is_drawn):
            return dataset
        known = precedent.record.recall(dataset)
        if moved := sum(known.get(e.id, e.split) != e.split for e in dataset.examples):
            logger.warning(
                "The run keeps the split that was drawn for it, which differs from the one in %s "
                "for %s examples. A new run would use the stated split.",
                dataset.folder,
                f"{moved:,}",
            )
        return dataset.with_splits(known) if known else dataset

    known = precedent.record.recall(dataset) if precedent else {}
    is_exact = precedent is not None and precedent.is_own
    if is_exact and len(known) == len(dataset.examples):
        return dataset.with_splits(known)
    splits = draw_splits(dataset, known)
    dataset = dataset.with_splits(splits | known if is_exact else splits)
    logger.warning("%s", describe_draw(dataset, len(known)))
    return dataset


def describe_draw(dataset: Dataset, known: int = 0) -> str:
    counts = dataset.counts()
    sizes = ", ".join(f"{counts[s]['examples']:,} {s}" for s in SPLITS if s in counts)
    earlier = f" It follows the earlier split for {known:,} examples." if known else ""
    return (
        f"The data states no split, so jaxcap drew one, with copies of an image together: {sizes}."
        f"{earlier} To state your own, add a column called split."
    )


def images_in_two_splits(dataset: Dataset) -> Iterator[str]:
    """A message for each."""
    first_use: dict[str, tuple[str, Example]] = {}
    reported = set()
    for example in dataset.examples:
        for name in example.images:
            key = dataset.pixel_key_of(name)
            first_name, first = first_use.setdefault(key, (name, example))
            if first.split != example.split and first.id != example.id and key not in reported:
                reported.add(key)
                copy = "" if name == first_name else f", or its copy {name},"
                yield (
                    f"{dataset.folder / first_name}{copy} is in the {first.split} example "
                    f"{first.id} and the {example.split} example {example.id}, which flatters the "
                    "scores. Give them one split."
                )


def with_photos(dataset: Dataset, *, are_replaced: bool) -> Dataset:
    """`dataset` with what tells copies among those photos that are here, which decodes each once.

    Where features replace them, only a draw needs them, so that all features get the same split.
    """
    if dataset.is_divided and are_replaced:
        return dataset
    found = for_each(_as_photo, photo_entries(dataset), "Looking for copies")
    photos = {name: own for name, own in zip(dataset.image_names(), found, strict=True) if own}
    return dataclasses.replace(dataset, photos=photos)


def _as_photo(entry: Entry) -> Photo | None:
    def compute() -> str:
        pixels = load_image(entry.address, _COMPARED_SIDE, _COMPARED_SIDE)
        thumbnail = Image.fromarray(pixels).reduce(_COMPARED_SIDE // _THUMBNAIL_SIDE).tobytes()
        return f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:DIGITS]} {thumbnail.hex()}"

    if not entry.content:
        return None
    try:
        digest, thumbnail = remembered(f"look of {entry.content}", [], compute).split()
    except InputError:
        return None
    return Photo(entry.content, digest, bytes.fromhex(thumbnail))
