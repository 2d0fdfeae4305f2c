"""The key: each question's photos and captions, which photo is right, and who wrote what.

A study of M models has M forms, which differ only in whose caption each question shows.
Participants, questions and photos are numbered from 1, as on the page.
"""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import (
    Decoder,
    check_format_version,
    exists,
    file_stamp,
    read_json,
    write_json,
)

FORMAT_VERSION = 1

_KINDS = {"key": "a study's key", "answers": "an answer file"}
_MAX_MEBIBYTES = {"key": 64, "answers": 1}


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


def draw_study(
    captions: Mapping[str, Mapping[str, str]],
    groups: Mapping[str, Sequence[str]],
    count: int,
    seed: int,
) -> Key:
    """At most `count` questions, from each model's captions by id and each id's similar ids.

    They are a Latin square: every model describes the same targets in the same groups. No groups
    share a photo, since a second caption for a group, or a photo's return, would give an answer
    away.
    """
    rng, models = np.random.default_rng(seed), list(captions)
    described = [id_ for id_ in groups if all(id_ in own for own in captions.values())]
    targets = _separate_targets({id_: groups[id_] for id_ in described}, count, rng)
    if not targets:
        raise InputError(
            "No photo has both a group and a caption from every model. "
            "Evaluate all the models on the same dataset."
        )
    # Each form gets the models equally often, in an order without a pattern.
    shifts = rng.permutation(len(targets)) % len(models)
    questions = []
    for target, shift in zip(targets, shifts, strict=True):
        photos = [target, *groups[target]]
        rng.shuffle(photos)
        authors = models[shift:] + models[:shift]
        shown = [captions[model][target] for model in authors]
        questions.append(Question(photos, photos.index(target) + 1, authors, shown))
    return Key(models, questions)


def _separate_targets(
    groups: Mapping[str, Sequence[str]], count: int, rng: np.random.Generator
) -> list[str]:
    """Random targets whose groups do not overlap."""
    candidates = sorted(id_ for id_, others in groups.items() if others)
    rng.shuffle(candidates)
    targets: list[str] = []
    used: set[str] = set()
    for target in candidates:
        if len(targets) < count and used.isdisjoint(group := [target, *groups[target]]):
            targets.append(target)
            used.update(group)
    return targets


def read_study_file(
    file: Path, kind: Literal["key", "answers"], decoder: Decoder | None = None
) -> dict[str, Any]:
    """The key or an answer file. Each has a version, a kind and the study's id."""
    limit = _MAX_MEBIBYTES[kind]
    if exists(file) and file_stamp(file)[0] > limit * 2**20:
        raise InputError(f"{file} is too large to be {_KINDS[kind]}: over {limit} MiB.")
    stored = read_json(file, decoder)
    found = stored.get("kind") if isinstance(stored, dict) else None
    if found != kind:
        other = next((f"{name}, " for key, name in _KINDS.items() if key == found), "")
        raise InputError(f"{file} is {other}not {_KINDS[kind]}.")
    check_format_version(stored, FORMAT_VERSION, file)
    return stored


def is_count(value: Any, most: float = float("inf")) -> bool:
    """Whether a stored value is a whole number from 1 to `most`."""
    return type(value) is int and 1 <= value <= most
