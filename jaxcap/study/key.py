"""The key: each question's photos and captions, which photo is right, and who wrote what.

A study of M models has M forms, which differ only in whose caption each question shows.
Participants, questions and photos are numbered from 1, as on the page.
"""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import Decoder, write_json
from jaxcap.study.formats import FORMAT_VERSION, is_count, read_study_file


@dataclasses.dataclass(frozen=True)
class Question:
    photos: list[str]  # Ids, in the order shown.
    target: int
    models: list[str]  # By form.
    captions: list[str]  # By form.


@dataclasses.dataclass(frozen=True)
class Key:
    models: list[str]
    questions: list[Question]

    @property
    def study(self) -> str:
        """The id in the page and the answers. It depends only on what participants may see."""
        return fingerprint([(question.photos, question.captions) for question in self.questions])

    def form_of(self, participant: int) -> int:
        """As `page.js` chooses it."""
        return (participant - 1) % len(self.models)

    def save(self, file: Path, **origin: Any) -> None:
        """`origin` records how the study was drawn, and is not read again."""
        header = {"format_version": FORMAT_VERSION, "kind": "key", "study": self.study}
        write_json(file, header | origin | dataclasses.asdict(self))


def read_key(file: Path) -> Key:
    # A key has too few letters to detect an encoding by, but its id confirms the likeliest one.
    with contextlib.suppress(InputError):
        return _read_key(file, Decoder("cp1252"))
    return _read_key(file, None)


def _read_key(file: Path, decoder: Decoder | None) -> Key:
    try:
        stored = read_study_file(file, "key", decoder)
    except InputError as error:
        raise InputError(f"{error} --key takes the key.json written with the page.") from None
    try:
        key = Key(stored["models"], [Question(**question) for question in stored["questions"]])
        if _is_consistent(key) and key.study == stored["study"]:
            return key
    except (KeyError, TypeError):
        pass
    raise InputError(
        f"{file} has been edited or damaged. Restore it, or write the study again into a new "
        "folder: the same models and options give the same key."
    )


def _is_consistent(key: Key) -> bool:
    names = sorted(key.models)
    return (
        isinstance(key.models, list)
        and all(isinstance(name, str) for name in names)
        and len(set(names)) == len(names) > 0
        and len(key.questions) > 0
        and all(
            is_count(question.target, len(question.photos))
            and sorted(question.models) == names
            and len(question.captions) == len(names)
            for question in key.questions
        )
    )
