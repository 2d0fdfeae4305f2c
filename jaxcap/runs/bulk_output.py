"""The file that `jaxcap caption --out` names: CSV, or COCO's results format."""

import collections
import itertools
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from jaxcap.datasets.table import find_tables
from jaxcap.errors import InputError
from jaxcap.features.precomputed.matching import coco_number
from jaxcap.files import as_path, exists, in_bucket, is_same_file, write_text
from jaxcap.runs.bulk_input import BulkInput
from jaxcap.runs.captions import Caption
from jaxcap.tables import header_key, write_csv


def check_output(out: Path, input_path: Path, training_data: str | None) -> None:
    """Refuses now what could otherwise fail only once all the work was done."""
    if out.suffix.lower() not in (".csv", ".json") or (exists(out) and out.is_dir()):
        raise InputError(f"--out must name a .csv or a .json file, and {out} is neither.")
    if is_same_file(out, input_path):
        raise InputError(
            f"{out} is the input, which jaxcap never overwrites. Choose another --out."
        )
    if training_data and out.exists() and _is_annotation(out, training_data):
        raise InputError(
            f"{out} may hold the annotations that the run was trained on, which jaxcap never "
            f"overwrites. Choose an --out outside {training_data}."
        )
    if in_bucket(out):
        return  # Only writing can tell. If it fails, the captions are still in the cache.
    folder = next(folder for folder in out.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{folder} is not a folder that you can write to. Choose another --out.")


class BulkOutput:
    def __init__(self, out: Path, bulk: BulkInput):
        self._out, self._bulk = out, bulk
        self._ids = _image_ids(bulk) if out.suffix.lower() == ".json" else None

    def write(self, captions: Sequence[Caption]) -> None:
        """Takes one caption for each row."""
        if self._ids is None:
            self._write_table(captions)
            return
        # The test server refuses an id that is repeated, and reads the file as ASCII.
        by_id = {id_: c.caption for id_, c in zip(self._ids, captions, strict=True) if not c.error}
        results = [{"image_id": id_, "caption": caption} for id_, caption in by_id.items()]
        write_text(self._out, json.dumps(results, indent=1) + "\n")

    def _write_table(self, captions: Sequence[Caption]) -> None:
        headers = [*self._bulk.headers, _unused("caption", "predicted_caption", self._bulk.headers)]
        if any(caption.error for caption in captions):
            headers.append(_unused("error", "caption_error", headers))
        rows = (
            (*row.cells, caption.caption, caption.error or "")[: len(headers)]
            for row, caption in zip(self._bulk.rows, captions, strict=True)
        )
        write_csv(self._out, headers, rows)


def _is_annotation(file: Path, training_data: str) -> bool:
    if in_bucket(file) != in_bucket(training_data):
        return False  # Without asking a bucket that this machine may have no access to.
    if not (data := as_path(training_data)).is_dir():
        return is_same_file(file, data)
    try:
        tables = list(find_tables(data))
    except InputError:  # Any of several tables may have been the one.
        tables = list(data.glob("*.csv"))
    return any(is_same_file(file, own) for own in (*tables, *data.glob("*.json")))


def _unused(first: str, second: str, headers: Sequence[str]) -> str:
    taken = set(map(header_key, headers))
    names = itertools.chain([first, second], (f"{second}_{n}" for n in itertools.count(2)))
    return next(name for name in names if header_key(name) not in taken)


def _image_ids(bulk: BulkInput) -> list[int | str]:
    """Each row's `image_id` cell, or else its name's COCO number, or else its name."""
    keys = list(map(header_key, bulk.headers))
    column = keys.index("imageid") if "imageid" in keys else None
    stated = ["" if column is None else row.cells[column].strip() for row in bulk.rows]
    names = [id_ or row.name for id_, row in zip(stated, bulk.rows, strict=True)]

    numbers = {name: _number(name) for name in names}
    uses = collections.Counter(numbers.values())
    ids = [name if (n := numbers[name]) is None or uses[n] > 1 else n for name in names]

    images_of: dict[int | str, tuple[str, ...]] = {}
    for id_, row in zip(ids, bulk.rows, strict=True):
        is_present = not any(image.is_missing for image in row.images)
        if is_present and (other := images_of.setdefault(id_, row.addresses)) != row.addresses:
            raise InputError(
                f"{bulk.path}: {' | '.join(other)} and {' | '.join(row.addresses)} have the same "
                f"image_id, {id_}. Give each its own, or write a .csv file."
            )
    return ids


def _number(name: str) -> int | None:
    # A pair from a table has two names, and no number.
    return None if " | " in name else coco_number(re.sub(r".*#|\.np[yz]$", "", name))
