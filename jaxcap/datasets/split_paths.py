"""Splits that the images' paths state, as `images/train/1.jpg` and `images/test/2.jpg` do."""

import dataclasses
import functools
import posixpath
from collections.abc import Collection, Sequence

from jaxcap.datasets.example import Example
from jaxcap.datasets.problems import Problems
from jaxcap.datasets.splits import split_labelled, split_within

_REMEDY = "Keep each image in the folder of its split, or state the split of each in a column."


def with_splits_of_paths(
    examples: Sequence[Example], paths: Sequence[Sequence[str]], place: object, problems: Problems
) -> list[Example]:
    """Gives each example the split of its `paths`, which are spelled as the annotations have them.

    Where the paths state no split, or only `train`, the examples come back as they are.
    """
    by_side = [_splits_of(set(side)) for side in zip(*paths, strict=True)]
    stated = [
        sorted({splits[path] for splits, path in zip(by_side, own, strict=True)} - {""})
        for own in paths
    ]
    kinds = set(map(tuple, stated))
    # In inspection data, every pair may hold a reference from `train/` and a part from `test/`.
    if kinds <= {(), ("train",)} or (len(kinds) == 1 and len(stated[0]) > 1):
        return list(examples)
    held_out = next(e.id for e, own in zip(examples, stated, strict=True) if set(own) - {"train"})
    divided = []
    for example, own in zip(examples, stated, strict=True):
        if len(own) == 1:
            divided.append(dataclasses.replace(example, split=own[0]))
        elif own:
            problems.error(
                "example in two splits",
                f"{place}: {example.id} has images in {own[0]} and in {own[1]}. {_REMEDY}",
            )
        else:
            problems.error(
                "no split",
                f"{place}: {example.id} is in no split's folder, though {held_out} is. {_REMEDY}",
            )
    return divided


def _splits_of(paths: Collection[str]) -> dict[str, str]:
    """Each path's split, or ""."""
    folders = {folder: folder.split("/") for folder in set(map(posixpath.dirname, paths))}
    by_folder = _splits_of_folders(folders)
    splits = {path: by_folder[posixpath.dirname(path)] for path in paths}
    return splits if _divide(splits.values()) else _splits_of_file_names(paths) or splits


def _splits_of_folders(folders: dict[str, list[str]]) -> dict[str, str]:
    label = functools.cache(lambda name: split_labelled(name) or "")
    labels = {folder: list(map(label, names)) for folder, names in folders.items()}
    # One level that divides them all wins, since a class of photos may be called `train` too.
    depth = min(map(len, labels.values()))
    for level in (*range(depth), *range(-1, -depth - 1, -1)):
        splits = {folder: own[level] for folder, own in labels.items()}
        if _divide(splits.values()):
            return splits
    # What all paths share says where the data lies, such as `/home/ann/dev/`.
    shared = next(
        (n for n in range(depth) if len({names[n] for names in folders.values()}) > 1), depth
    )
    splits = {folder: next(filter(None, own[shared:]), "") for folder, own in labels.items()}
    if set(splits.values()) - {"", "train"}:
        return splits
    # Within the dataset's own folder, `test/` or `images/test/` is still meant as a split.
    names, own = next(iter(folders.values())), next(iter(labels.values()))
    if shared and names[0] not in ("", "..") and ":" not in names[0]:
        return dict.fromkeys(folders, own[0] or own[shared - 1])
    return splits


def _splits_of_file_names(paths: Collection[str]) -> dict[str, str] | None:
    """As in `train_0001.png`. Every name must state one, unlike a stray `blood_test.jpg`."""
    splits = {}
    for path in paths:
        if not (split := split_within(posixpath.basename(path))):
            return None
        splits[path] = split
    return splits if _divide(splits.values()) else None


def _divide(splits: Collection[str]) -> bool:
    return "" not in splits and len(set(splits)) > 1
