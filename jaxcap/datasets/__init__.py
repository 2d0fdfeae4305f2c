"""One `Reader` for each benchmark's layout on disk, and one for a user's own tables."""

import contextlib
import gc
import logging
from collections.abc import Iterator
from pathlib import Path

from jaxcap.base.errors import InputError
from jaxcap.base.files import Decoder, PathLike, absolute, as_path, exists
from jaxcap.datasets import clevr, coco, flickr, karpathy, spot_the_diff, tabular, tfds
from jaxcap.datasets.example import SPLITS, Dataset, Example, Reader
from jaxcap.datasets.paths import visible_files
from jaxcap.datasets.problems import Problems, is_storable
from jaxcap.datasets.tabular import USUAL_COLUMNS, Columns

__all__ = ["SPLITS", "Dataset", "Example", "read_dataset", "survey_dataset"]

logger = logging.getLogger(__name__)

# The first that recognises a path reads it: Karpathy's splits win over COCO's and Flickr30k's own.
_READERS = (
    clevr.CLEVR_CHANGE,
    clevr.CLEVR_DC,
    flickr.FLICKR8K,
    karpathy.LEVIR_CC,
    spot_the_diff.SPOT_THE_DIFF,
    karpathy.KARPATHY,
    flickr.FLICKR30K,
    coco.COCO,
    tfds.TFDS,
)


def read_dataset(
    path: PathLike, columns: Columns = USUAL_COLUMNS, encoding: str | None = None
) -> Dataset:
    """Reads a folder of any known layout, an annotation file or a table. Opens no image.

    In data that states no split, every example has the split "". `encoding` is that of the text
    files which are not Unicode.
    """
    dataset, problems = survey_dataset(path, columns, encoding)
    _refuse_errors(problems)
    for problem in problems:
        if problem.level == "notice":
            logger.warning("%s", problem.message)
    return dataset


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Annotations are millions of objects without cycles, which it would search again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def survey_dataset(
    path: PathLike, columns: Columns = USUAL_COLUMNS, encoding: str | None = None
) -> tuple[Dataset, Problems]:
    """As `read_dataset`, but returns all that can be read, beside what is wrong with it."""
    path, problems, decoder = as_path(path), Problems(), Decoder(encoding)
    if not exists(path):
        raise InputError(f"{path} does not exist. Set data.path to the dataset's folder or table.")
    if found := _find_reader(path):
        reader, source = found
        dataset = reader.read(source, problems, decoder)
    elif path.is_file() or tabular.find_tables(path):
        dataset = tabular.read(path, columns, problems, decoder)
    else:
        raise _unknown_layout(path)
    for notice in decoder.notices():
        problems.notice("guessed encoding", notice)
    if not dataset.examples:
        _refuse_errors(problems)
        raise InputError(f"{path} lists no examples in any split.")
    _check_ids(dataset, problems)
    return dataset, problems


def _find_reader(path: Path) -> tuple[Reader, Path] | None:
    """The benchmark's reader, and the folder or file to give it."""
    for reader in _READERS:
        whole = absolute(path, follow_links=False)
        names = [name for name in reader.files if path.is_file() and whole.match(name)]
        # The longest name leads to the outermost folder, which also holds the images.
        depths = sorted({name.count("/") for name in names}, reverse=True)
        for source in (*(whole.parents[depth] for depth in depths), path):
            if reader.recognises(source):
                return reader, source
    return None


def _unknown_layout(folder: Path) -> InputError:
    # Archives often unpack into one more folder.
    for inner in [entry for entry in visible_files(folder) if entry.is_dir()][:20]:
        if _find_reader(inner):
            return InputError(f"{folder} is in no known layout. Did you mean {inner}?")
    layouts = "; ".join([tabular.LAYOUT, *(reader.layout for reader in _READERS)])
    return InputError(f"{folder} is in no known layout. data.path must hold one of: {layouts}.")


def _check_ids(dataset: Dataset, problems: Problems) -> None:
    split_of: dict[str, str] = {}
    for example in dataset.examples:
        if not all(map(is_storable, (example.id, *example.images))):
            problems.error(
                "broken text",
                f"{dataset.folder}: {example.images[0]!a} holds a broken character. Rename it.",
            )
        if (first := split_of.get(example.id)) is not None:
            is_repeat = first == example.split
            problems.error(
                "repeated id" if is_repeat else "example in two splits",
                f"{dataset.folder}: {example.id} is listed in the {first or 'only'} split "
                f"{'twice' if is_repeat else f'and in {example.split}'}. List it once.",
            )
        split_of.setdefault(example.id, example.split)


def _refuse_errors(problems: Problems) -> None:
    if errors := [problem.message for problem in problems if problem.level == "error"]:
        others = f" `jaxcap check` lists {len(errors) - 1:,} more." if len(errors) > 1 else ""
        raise InputError(errors[0] + others)
