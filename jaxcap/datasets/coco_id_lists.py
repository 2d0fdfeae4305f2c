"""Karpathy's split of COCO 2014 as M² and VSE++ keep it: lists of annotation ids."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxcap.base.errors import InputError
from jaxcap.base.files import open_binary
from jaxcap.datasets.json_shapes import field
from jaxcap.datasets.problems import Problems

# The lists whose ids are those of each annotation file, with their splits.
_LISTS = {
    "captions_train2014.json": {"coco_train_ids.npy": "train"},
    "captions_val2014.json": {
        "coco_restval_ids.npy": "train",
        "coco_dev_ids.npy": "val",
        "coco_test_ids.npy": "test",
    },
}


def listed_splits(
    file: Path, annotations: Sequence[Any], images: Collection[str], problems: Problems
) -> dict[str, str] | None:
    """The split of each image that the lists beside `file` name. None if there are no lists."""
    all_lists = [file.with_name(name) for lists in _LISTS.values() for name in lists]
    if file.name not in _LISTS or not any(listed.exists() for listed in all_lists):
        return None
    image_of = {}
    for number, record in enumerate(annotations, start=1):
        place = f"{file}, annotation {number}"
        id_, image = (str(field(record, key, (int, str), place)) for key in ("id", "image_id"))
        image_of[id_] = image
    splits: dict[str, str] = {}
    for listed, split in _lists_of(file, problems):
        for image in dict.fromkeys(image_of[id_] for id_ in _ids(listed) if id_ in image_of):
            if splits.setdefault(image, split) != split:
                problems.error(
                    "example in two splits",
                    f"{listed} has a caption of image {image}, which is in the {splits[image]} "
                    "split too. List it once.",
                )
    if unlisted := [image for image in images if image not in splits]:
        problems.notice(
            "in no split",
            f"{file}: images with no caption in a coco_*_ids.npy are left out: "
            f"{len(unlisted):,}, beginning with {unlisted[0]}.",
        )
    return splits


def _lists_of(file: Path, problems: Problems) -> Iterator[tuple[Path, str]]:
    for name, split in _LISTS[file.name].items():
        listed = file.with_name(name)
        if "restval" in name and not listed.exists():  # Some papers train without it.
            continue
        if problems.has_file(listed, f"the annotation ids of the {split} split"):
            yield listed, split


def _ids(file: Path) -> list[str]:
    try:
        with open_binary(file) as stream:
            ids = np.load(stream, allow_pickle=False)
    except Exception:  # NumPy fails with many types.
        ids = None
    if not isinstance(ids, np.ndarray) or (ids.size and ids.dtype.kind not in "iu"):
        raise InputError(f"{file} is not an array of whole numbers. Download it again.")
    return list(map(str, ids.ravel().tolist()))
