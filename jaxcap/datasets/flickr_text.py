"""The text files that Flickr8k and Flickr30k share: numbered captions, and lists of photos."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from jaxcap.base.files import Decoder, read_text
from jaxcap.datasets.example import Example
from jaxcap.datasets.problems import Problems

# A spreadsheet may have changed the tab or added quotes, which the tokenizer drops from captions.
_CAPTION_LINE = re.compile(r'"?(?P<image>.+?)#\d+"?(?:[\s,;]+(?P<caption>.*))?')


def read_captions(file: Path, problems: Problems, decoder: Decoder) -> dict[str, list[str]]:
    """Each photo's captions, by its file name."""
    captions: dict[str, list[str]] = {}
    for number, line in _lines(file, decoder):
        if parts := _CAPTION_LINE.fullmatch(line):
            caption = problems.checked_captions([parts["caption"] or ""], f"{file}, line {number}")
            captions.setdefault(parts["image"], []).extend(caption)
        else:
            problems.error(
                "unreadable line",
                f"{file}, line {number}: expected NAME.jpg#0, a tab and a caption, "
                f"but found {line[:60]!r}.",
            )
    return captions


def read_listed(
    captions_file: Path,
    lists: Mapping[str, Path],
    image_folder: str,
    problems: Problems,
    decoder: Decoder,
) -> Iterator[Example]:
    """The photos that each split's list names, with or without their `.jpg`."""
    has_captions = problems.has_file(captions_file, "the captions")
    captions = read_captions(captions_file, problems, decoder) if has_captions else {}
    listed = set()
    for split, file in lists.items():
        if not problems.has_file(file, f"the photos of the {split} split"):
            continue
        for number, line in _lines(file, decoder):
            name = line if line in captions or "." in line else f"{line}.jpg"
            if has_captions and name not in captions:
                problems.error(
                    "no captions",
                    f"{file}, line {number}: {name} has no caption in {captions_file.name}. "
                    "Add one, or remove the line.",
                )
            listed.add(name)
            yield Example(name, split, (f"{image_folder}/{name}",), tuple(captions.get(name, ())))
    if unused := [name for name in captions if name not in listed]:
        problems.warn(
            "in no split",
            f"{captions_file}: photos in no split's list are left out: {len(unused):,}, "
            f"beginning with {unused[0]}.",
        )


def _lines(file: Path, decoder: Decoder) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_text(file, decoder).split("\n"), start=1):
        if line.strip():
            yield number, line.strip()
