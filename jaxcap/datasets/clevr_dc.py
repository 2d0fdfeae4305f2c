"""CLEVR-DC (Kim et al., 2021), whose layout `jaxcap generate` also writes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxcap.datasets.example import SPLITS, Example
from jaxcap.errors import InputError, suggest
from jaxcap.files import read_json
from jaxcap.scenes.words import CHANGE_TYPES

FORMAT = "clevr_dc"
LAYOUT = "CLEVR-DC's split.json, captions.json, bef/ and aft/"

_SCENES_FORMAT_VERSION = 1


def recognises(folder: Path) -> bool:
    return (folder / "split.json").is_file() or (folder / "bef").is_dir()


def read(folder: Path) -> Iterator[Example]:
    splits = _read_lists(folder / "split.json", (int, str), "each split to a list of ids")
    captions = _read_lists(folder / "captions.json", (str,), "each id to a list of captions")
    changes = _read_changes(folder / "scenes.json")
    for split, ids in splits.items():
        if split not in SPLITS:
            raise InputError(
                f"{folder / 'split.json'}: unknown split {split!r}. {suggest(split, SPLITS)}"
            )
        for id_ in map(str, ids):
            if id_ not in captions:
                raise InputError(
                    f"{folder / 'captions.json'} has no entry for pair {id_}. "
                    "Add one, or remove the id from split.json."
                )
            images = (f"bef/{id_}.png", f"aft/{id_}.png")
            metadata = {"change": changes[id_]} if id_ in changes else {}
            yield Example(id_, split, images, tuple(captions[id_]), metadata)


def _read_lists(file: Path, item_types: tuple[type, ...], meaning: str) -> dict[str, list[Any]]:
    lists = read_json(file)
    if not isinstance(lists, dict):
        raise InputError(f"{file} must map {meaning}.")
    for key, items in lists.items():
        if not isinstance(items, list) or any(type(item) not in item_types for item in items):
            raise InputError(f"{file}, key {key!r}: the file must map {meaning}.")
    return lists


def _read_changes(file: Path) -> dict[str, dict[str, Any]]:
    """What changed in each pair. Only generated datasets say so."""
    if not file.exists():
        return {}
    scenes = read_json(file)
    pairs = scenes.get("pairs") if isinstance(scenes, dict) else None
    if (
        not isinstance(pairs, dict)
        or scenes.get("format_version") != _SCENES_FORMAT_VERSION
        or not all(isinstance(pair, dict) and "type" in pair for pair in pairs.values())
    ):
        raise InputError(
            f"{file} is not a scene file that this version of jaxcap reads. "
            "Upgrade jaxcap, or move the file away to train without change types."
        )
    for id_, pair in pairs.items():
        if (kind := str(pair["type"])) not in CHANGE_TYPES:
            raise InputError(
                f"{file}: pair {id_} has the unknown type {kind!r}. {suggest(kind, CHANGE_TYPES)}"
            )
    return pairs
