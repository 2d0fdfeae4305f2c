"""The split of a run in format 1, which recorded only a fingerprint of it."""

import dataclasses
import hashlib
import itertools
import posixpath
from collections.abc import Iterator
from pathlib import Path

from jaxcap.base.files import exists, read_json
from jaxcap.datasets import Dataset
from jaxcap.datasets.holdout import clusters_of, hold_out
from jaxcap.datasets.splits import split_within

_SEED = b"jaxcap split 1"


def as_the_run_divided(
    dataset: Dataset, run: Path, annotations: str, *, is_its_data: bool = True
) -> Dataset | None:
    """`dataset` in the split that the run had, or None if that cannot be told.

    Args:
      annotations: The run's fingerprint of its ids, splits and captions.
      is_its_data: Whether the run's config names this data. Any other that states a split keeps
        it, although ids such as `1` may be the run's too.
    """
    for candidate in _candidates(dataset):
        if candidate.fingerprint() == annotations:
            return candidate
    # The captions are now read otherwise, some examples were skipped, or the ids have changed.
    if (is_its_data or not dataset.is_divided) and (held_out := _predicted_splits(run)):
        return _by_held_out(dataset, held_out)
    return None


def likeliest_split(dataset: Dataset, run: Path) -> Dataset | None:
    """The split of a run that never finished, provided that its ids have not changed since."""
    return None if dataset.is_divided or _predicted_splits(run) else _drawn_by_ids(dataset)


def differs_only_in_split(whole: Dataset, usable: Dataset, run: Path, annotations: str) -> bool:
    """Whether the run had the `usable` examples. Its split was drawn from the `whole` data."""
    if not (divided := as_the_run_divided(whole, run, annotations) or likeliest_split(whole, run)):
        return False
    ids = {example.id for example in usable.examples}
    kept = tuple(example for example in divided.examples if example.id in ids)
    return dataclasses.replace(divided, examples=kept).fingerprint() == annotations


def _candidates(dataset: Dataset) -> Iterator[Dataset]:
    yield dataset
    yield _drawn_by_ids(dataset)
    # COCO's own split, which was read in place of M²'s.
    folders = {e.id: split_within(posixpath.dirname(e.images[0])) for e in dataset.examples}
    yield dataset.with_splits({id_: split or "train" for id_, split in folders.items()})


def _drawn_by_ids(dataset: Dataset) -> Dataset:
    clusters = clusters_of(Dataset(dataset.format, dataset.folder, dataset.examples))
    clusters.sort(
        key=lambda own: hashlib.sha256(_SEED + ascii(min(e.id for e in own)).encode()).digest()
    )
    return dataset.with_splits(hold_out(clusters))


def _predicted_splits(run: Path) -> dict[str, str]:
    files = {split: run / "predictions" / f"{split}.json" for split in ("val", "test")}
    return {
        str(result["image_id"]): split
        for split, file in files.items()
        if exists(file)
        for result in read_json(file)
    }


def _by_held_out(dataset: Dataset, held_out: dict[str, str]) -> Dataset | None:
    """Whatever the run did not hold out counts as trained on, so that none of that is scored."""
    # Ids are paths, whose first folders may have been renamed, added or left out since.
    deepest = max(id_.count("/") for id_ in held_out) + 1
    for depth in itertools.chain([0], range(deepest, 0, -1)):
        ids = {_ending(example.id, depth): example.id for example in dataset.examples}
        endings = {_ending(id_, depth): split for id_, split in held_out.items()}
        found = {ids[ending]: split for ending, split in endings.items() if ending in ids}
        if len(ids) == len(dataset.examples) and 2 * len(found) > len(held_out):
            splits = {example.id: found.get(example.id, "train") for example in dataset.examples}
            is_as_stated = all(splits[example.id] == example.split for example in dataset.examples)
            return dataset if is_as_stated else dataset.with_splits(splits)
    return None


def _ending(id_: str, depth: int) -> tuple[str, ...]:
    """The last `depth` parts of each path in an id. At 0, all of them."""
    return tuple("/".join(path.split("/")[-depth:]) for path in id_.split(" | "))
