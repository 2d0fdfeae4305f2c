"""From a config to its prepared dataset, doing only the work that is not in the cache."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from jaxcap.cache import building, cache_folder, fingerprint
from jaxcap.config import Config, DataConfig
from jaxcap.data import prepared
from jaxcap.data.shards import stamps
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


def open_inputs(config: Config, revision: str | None = None) -> tuple[Dataset, Backbone]:
    """The dataset and the backbone, the quicker one first so that a mistake shows early."""
    if config.data.path is None and config.data.scenes is not None:
        backbone = Backbone(config.features, revision)
        return read_source(config.data), backbone
    return read_source(config.data), Backbone(config.features, revision)


def prepare(dataset: Dataset, backbone: Backbone) -> prepared.PreparedDataset:
    images = [dataset.folder / name for name in dataset.image_names()]
    _check_present(images)
    examples = [vars(example) for example in dataset.examples]
    key = fingerprint([prepared.FORMAT_VERSION, examples, backbone.recipe])
    # The unfinished folder's name ignores the images' stamps, so that it outlives a mended image.
    unfinished = cache_folder() / "prepared" / f"{key}-unfinished"
    folder = unfinished.with_name(fingerprint([key, stamps(images)]))
    with building(unfinished):
        if not folder.exists():
            logger.info("Preparing %s in %s", dataset.folder, folder)
            prepared.write_prepared(unfinished, dataset, backbone)
            unfinished.rename(folder)
    return prepared.PreparedDataset(folder)


def _check_present(images: Sequence[Path]) -> None:
    if missing := [image for image in images if not image.exists()]:
        others = f", as are {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError(
            f"The image {missing[0]} is missing{others}. "
            "Complete the download, or remove those examples from the splits."
        )
