"""LEVIR-CC (Liu et al., 2022), from its JSON file or from Change-Agent's token lists."""

from collections.abc import Iterator
from pathlib import Path

from jaxcap.base.errors import InputError
from jaxcap.base.files import Decoder, read_json
from jaxcap.datasets.example import Dataset, Example
from jaxcap.datasets.json_shapes import texts
from jaxcap.datasets.karpathy import read_entries
from jaxcap.datasets.paths import visible_files
from jaxcap.datasets.problems import Problems
from jaxcap.datasets.splits import known_split, split_called

FORMAT = "levir_cc"
LAYOUT = "LEVIR-CC's LevirCCcaptions.json, or tokens/"
_CAPTIONS = "LevirCCcaptions.json"
FILES = (_CAPTIONS,)

_MARKERS = ("<START>", "<END>", "<NULL>")


def recognises(path: Path) -> bool:
    return (path / _CAPTIONS).is_file() or any(
        split_called(_split_name(file)) for file in _token_files(path)
    )


def read(folder: Path, problems: Problems, decoder: Decoder) -> Dataset:
    if (folder / _CAPTIONS).is_file():
        entries = read_entries(folder / _CAPTIONS, problems, decoder)
        examples = [_example(e.file_name, e.split, e.captions) for e in entries]
    else:
        examples = list(_read_tokens(folder, problems, decoder))
    return Dataset(FORMAT, folder, tuple(examples))


def _example(name: str, split: str, captions: tuple[str, ...]) -> Example:
    # A pair's name says where it lies, even if the user has moved it to another split.
    folder = split_called(_split_name(Path(name))) or split
    return Example(name, split, tuple(f"images/{folder}/{time}/{name}" for time in "AB"), captions)


def _token_files(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder / "tokens") if file.suffix == ".txt"]


def _split_name(file: Path) -> str:
    return file.stem.partition("_")[0]


def _read_tokens(folder: Path, problems: Problems, decoder: Decoder) -> Iterator[Example]:
    for file in _token_files(folder):
        if not (split := known_split(_split_name(file), str(file), problems)):
            continue
        sentences = read_json(file, decoder)
        if not isinstance(sentences, list) or not all(isinstance(s, list) for s in sentences):
            raise InputError(f"{file} must hold a list of words for each caption.")
        captions = [
            " ".join(word for word in texts(words, str(file)) if word not in _MARKERS)
            for words in sentences
        ]
        yield _example(f"{file.stem}.png", split, problems.checked_captions(captions, str(file)))
