"""CLEVR-Change (Park, Darrell and Rohrbach, 2019) and CLEVR-DC (Kim et al., 2021).

`jaxcap generate` also writes the layout of CLEVR-DC.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxcap.base.errors import InputError
from jaxcap.base.files import Decoder, read_json
from jaxcap.datasets.by_id import changes_in
from jaxcap.datasets.example import Dataset, Example, Reader
from jaxcap.datasets.problems import Problems, whole
from jaxcap.datasets.splits import known_split

_CLEVR_CHANGE_FILES = (
    "splits.json",
    "change_captions.json",
    "no_change_captions.json",
    "type_mapping.json",
)


class _Kind(NamedTuple):
    id_suffix: str
    captions: str
    image_prefix: str


_KINDS = (
    _Kind("", "change_captions.json", "sc_images/CLEVR_semantic_"),
    _Kind("_n", "no_change_captions.json", "nsc_images/CLEVR_nonsemantic_"),
)
# CLEVR-DC in DIRL's layout has the other names too.
_OWN_NAMES = ("no_change_captions.json", "type_mapping.json", "nsc_images", "nsc_features")


class _Naming(NamedTuple):
    splits: str
    captions: str
    folders: tuple[str, str]
    image: Callable[[str], str]


_ORIGINAL = _Naming("split.json", "captions.json", ("bef", "aft"), "{}.png".format)
_DIRL = _Naming("splits.json", "change_captions.json", ("images", "sc_images"), "{:0>6}.png".format)
_CLEVR_DC_FILES = (_ORIGINAL.splits, _ORIGINAL.captions, _DIRL.splits, _DIRL.captions)


def _is_clevr_change(path: Path) -> bool:
    return not (path / "split.json").is_file() and any((path / n).exists() for n in _OWN_NAMES)


def _read_clevr_change(folder: Path, problems: Problems, decoder: Decoder) -> Dataset:
    """Each scene gives two examples, under DUDA's ids.

    They are the changed pair `000123.png`, and the distractor `000123.png_n`, in which only the
    camera and the light differ.
    """
    scenes = list(_read_split_ids(folder / "splits.json", problems, decoder))
    captions = {
        kind: _read_caption_lists(folder / kind.captions, problems, decoder) for kind in _KINDS
    }
    changes = changes_in(folder / "type_mapping.json", decoder)
    examples = []
    for split, number in scenes:
        name = f"{number:0>6}.png"
        default = f"CLEVR_default_{name}"
        for kind, by_image in captions.items():
            id_ = name + kind.id_suffix
            own: tuple[str, ...] = ()
            if by_image is not None:
                place = f"{folder / kind.captions}, {default}"
                own = problems.checked_captions(by_image.get(default, ()), place)
            images = (f"images/{default}", kind.image_prefix + name)
            metadata = {"change": changes[id_]} if id_ in changes else {}
            examples.append(Example(id_, split, images, own, metadata))
    if untyped := [example.id for example in examples if not example.metadata]:
        problems.notice(
            "no change type",
            f"{folder / 'type_mapping.json'} is missing or incomplete, so there are no scores by "
            f"type of change. Pairs without a type: {len(untyped):,}, beginning with {untyped[0]}.",
        )
    return Dataset("clevr_change", folder, tuple(examples))


def _is_clevr_dc(path: Path) -> bool:
    return _is_original(path) or _is_renamed(path)


def _read_clevr_dc(folder: Path, problems: Problems, decoder: Decoder) -> Dataset:
    """DIRL's scripts rename the files. Both layouts give the same ids, and so one fingerprint."""
    # DIRL's scripts leave the original JSON files beside the new ones.
    has_original_images = (folder / "bef").is_dir()
    is_renamed = _is_renamed(folder) and not (_is_original(folder) and has_original_images)
    naming = _DIRL if is_renamed else _ORIGINAL
    file = folder / naming.captions
    ids = list(_read_split_ids(folder / naming.splits, problems, decoder))
    captions = _read_caption_lists(file, problems, decoder)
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
    return Dataset("clevr_dc", folder, tuple(examples))


def _is_original(folder: Path) -> bool:
    return (folder / _ORIGINAL.splits).is_file() or (
        (folder / "bef").is_dir() and (folder / _ORIGINAL.captions).is_file()
    )


def _is_renamed(folder: Path) -> bool:
    has_splits = (folder / _DIRL.splits).is_file() and (folder / "sc_images").is_dir()
    return has_splits or (folder / _DIRL.captions).is_file()


def _read_split_ids(file: Path, problems: Problems, decoder: Decoder) -> Iterator[tuple[str, str]]:
    """Each id in a file of `{split: [id, ...]}`, after its split."""
    for name, ids in _read_lists(file, (int, str), "each split to a list of ids", decoder).items():
        if split := known_split(name, str(file), problems):
            yield from ((split, str(id_)) for id_ in ids)


def _read_caption_lists(
    file: Path, problems: Problems, decoder: Decoder
) -> dict[str, list[str]] | None:
    """A file of `{id: [caption, ...]}`, or None if it is missing."""
    if not problems.has_file(file, "captions"):
        return None
    return _read_lists(file, (str,), "each id to a list of captions", decoder)


def _read_lists(
    file: Path, item_types: tuple[type, ...], meaning: str, decoder: Decoder
) -> dict[str, list[Any]]:
    lists = read_json(file, decoder)
    if not isinstance(lists, dict):
        raise InputError(f"{file} must map {meaning}.")
    for key, items in lists.items():
        if not isinstance(items, list) or any(type(whole(x)) not in item_types for x in items):
            raise InputError(f"{file}, key {key!r}: the file must map {meaning}.")
    return {key: list(map(whole, items)) for key, items in lists.items()}


CLEVR_CHANGE = Reader(
    "CLEVR-Change's splits.json, change_captions.json and no_change_captions.json",
    _is_clevr_change,
    _read_clevr_change,
    _CLEVR_CHANGE_FILES,
)
CLEVR_DC = Reader(
    "CLEVR-DC's split.json and captions.json, or splits.json and change_captions.json",
    _is_clevr_dc,
    _read_clevr_dc,
    _CLEVR_DC_FILES,
)
