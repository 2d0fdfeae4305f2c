"""From a config to its prepared dataset, doing only the work that is not in the cache."""

import dataclasses
import logging
from pathlib import Path

from jaxcap.cache import building, cache_folder, fingerprint
from jaxcap.config import DataConfig
from jaxcap.data import prepared
from jaxcap.datasets import Dataset, read_dataset
from jaxcap.errors import InputError
from jaxcap.features.backbone import Backbone
from jaxcap.scenes.settings import GENERATOR_VERSION

logger = logging.getLogger(__name__)


def source_folder(data: DataConfig) -> Path:
    """Where the images and annotations are, or will be once they are generated."""
    if data.path is not None:
        return Path(data.path).expanduser()
    if data.scenes is None:
        raise InputError("This config needs a dataset. Add data.path=FOLDER to the command.")
    key = fingerprint([GENERATOR_VERSION, dataclasses.asdict(data.scenes)])
    return cache_folder() / "scenes" / key


def read_source(data: DataConfig) -> Dataset:
    """The dataset that `data` names, generated first if need be."""
    folder = source_folder(data)
    if data.path is None and data.scenes is not None:
        from jaxcap.scenes.generation import generate_dataset

        with building(folder):
            generate_dataset(data.scenes, folder)
    return read_dataset(folder)


def prepare(dataset: Dataset, backbone: Backbone) -> prepared.PreparedDataset:
    inputs = [prepared.annotations_fingerprint(dataset), _image_stamps(dataset), backbone.recipe]
    folder = cache_folder() / "prepared" / fingerprint([prepared.FORMAT_VERSION, *inputs])
    with building(folder):
        if not (folder / prepared.MANIFEST).exists():
            logger.info("Preparing %s in %s", dataset.folder, folder)
            prepared.write_prepared(folder, dataset, backbone)
    return prepared.PreparedDataset(folder)


def _image_stamps(dataset: Dataset) -> list[tuple[int, int]]:
    """Each image's size and time of change. Finds the missing ones before any long work."""
    stamps, missing = [], []
    for name in prepared.image_names(dataset):
        try:
            status = (dataset.folder / name).stat()
            stamps.append((status.st_size, status.st_mtime_ns))
        except (FileNotFoundError, NotADirectoryError):
            missing.append(dataset.folder / name)
    if missing:
        others = f", as are {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError(
            f"The image {missing[0]} is missing{others}. "
            "Complete the download, or remove those examples from the splits."
        )
    return stamps
