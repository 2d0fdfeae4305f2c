"""Karpathy and Fei-Fei's (2015) splits of COCO, Flickr8k and Flickr30k, and files like theirs."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxcap.base.errors import InputError
from jaxcap.base.files import Decoder, read_json
from jaxcap.datasets import flickr8k, flickr30k
from jaxcap.datasets.example import Dataset, Example
from jaxcap.datasets.json_shapes import field, mentions, texts
from jaxcap.datasets.paths import clean_path, first_folder, visible_files
from jaxcap.datasets.problems import Problems
from jaxcap.datasets.splits import known_split

FORMAT = "karpathy"
LAYOUT = "Karpathy's dataset_coco.json, dataset_flickr8k.json or dataset_flickr30k.json"
FILES = ()

_TEXT_FOLDERS = ("annotations", "caption_datasets")


class Entry(NamedTuple):
    id: str
    split: str
    subfolder: str
    file_name: str
    captions: tuple[str, ...]


def recognises(path: Path) -> bool:
    return bool(_find_files(path))


def read(path: Path, problems: Problems, decoder: Decoder) -> Dataset:
    file, *others = _find_files(path)
    if others:
        raise InputError(
            f"{path} holds both {file.name} and {others[0].name}. "
            f"Name the one to read, as in data.path={file}."
        )
    entries = list(read_entries(file, problems, decoder))
    subfolders = {entry.subfolder for entry in entries}
    folder = file.parent
    if folder.name in _TEXT_FOLDERS and not any(s and (folder / s).is_dir() for s in subfolders):
        folder = folder.parent
    flickr = flickr8k if "8k" in file.name else flickr30k
    located = {
        subfolder: first_folder(
            folder,
            (subfolder, f"images/{subfolder}") if subfolder else ("images", *flickr.IMAGE_FOLDERS),
        )
        for subfolder in subfolders
    }
    if "" in located and not (folder / located[""]).is_dir():
        first = next(entry.file_name for entry in entries if not entry.subfolder)
        located[""] = "" if first in {file.name for file in visible_files(folder)} else located[""]
    examples = (
        Example(e.id, e.split, (posixpath.join(located[e.subfolder], e.file_name),), e.captions)
        for e in entries
    )
    return Dataset(FORMAT, folder, tuple(examples))


def read_entries(file: Path, problems: Problems, decoder: Decoder) -> Iterator[Entry]:
    """The file's images. `restval` counts as training data, as is the custom."""
    for number, image in enumerate(
        field(read_json(file, decoder), "images", (list,), str(file)), start=1
    ):
        place = f"{file}, image {number}"
        name = clean_path(field(image, "filename", (str,), place))
        place = f"{place} ({name})"
        if split := known_split(field(image, "split", (str,), place), place, problems):
            captions = [_caption(s, place) for s in field(image, "sentences", (list,), place)]
            id_ = name if image.get("cocoid") is None else field(image, "cocoid", (int, str), place)
            subfolder = field(image, "filepath", (str,), place) if image.get("filepath") else ""
            checked = problems.checked_captions(captions, place)
            yield Entry(str(id_), split, clean_path(subfolder), name, checked)


def _caption(sentence: Any, place: str) -> str:
    if isinstance(sentence, dict) and sentence.get("raw") is None and "tokens" in sentence:
        return " ".join(texts(field(sentence, "tokens", (list,), place), place))
    return field(sentence, "raw", (str,), place)


def _find_files(path: Path) -> list[Path]:
    files = [path]
    if path.is_dir():
        files = [file for name in (".", *_TEXT_FOLDERS) for file in visible_files(path / name)]
    return [file for file in files if mentions(file, "filename", "sentences")]
