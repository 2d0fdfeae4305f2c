"""One reader for each layout on disk.

A reader is a module with `FORMAT`, `LAYOUT` (for messages), `recognises` and `read`.
"""

from pathlib import Path

from jaxcap.config import Columns
from jaxcap.datasets import clevr_dc, flickr8k, table
from jaxcap.datasets.example import SPLITS, Dataset, Example
from jaxcap.datasets.problems import Problems
from jaxcap.errors import InputError
from jaxcap.files import PathLike

__all__ = ["SPLITS", "Dataset", "Example", "read_dataset"]

_READERS = (clevr_dc, flickr8k)
_USUAL_COLUMNS = Columns()


def read_dataset(path: PathLike, columns: Columns = _USUAL_COLUMNS) -> Dataset:
    """Reads the annotations in a folder of any known layout. Opens no image."""
    folder = Path(path).expanduser()
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Set data.path to the dataset's folder.")
    for reader in _READERS:
        if reader.recognises(folder):
            dataset = Dataset(reader.FORMAT, folder, tuple(reader.read(folder)))
            _check_splits(dataset)
            return dataset
    if folder.is_file() or table.find_tables(folder):
        dataset = table.read(folder, columns, problems := Problems())
        for problem in problems:
            if problem.is_fatal:
                raise InputError(problem.message)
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
