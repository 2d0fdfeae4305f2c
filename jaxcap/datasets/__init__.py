"""One reader for each layout on disk.

A reader is a module with `FORMAT`, `LAYOUT` (for messages), `recognises` and `read`.
"""

from pathlib import Path

from jaxcap.datasets import clevr_dc, flickr8k
from jaxcap.datasets.example import SPLITS, Dataset, Example
from jaxcap.errors import InputError
from jaxcap.files import PathLike

__all__ = ["SPLITS", "Dataset", "Example", "read_dataset"]

_READERS = (clevr_dc, flickr8k)


def read_dataset(path: PathLike) -> Dataset:
    """Reads the annotations in a folder of any known layout. Opens no image."""
    folder = Path(path).expanduser()
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}. Set data.path to the dataset's folder.")
    for reader in _READERS:
        if reader.recognises(folder):
            dataset = Dataset(reader.FORMAT, folder, tuple(reader.read(folder)))
            _check_splits(dataset)
            return dataset
    layouts = "; or ".join(reader.LAYOUT for reader in _READERS)
    raise InputError(f"{folder} is in no known layout. data.path must hold {layouts}.")


def _check_splits(dataset: Dataset) -> None:
    if not dataset.examples:
        raise InputError(f"{dataset.folder} lists no examples in any split.")
    split_of: dict[str, str] = {}
    for example in dataset.examples:
        if first := split_of.get(example.id):
            where = "twice" if first == example.split else f"and in {example.split}"
            raise InputError(
                f"{dataset.folder}: {example.id} is listed in the {first} split {where}. "
                "List it once."
            )
        split_of[example.id] = example.split
