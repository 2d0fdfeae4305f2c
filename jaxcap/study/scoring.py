"""From participants' answer files to each model's accuracy and z-tests (GdisCap, §5, Table 3)."""

import collections
import dataclasses
import itertools
import logging
import math
import reprlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from jaxcap.base.errors import InputError
from jaxcap.base.files import exists, is_same_file
from jaxcap.images.listing import files_under
from jaxcap.study.key import FORMAT_VERSION, Key, is_count, read_study_file

logger = logging.getLogger(__name__)

_NEVER_ANSWERS = ("thumbs.db", "desktop.ini", "study.html")


@dataclasses.dataclass(frozen=True)
class Answers:
    file: Path
    participant: int
    sitting: str  # Random, from the moment that the participant started.
    revision: int  # Rises with every choice.
    chosen: dict[int, int]  # The photo's number by the question's.


def score_study(key: Key, participants: Sequence[Answers]) -> dict[str, Any]:
    """The results as JSON. Accuracies are times 100, and None for a model that nobody met."""
    models = {
        name: _accuracy([_hits(key, name, answers) for answers in participants])
        for name in key.models
    }
    counts = {name: (own["hits"], own["answers"]) for name, own in models.items() if own["answers"]}
    comparisons = []
    for first, second in itertools.combinations(counts, 2):
        z, p = z_test(*counts[first], *counts[second])
        comparisons.append({"first": first, "second": second, "z": z, "p": p})
    return {
        "format_version": FORMAT_VERSION,
        "study": key.study,
        "participants": len(participants),
        "questions": len(key.questions),
        "chance": fmean(100 / len(question.photos) for question in key.questions),
        "models": models,
        "comparisons": comparisons,
    }


def z_test(hits_a: int, count_a: int, hits_b: int, count_b: int) -> tuple[float, float]:
    """The two-sample z-test on proportions: z, and its two-sided p.

        z = (h_a / n_a − h_b / n_b) / √(q (1 − q) (1 / n_a + 1 / n_b))

    where q = (h_a + h_b) / (n_a + n_b) is the pooled proportion.
    """
    pooled = (hits_a + hits_b) / (count_a + count_b)
    error = math.sqrt(pooled * (1 - pooled) * (1 / count_a + 1 / count_b))
    z = (hits_a / count_a - hits_b / count_b) / error if error else 0.0  # All hits, or none.
    return z, math.erfc(abs(z) / math.sqrt(2))


def _hits(key: Key, model: str, answers: Answers) -> list[bool]:
    """Whether the participant found the target, for each of the model's captions answered."""
    form = key.form_of(answers.participant)
    return [
        answers.chosen[number] == question.target
        for number, question in enumerate(key.questions, start=1)
        if number in answers.chosen and question.models[form] == model
    ]


def _accuracy(hits: Sequence[Sequence[bool]]) -> dict[str, Any]:
    """The paper averages the participants' accuracies, so each person weighs the same."""
    accuracies = [100 * fmean(own) for own in hits if own]
    return {
        "accuracy": fmean(accuracies) if accuracies else None,
        "hits": sum(map(sum, hits)),
        "answers": sum(map(len, hits)),
        "participants": len(accuracies),
    }


def answer_files(given: Sequence[Path], key_file: Path) -> Iterator[Path]:
    """The files given and those in the folders given, without the study's own."""
    for path in given:
        for file in files_under(path) if exists(path) and path.is_dir() else [path]:
            if file.name.lower() not in _NEVER_ANSWERS and not is_same_file(file, key_file):
                yield file


def collect_answers(files: Sequence[Path], key: Key) -> list[Answers]:
    """The last that each sitting saved. Logs what it leaves out, and what is incomplete."""
    latest: dict[str, Answers] = {}
    everything = [_read_answers(file, key) for file in files]
    for answers in sorted(everything, key=lambda own: -own.revision):
        kept = latest.setdefault(answers.sitting, answers)
        if kept is answers:
            continue
        is_copy = (kept.participant, kept.chosen) == (answers.participant, answers.chosen)
        if not is_copy and kept.revision == answers.revision:
            raise InputError(
                f"{kept.file} and {answers.file} are from one sitting but disagree, and neither "
                "is the later. Leave one out."
            )
        relation = "a copy" if is_copy else "an earlier save"
        logger.warning("Leaving out %s: it is %s of %s.", answers.file, relation, kept.file)

    for answers in latest.values():
        if (count := len(answers.chosen)) < len(key.questions):
            logger.warning(
                "%s answers %d of %d questions.", answers.file, count, len(key.questions)
            )
    counted = [answers for answers in latest.values() if answers.chosen]
    if not counted:
        raise InputError("Found no answers. Name the files that participants saved, or a folder.")
    _warn_of_shared_numbers(counted)
    return counted


def _warn_of_shared_numbers(counted: Sequence[Answers]) -> None:
    files = collections.defaultdict(list)
    for answers in counted:
        files[answers.participant].append(str(answers.file))
    for participant, own in files.items():
        if len(own) > 1:
            logger.warning(
                "%s are separate sittings of participant %d, and count as different people. "
                "If they are not, keep only the first sitting.",
                " and ".join(own),
                participant,
            )


def _read_answers(file: Path, key: Key) -> Answers:
    try:
        return _read(file, key)
    except InputError as error:
        raise InputError(f"{error} Leave it out, or ask the participant to save again.") from None


def _read(file: Path, key: Key) -> Answers:
    stored = read_study_file(file, "answers")
    if (study := stored.get("study")) != key.study:
        raise InputError(
            f"{file} answers another study: {reprlib.repr(study)}, and the key is for "
            f"{key.study!r}."
        )
    is_intact = {
        "participant": is_count(stored.get("participant")),
        "sitting": isinstance(stored.get("sitting"), str),
        "revision": is_count(stored.get("revision")),
        "answers": isinstance(stored.get("answers"), dict),
    }
    if damaged := [name for name in is_intact if not is_intact[name]]:
        raise InputError(f'{file}: "{damaged[0]}" is missing, or not as the page wrote it.')

    sizes = {str(n): len(question.photos) for n, question in enumerate(key.questions, start=1)}
    for number, photo in stored["answers"].items():
        if number not in sizes:
            raise InputError(f"{file}: the study has no question {reprlib.repr(number)}.")
        if not is_count(photo, sizes[number]):
            raise InputError(
                f"{file}: the answer to question {number} is {reprlib.repr(photo)}, "
                f"not a number from 1 to {sizes[number]}."
            )
    chosen = {int(number): photo for number, photo in stored["answers"].items()}
    return Answers(file, stored["participant"], stored["sitting"], stored["revision"], chosen)
