"""A `dataset:` name stands for the data, so stored work is checked against what it now names."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from jaxcap.base.errors import InputError
from jaxcap.datasets import Dataset
from jaxcap.features.preparation import read_annotations
from jaxcap.migrations.splits import as_the_run_divided
from jaxcap.migrations.sweep_results import had_other_words, is_of_version_1
from jaxcap.runs.folder import RunFolder
from jaxcap.sweeps.first_sight import as_first_seen, remember_start
from jaxcap.sweeps.inputs import Digests, Inputs
from jaxcap.sweeps.origin import run_format
from jaxcap.sweeps.planning import Job
from jaxcap.sweeps.results import load_result, result_file


class Unlike:
    """The stored work that an earlier release did on other examples than the data gives today."""

    def __init__(self) -> None:
        self.in_split: list[Job] = []
        self.in_words: list[Job] = []
        self.in_captions: list[Job] = []  # Or else the data has changed, which looks the same.

    def notes(self) -> list[str]:
        notes = []
        if self.in_split:
            notes.append(
                f"The runs of {_names(self.in_split)} have a split that an earlier release drew, "
                "which is not today's and may hold out copies of training images."
            )
        if self.in_words:
            notes.append(
                f"The runs of {_names(self.in_words)} are of an earlier release, which took text "
                "without spaces for one word. Train them anew for scores that mean something."
            )
        if self.in_captions:
            notes.append(
                f"The runs of {_names(self.in_captions)} are on other examples or captions than "
                "the data gives today. It has changed, or an earlier release read it otherwise."
            )
        return notes

    def excludes(self, job: Job) -> bool:
        """Whether it would take today's split and words, and not those of a run it starts from."""
        if not ((self.in_split or self.in_words) and job.is_fresh):
            return False
        return not job.config.train.init_from or any(map(self.excludes, job.needs))

    def refusal(self, consequence: str) -> InputError:
        return InputError(
            f"{' '.join(self.notes())} {consequence} Show them with --no-train, or train all rows "
            "anew with other --results and another --workdir."
        )


def check_same_data(jobs: Sequence[Job], results: Path, inputs: Inputs) -> Unlike:
    """Refuses work on data that was since replaced."""
    unlike = Unlike()
    for job in jobs:
        result, folder = load_result(job, results), RunFolder(job.folder)
        if not (result or folder.has_checkpoint):
            continue
        if not ((source := inputs.source(job.config)) and (now := inputs.digests(job.config))):
            continue
        if not _is_same(result.data if result else None, now, job, results):
            raise _refusal(job, results)
        if not is_of_version_1(result.run_format if result else run_format(folder)):
            continue
        if had_other_words(source):
            unlike.in_words.append(job)
        annotations = result.annotations if result else folder.read_manifest()["annotations"]
        if annotations and annotations != source.fingerprint():
            is_known = (result and result.data) or _differs_only_in_split(job, source, annotations)
            (unlike.in_split if is_known else unlike.in_captions).append(job)
    return unlike


def note_start(job: Job, inputs: Inputs) -> None:
    """Lets `check_same_data` know the data of a run that is cut short before its result."""
    now = inputs.digests(job.config)
    remember_start(job, {now["examples"]: now["contents"]} if now and now["contents"] else {})


def _is_same(then: Digests | None, now: Digests, job: Job, results: Path) -> bool:
    if then and then["contents"] and now["contents"]:
        return then["contents"] == now["contents"]  # Even under other ids.
    if then and then["examples"] != now["examples"]:
        return False
    # By the examples, so that a path which once led to others does not settle these.
    contents = now["contents"]
    return not contents or as_first_seen(now["examples"], contents, job, results) == contents


def _differs_only_in_split(job: Job, source: Dataset, annotations: str) -> bool:
    """The earlier split was drawn before any broken example was left out."""
    whole = read_annotations(job.config.data) if job.config.data.path else source
    if not (divided := as_the_run_divided(whole, job.trained.folder, annotations)):
        return False
    usable = {example.id for example in source.examples}
    kept = tuple(example for example in divided.examples if example.id in usable)
    return dataclasses.replace(divided, examples=kept).fingerprint() == annotations


def _refusal(job: Job, results: Path) -> InputError:
    file, data, features = result_file(job, results), job.config.data, job.config.features.path
    work = f"{file} is a result" if file.is_file() else f"{job.folder} is a run"
    other = f"images than those in {data.path or data.prepared}"
    if features:
        other = f"features than those in {data.path or data.prepared} and {features}"
    return InputError(
        f"{work} on other examples, captions or {other}. Give this data another `dataset:` name, "
        "or other --results and another --workdir."
    )


def _names(jobs: Sequence[Job]) -> str:
    return ", ".join(map(repr, dict.fromkeys(job.name for job in jobs)))
