"""CLEVR-DC (Kim et al., 2021), whose layout `jaxcap generate` also writes.

DIRL's scripts rename its files. Both layouts give the same ids, and so the same fingerprint.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxcap.base.files import Decoder
from jaxcap.datasets.by_id import changes_in
from jaxcap.datasets.example import Dataset, Example
from jaxcap.datasets.json_shapes import read_caption_lists, read_split_ids
from jaxcap.datasets.problems import Problems


class _Naming(NamedTuple):
    splits: str
    captions: str
    folders: tuple[str, str]
    image: Callable[[str], str]


_ORIGINAL = _Naming("split.json", "captions.json", ("bef", "aft"), "{}.png".format)
_DIRL = _Naming("splits.json", "change_captions.json", ("images", "sc_images"), "{:0>6}.png".format)

FORMAT = "clevr_dc"
LAYOUT = "CLEVR-DC's split.json and captions.json, or splits.json and change_captions.json"
FILES = (_ORIGINAL.splits, _ORIGINAL.captions, _DIRL.splits, _DIRL.captions)


def recognises(path: Path) -> bool:
    return _is_original(path) or _is_renamed(path)


def read(folder: Path, problems: Problems, decoder: Decoder) -> Dataset:
    # DIRL's scripts leave the original JSON files beside the new ones.
    has_original_images = (folder / "bef").is_dir()
    is_renamed = _is_renamed(folder) and not (_is_original(folder) and has_original_images)
    naming = _DIRL if is_renamed else _ORIGINAL
    file = folder / naming.captions
    ids = list(read_split_ids(folder / naming.splits, problems, decoder))
    captions = read_caption_lists(file, problems, decoder)
    changes = changes_in(folder / "scenes.json", decoder)
    examples = []
    for split, id_ in ids:
        name = naming.image(id_)
        key = name if is_renamed and name in (captions or ()) else id_
        own: tuple[str, ...] = ()
        if captions is not None and key in captions:
            own = problems.checked_captions(captions[key], f"{file}, pair {key}")
        elif captions is not None:
            problems.error(
                "no captions",
                f"{file} has no entry for pair {id_}. "
                f"Add one, or remove the id from {naming.splits}.",
            )
        images = tuple(f"{images}/{name}" for images in naming.folders)
        metadata = {"change": changes[id_]} if id_ in changes else {}
        examples.append(Example(id_, split, images, own, metadata))
    return Dataset(FORMAT, folder, tuple(examples))


def _is_original(folder: Path) -> bool:
    return (folder / _ORIGINAL.splits).is_file() or (
        (folder / "bef").is_dir() and (folder / _ORIGINAL.captions).is_file()
    )


def _is_renamed(folder: Path) -> bool:
    has_splits = (folder / _DIRL.splits).is_file() and (folder / "sc_images").is_dir()
    return has_splits or (folder / _DIRL.captions).is_file()
