"""Flickr30k (Young, Lai, Hodosh and Hockenmaier, 2014)."""

from pathlib import Path

from jaxcap.base.files import Decoder
from jaxcap.datasets.example import SPLITS, Dataset, Example
from jaxcap.datasets.flickr_text import read_captions, read_listed
from jaxcap.datasets.paths import first_folder
from jaxcap.datasets.problems import Problems

FORMAT = "flickr30k"
LAYOUT = "Flickr30k's results_20130124.token"
FILES = ("results_20130124.token", "flickr30k/results_20130124.token")
IMAGE_FOLDERS = (
    "flickr30k-images",
    "flickr30k_images/flickr30k_images",
    "flickr30k_images",
    "images",
    "Images",
)


def recognises(path: Path) -> bool:
    return any((path / name).is_file() for name in FILES)


def read(folder: Path, problems: Problems, decoder: Decoder) -> Dataset:
    file = next(folder / name for name in FILES if (folder / name).is_file())
    images = first_folder(folder, IMAGE_FOLDERS)
    # The download has no splits. These lists come with Flickr30k Entities.
    for texts in (file.parent, folder):
        lists = {split: texts / f"{split}.txt" for split in SPLITS}
        if any(listed.exists() for listed in lists.values()):
            return Dataset(
                FORMAT, folder, tuple(read_listed(file, lists, images, problems, decoder))
            )
    problems.notice(
        "no published split",
        f"{folder} has no train.txt, val.txt and test.txt, so its scores will not compare with "
        "those of papers. Add those lists or Karpathy's dataset_flickr30k.json.",
    )
    examples = [
        Example(name, "", (f"{images}/{name}",), tuple(captions))
        for name, captions in read_captions(file, problems, decoder).items()
    ]
    return Dataset(FORMAT, folder, tuple(examples))
