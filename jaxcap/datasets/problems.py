"""What is wrong with a dataset. Readers record it and go on, so that `check` can list it all."""

import dataclasses
import re
import reprlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from jaxcap.base.errors import InputError

MAX_CAPTION_CHARACTERS = 10_000

_SURROGATE = re.compile("[\ud800-\udfff]")

_KINDS = {str: "text", int: "a whole number", list: "a list"}


@dataclasses.dataclass(frozen=True)
class Problem:
    kind: str  # A few words, by which a long list is grouped.
    message: str  # The place, the fault and the remedy.
    # Training stops at an error, and logs a notice. Only `check` lists warnings.
    level: Literal["error", "notice", "warning"]


class Problems:
    def __init__(self) -> None:
        self._found: list[Problem] = []

    def __iter__(self) -> Iterator[Problem]:
        return iter(self._found)

    def error(self, kind: str, message: str) -> None:
        """Records a problem that training refuses."""
        self._found.append(Problem(kind, message, "error"))

    def notice(self, kind: str, message: str) -> None:
        """Records a choice that a reader made for the user."""
        self._found.append(Problem(kind, message, "notice"))

    def warn(self, kind: str, message: str) -> None:
        """Records a problem that training works around."""
        self._found.append(Problem(kind, message, "warning"))

    def has_file(self, file: Path, holding: str) -> bool:
        """Whether a file that the layout needs is there. Its absence is an error."""
        if not (is_there := file.exists()):
            self.error(
                "missing file", f"{file} does not exist. It holds {holding}: complete the download."
            )
        return is_there

    def checked_captions(self, captions: Sequence[str], place: str) -> tuple[str, ...]:
        """The captions at `place`, unchanged, once their faults are recorded."""
        if not captions:
            self.warn("no captions", f"{place} has no captions. Training and scoring skip it.")
        for caption in captions:
            if len(caption) > MAX_CAPTION_CHARACTERS:
                self.error(
                    "caption too long",
                    f"{place}: a caption has {len(caption):,} characters, and the limit is "
                    f"{MAX_CAPTION_CHARACTERS:,}. Shorten it.",
                )
            elif not caption.strip():
                self.warn("blank caption", f"{place}: a caption is blank. Training skips it.")
            elif not is_storable(caption):
                self.error(
                    "broken text",
                    f"{place}: the caption {caption[:60]!a} holds a broken character. Retype it.",
                )
        return tuple(captions)


def is_storable(text: str) -> bool:
    """JSON's escapes can spell a NUL or half a character, which files and records cannot hold."""
    return "\0" not in text and (text.isascii() or not _SURROGATE.search(text))


def field(record: Any, key: str, types: tuple[type, ...], place: str) -> Any:
    """`record[key]`, which must be there and of one of `types`."""
    value = whole(record.get(key)) if isinstance(record, dict) else None
    if type(value) in types:
        return value
    found = "missing" if value is None else reprlib.repr(value)
    kinds = " or ".join(_KINDS[kind] for kind in types)
    raise InputError(f'{place}: "{key}" is {found}. It must be {kinds}.')


def texts(values: list[Any], place: str) -> list[str]:
    if wrong := [value for value in values if not isinstance(value, str)]:
        raise InputError(f"{place}: {reprlib.repr(wrong[0])} must be text, in quotation marks.")
    return values


def whole(value: Any) -> Any:
    """Data frames turn 42 into 42.0."""
    return int(value) if type(value) is float and value.is_integer() else value
