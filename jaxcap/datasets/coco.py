"""COCO's own caption annotations (Chen et al., 2015), and other files in their format."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from jaxcap.datasets.example import SPLITS, Dataset, Example
from jaxcap.datasets.json_shapes import field, mentions
from jaxcap.datasets.paths import FileFinder, clean_path, visible_files
from jaxcap.datasets.problems import Problems
from jaxcap.datasets.splits import split_within
from jaxcap.errors import InputError
from jaxcap.files import read_json

FORMAT = "coco"
LAYOUT = "COCO's annotations/captions_*.json"
FILES = ()

_OFFICIAL = re.compile(r"captions_(?P<images>(?:train|val)(?P<year>\d{4}))\.json")


def recognises(path: Path) -> bool:
    return bool(_find_files(path))


def read(path: Path, problems: Problems) -> Dataset:
    files = _choose(path, _find_files(path), problems)
    folder = next(iter(files.values())).parent
    folder = folder.parent if folder.name == "annotations" else folder
    examples = [
        example
        for split, file in files.items()
        for example in _read_file(file, split, folder, problems)
    ]
    return Dataset(FORMAT, folder, tuple(examples))


def _find_files(path: Path) -> list[Path]:
    if path.is_dir():
        files = [*visible_files(path / "annotations"), *visible_files(path)]
    elif (official := _OFFICIAL.fullmatch(path.name)) and "train" in path.name:
        files = [path, path.with_name(f"captions_val{official['year']}.json")]
    else:
        files = [path]
    return list(filter(_holds_captions, files))


def _holds_captions(file: Path) -> bool:
    # A results file is a list of the same records, without the images.
    return (bool(_OFFICIAL.fullmatch(file.name)) and file.is_file()) or (
        mentions(file, "image_id", "caption")
        and (mentions(file, "images") or mentions(file, "annotations"))
    )


def _choose(path: Path, files: list[Path], problems: Problems) -> dict[str, Path]:
    """The file of each split. One whose name states none has the split ""."""
    official = [file for file in files if _OFFICIAL.fullmatch(file.name)]
    by_split: dict[str, Path] = {}
    for file in official or [file for file in files if split_within(file.stem)] or files:
        if (other := by_split.setdefault(split_within(file.stem) or "", file)) != file:
            raise InputError(
                f"{path} holds both {other.name} and {file.name}. "
                f"Name the one to read, as in data.path={file}."
            )
    for file in files:
        if file not in by_split.values():
            read_files = " and ".join(chosen.name for chosen in by_split.values())
            problems.notice(
                "file left out",
                f"{file} is left out in favour of {read_files}. To read it, name it in data.path.",
            )
    return {split: by_split[split] for split in ("", *SPLITS) if split in by_split}


def _read_file(file: Path, split: str, folder: Path, problems: Problems) -> Iterator[Example]:
    content = read_json(file)
    captions: dict[str, list[str]] = {}
    for number, record in enumerate(field(content, "annotations", (list,), str(file)), start=1):
        place = f"{file}, annotation {number}"
        id_ = str(field(record, "image_id", (int, str), place))
        captions.setdefault(id_, []).append(field(record, "caption", (str,), place))

    # Files of references often repeat an image, or give only its id.
    names: dict[str, str] = {}
    for number, image in enumerate(field(content, "images", (list,), str(file)), start=1):
        place = f"{file}, image {number}"
        id_ = str(field(image, "id", (int, str), place))
        name = f"{id_:0>12}.jpg" if id_.isdecimal() else id_
        name = clean_path(
            field(image, "file_name", (str,), place) if "file_name" in image else name
        )
        if names.setdefault(id_, name) != name:
            problems.error(
                "repeated id", f"{place}: the id {id_} is that of {names[id_]} too. Change one."
            )
    for id_ in captions:
        if id_ not in names:
            problems.error(
                "captions without an image",
                f'{file}: the id {id_} has captions, but is not in "images". '
                "Add it, or remove its captions.",
            )

    finder = FileFinder(folder)
    images = _image_folder(file, split, list(names.values()), finder)
    for id_, name in names.items():
        path = posixpath.join(images, name)
        own = problems.checked_captions(captions.get(id_, ()), f"{file}, image id {id_}")
        yield Example(id_, split, (finder.find(path) or path,), own)


def _image_folder(file: Path, split: str, names: list[str], finder: FileFinder) -> str:
    """The first likely folder that holds any of the images."""
    official = _OFFICIAL.fullmatch(file.name)
    own = [official["images"]] if official else []
    own += [split] if split else []
    folders = [*own, *(f"images/{name}" for name in own), "images", ""]
    for folder in folders:
        is_there = not folder or finder.find(folder)
        if is_there and any(finder.find(posixpath.join(folder, name)) for name in names):
            return folder
    return folders[0] if official else "images"
