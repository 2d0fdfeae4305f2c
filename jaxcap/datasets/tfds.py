"""A dataset that TensorFlow Datasets has prepared, such as `coco_captions`.

The rest of jaxcap reads images from files, so they are copied out into the cache, once.
"""

import dataclasses
from pathlib import Path

from jaxcap.base.cache import building, cache_folder, fingerprint, is_intact, seal
from jaxcap.base.errors import InputError
from jaxcap.base.files import read_json, write_json
from jaxcap.base.identity import stamp_of
from jaxcap.datasets.example import Dataset, Example
from jaxcap.datasets.paths import visible_files
from jaxcap.datasets.problems import Problems
from jaxcap.datasets.splits import split_called

FORMAT = "tfds"
LAYOUT = "a prepared TFDS dataset"
FILES = ("dataset_info.json", "features.json")

_COPY_VERSION = 1
_INDEX = "examples.json"


def recognises(path: Path) -> bool:
    return bool(_find_versions(path))


def read(path: Path, problems: Problems) -> Dataset:
    source, *others = _find_versions(path)
    if others:
        raise InputError(
            f"{path} holds several TFDS datasets, such as {source} and {others[0]}. "
            "Set data.path to one of them."
        )
    folder = _copied(source)
    records = read_json(folder / _INDEX)
    for name in dict.fromkeys(record["split"] for record in records):
        if not split_called(name):
            problems.notice(
                "unknown split", f"{source}: the split {name!r} is left out, for its unknown name."
            )
    examples = [
        Example(
            record["id"],
            split,
            tuple(record["images"]),
            problems.checked_captions(record["captions"], f"{source}, example {record['id']}"),
        )
        for record in records
        if (split := split_called(record["split"]))
    ]
    # TFDS calls undivided data "train".
    if {example.split for example in examples} == {"train"}:
        examples = [dataclasses.replace(example, split="") for example in examples]
    return Dataset(FORMAT, folder, tuple(examples))


def _find_versions(path: Path) -> list[Path]:
    """TFDS stores a dataset in NAME/VERSION or NAME/CONFIG/VERSION."""
    for pattern in ("features.json", "*.*.*/features.json", "*/*.*.*/features.json"):
        folders = sorted(file.parent for file in path.glob(pattern))
        if prepared := [folder for folder in folders if (folder / "dataset_info.json").is_file()]:
            return prepared
    return []


def _copied(source: Path) -> Path:
    """The cache's copy of the dataset."""
    files = list(map(stamp_of, visible_files(source)))
    folder = cache_folder() / "tfds" / fingerprint([_COPY_VERSION, files])
    with building(folder):
        if not is_intact(folder):
            from jaxcap.datasets.tfds_export import export  # Imports TensorFlow.

            write_json(folder / _INDEX, export(source, folder))
            seal(folder)
    return folder
