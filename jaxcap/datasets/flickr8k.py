"""Flickr8k (Hodosh, Young and Hockenmaier, 2013)."""

import collections
import re
from collections.abc import Iterator
from pathlib import Path

from jaxcap.datasets.example import Example
from jaxcap.errors import InputError
from jaxcap.files import read_text

FORMAT = "flickr8k"
LAYOUT = "Flickr8k's Flickr8k.token.txt, Flickr_8k.*Images.txt and images/"

_CAPTIONS = "Flickr8k.token.txt"
_SPLIT_LISTS = {
    "train": "Flickr_8k.trainImages.txt",
    "val": "Flickr_8k.devImages.txt",
    "test": "Flickr_8k.testImages.txt",
}
# Where the two official archives unpack; "Flicker" is their own spelling.
_TEXT_FOLDERS = (".", "Flickr8k_text")
_IMAGE_FOLDERS = (
    "images",
    "Images",
    "Flicker8k_Dataset",
    "Flickr8k_Dataset/Flicker8k_Dataset",
    "Flickr8k_Dataset",
)
# A spreadsheet may have changed the tab or added quotes, which the tokenizer drops from captions.
_CAPTION_LINE = re.compile(r'"?(?P<image>.+?)#\d+"?(?:[\s,;]+(?P<caption>.*))?')


def recognises(folder: Path) -> bool:
    names = (_CAPTIONS, *_SPLIT_LISTS.values())
    return any((folder / texts / name).is_file() for texts in _TEXT_FOLDERS for name in names)


def read(folder: Path) -> Iterator[Example]:
    texts = next((folder / t for t in _TEXT_FOLDERS if (folder / t / _CAPTIONS).exists()), folder)
    images = next((name for name in _IMAGE_FOLDERS if (folder / name).is_dir()), "images")
    captions = _read_captions(texts / _CAPTIONS)
    for split, list_name in _SPLIT_LISTS.items():
        for number, name in _lines(texts / list_name):
            if name not in captions:
                raise InputError(
                    f"{texts / list_name}, line {number}: {name} has no caption in {_CAPTIONS}. "
                    "Add one, or remove the line."
                )
            yield Example(name, split, (f"{images}/{name}",), tuple(captions[name]))


def _read_captions(file: Path) -> dict[str, list[str]]:
    captions = collections.defaultdict(list)
    for number, line in _lines(file):
        if not (parts := _CAPTION_LINE.fullmatch(line)):
            raise InputError(
                f"{file}, line {number}: expected NAME.jpg#0, a tab and a caption, "
                f"but found {line[:60]!r}."
            )
        captions[parts["image"]].append(parts["caption"] or "")
    return captions


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_text(file).split("\n"), start=1):
        if line.strip():
            yield number, line.strip()
