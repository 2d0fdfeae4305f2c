"""Flickr8k (Hodosh, Young and Hockenmaier, 2013)."""

from pathlib import Path

from jaxcap.base.files import Decoder
from jaxcap.datasets.example import Dataset
from jaxcap.datasets.flickr_text import read_listed
from jaxcap.datasets.paths import first_folder
from jaxcap.datasets.problems import Problems

FORMAT = "flickr8k"
LAYOUT = "Flickr8k's Flickr8k.token.txt, Flickr_8k.*Images.txt and images/"

_CAPTIONS = "Flickr8k.token.txt"
_LISTS = {
    "train": "Flickr_8k.trainImages.txt",
    "val": "Flickr_8k.devImages.txt",
    "test": "Flickr_8k.testImages.txt",
}
# Where the two official archives unpack; "Flicker" is their own spelling.
_TEXT_FOLDERS = ("", "Flickr8k_text/")
IMAGE_FOLDERS = (
    "images",
    "Images",
    "Flicker8k_Dataset",
    "Flickr8k_Dataset/Flicker8k_Dataset",
    "Flickr8k_Dataset",
)
FILES = tuple(f"{texts}{name}" for texts in _TEXT_FOLDERS for name in (_CAPTIONS, *_LISTS.values()))


def recognises(path: Path) -> bool:
    return any((path / name).is_file() for name in FILES)


def read(folder: Path, problems: Problems, decoder: Decoder) -> Dataset:
    texts = next((folder / t for t in _TEXT_FOLDERS if (folder / t / _CAPTIONS).exists()), folder)
    lists = {split: texts / name for split, name in _LISTS.items()}
    images = first_folder(folder, IMAGE_FOLDERS)
    examples = read_listed(texts / _CAPTIONS, lists, images, problems, decoder)
    return Dataset(FORMAT, folder, tuple(examples))
