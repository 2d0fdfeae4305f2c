"""The results and runs that are stored: which of them serve a job, and whether they are stale.

Work under another name than a job's either serves the job, or the user is told of it.
"""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from jaxcap.base.cache import cache_folder, fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import read_json, read_text, write_json
from jaxcap.config import Config, DataConfig, ModelConfig, flatten
from jaxcap.config.loading import LENGTH_KEYS, with_values
from jaxcap.datasets import Dataset
from jaxcap.features.preparation import read_annotations
from jaxcap.migrations.splits import differs_only_in_split
from jaxcap.migrations.sweep_results import (
    Unlike,
    frozen_settings,
    had_other_words,
    is_of_version_1,
    own_model_fingerprint,
    upgraded,
)
from jaxcap.runs.folder import RunFolder
from jaxcap.scenes.settings import SceneSettings
from jaxcap.sweeps.inputs import Digests, Inputs
from jaxcap.sweeps.method import option_defaults
from jaxcap.sweeps.planning import Job, in_order
from jaxcap.sweeps.results import load_result, result_file, run_format
from jaxcap.text.verbatim import splitter
from jaxcap.training.data import with_lengths

Rows = Mapping[str, Sequence[Job]]


class Archive:
    """The results and the run folders that a sweep can see."""

    def __init__(self, results: Path, inputs: Inputs):
        self._results, self._inputs = results, inputs
        self._stored_settings = functools.cache(self._read_settings)

    def matched(self, rows: Rows) -> dict[str, list[Job]]:
        """The same rows, with the name of stored work wherever that is the work they ask for."""
        return {name: list(map(self._matched, jobs)) for name, jobs in rows.items()}

    def near_misses(self, rows: Rows) -> list[str]:
        """Sentences on stored work that a changed default keeps from the rows, and what to pin."""
        taken = {job.key for job in in_order(rows.values())}
        names: dict[tuple[str, bool], dict[str, None]] = {}
        for job in itertools.chain(*rows.values()):
            if self._holds(job):
                continue
            others = [other for other in self._relatives(job) if other.key not in taken]
            for name, pins in min((list(_pins(job, o)) for o in others), key=len, default=[]):
                names.setdefault((pins, name in rows), {})[name] = None
        return [
            f"Stored results or runs of {', '.join(map(repr, named))} are left out, since they "
            f"have other settings than today's. To use them, set {pins} "
            + ("in the overrides." if is_row else "in a config that the rows name for this stage.")
            for (pins, is_row), named in names.items()
        ]

    def _matched(self, job: Job) -> Job:
        job = job.after([self._matched(need) for need in job.needs])
        if self._holds(job):
            return job
        serving = (other for other in self._stored_variants(job) if self._serves(other, job))
        return next(serving, job)

    def _serves(self, stored: Job, job: Job) -> bool:
        """Version 1 had fixed lengths, which do for open ones if they cut no more than those."""
        result, folder = load_result(stored, self._results), RunFolder(stored.folder)
        if not is_of_version_1(result.run_format if result else run_format(folder)):
            return False
        if not (keys := _differences(job, stored)):
            return True
        if any(key not in LENGTH_KEYS or job.method[key] is not None for key in keys):
            return False
        if not (source := self._inputs.source(job.config)) or had_other_words(source):
            return False
        words = splitter(job.config.data.verbatim)
        lengths = [len(words(c)) for example in source.examples for c in example.captions]
        needed = flatten(with_lengths(job.config, lengths))
        return all(stored.method[key] >= needed[key] for key in keys)

    def _relatives(self, job: Job) -> Iterator[Job]:
        """What is stored of `job` under other defaults, its own or those of its stages."""
        choices = ([need, *self._relatives(need)] for need in job.needs)
        for needs in itertools.product(*choices):
            yield from self._stored_variants(job.after(needs))

    def _stored_variants(self, job: Job) -> Iterator[Job]:
        """Tries the values that any stored work has for the keys whose defaults have moved."""
        model = job.config.model.name
        frozen, keys = frozen_settings(model), _moved_keys(job)
        stored = self._stored_settings(job.folder.parent, job.key.partition("-")[0])
        tried = [frozen, *stored] if stored else []
        for values in dict.fromkeys(
            tuple(one.get(k, frozen.get(k)) for k in keys) for one in tried
        ):
            method = job.method | dict(zip(keys, values, strict=True))
            config = with_values(job.config, {k: method[k] for k in LENGTH_KEYS if k in method})
            variant = dataclasses.replace(job, config=config, method=method).renamed()
            if self._holds(variant):
                yield variant
            elif "code" in method:
                variant = variant.renamed(own_model_fingerprint(method, option_defaults(model)))
                if self._holds(variant) and self._has_same_code(variant):
                    yield variant

    def _has_same_code(self, job: Job) -> bool:
        result, code = load_result(job, self._results), job.method["code"]
        recorded = result and result.method.get("code")
        return (recorded or _as_first_seen("code", code, job, self._results)) == code

    def _holds(self, job: Job) -> bool:
        return result_file(job, self._results).is_file() or RunFolder(job.folder).has_checkpoint

    def _read_settings(self, workdir: Path, model: str) -> list[dict[str, Any]]:
        """Of one model's results and runs. One that is damaged may be no concern of this sweep."""
        found = []
        damage = (InputError, yaml.YAMLError, AttributeError, KeyError, TypeError)
        for file in sorted(self._results.glob(f"{model}-*.json")):
            with contextlib.suppress(*damage):
                found.append(upgraded(read_json(file))["method"])
        for file in sorted(workdir.glob(f"{model}-*/config.yaml")):
            with contextlib.suppress(*damage):
                sections = yaml.safe_load(read_text(file))
                del sections["seed"]
                found.append({f"{s}.{k}": v for s in sections for k, v in sections[s].items()})
        return found


def _moved_keys(job: Job) -> list[str]:
    """The keys for which an earlier release chose another value than this one does."""
    model = job.config.model.name
    plain = Config(model=ModelConfig(model), data=DataConfig(scenes=SceneSettings()))
    today = flatten(plain) | option_defaults(model)
    moved = {key for key, value in frozen_settings(model).items() if today.get(key) != value}
    return [key for key in job.method if key in moved | job.config.implied]


def _differences(job: Job, other: Job) -> list[str]:
    return [key for key in _moved_keys(job) if job.method[key] != other.method[key]]


def _pins(job: Job, stored: Job) -> Iterator[tuple[str, str]]:
    """Each row or stage that differs, with the settings that would make it the stored one."""
    for need, stored_need in zip(job.needs, stored.needs, strict=True):
        yield from _pins(need, stored_need)
    values = {key: stored.method[key] for key in _differences(job, stored)}
    if values:
        yield job.name, " ".join(f"{k}={'null' if v is None else v}" for k, v in values.items())


def check_same_data(jobs: Sequence[Job], results: Path, inputs: Inputs) -> Unlike:
    """Refuses work on data that was since replaced, which a `dataset:` name would hide."""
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
            unlike.in_words.append(job.name)
        annotations = result.annotations if result else folder.read_manifest()["annotations"]
        if annotations and annotations != source.fingerprint():
            is_known = (result and result.data) or _differs_only_in_split(job, source, annotations)
            (unlike.in_split if is_known else unlike.in_captions).append(job.name)
    return unlike


def _differs_only_in_split(job: Job, source: Dataset, annotations: str) -> bool:
    whole = read_annotations(job.config.data) if job.config.data.path else source
    return differs_only_in_split(whole, source, job.trained.folder, annotations)


def note_start(job: Job, inputs: Inputs) -> None:
    """Lets `check_same_data` know the data of a run that is cut short before its result."""
    now = inputs.digests(job.config)
    digests = {now["examples"]: now["contents"]} if now and now["contents"] else {}
    _write_record(str(job.folder), digests)  # Forgets any earlier run in this folder.


def _is_same(then: Digests | None, now: Digests, job: Job, results: Path) -> bool:
    if then and then["contents"] and now["contents"]:
        return then["contents"] == now["contents"]  # Even under other ids.
    if then and then["examples"] != now["examples"]:
        return False
    # By the examples, so that a path which once led to others does not settle these.
    contents = now["contents"]
    return not contents or _as_first_seen(now["examples"], contents, job, results) == contents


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


def _as_first_seen(kind: str, digest: str, job: Job, results: Path) -> str:
    """The first `digest` of this kind that was given for the job's result or run.

    What stored work did not record is taken to be as it was when a sweep first met that work. The
    cache remembers it, so results and runs stay as they are.
    """
    # A result is known by its text, which moves with it.
    marks = [read_text(file)] if (file := result_file(job, results)).is_file() else []
    if RunFolder(job.folder).has_checkpoint:
        marks.append(str(job.folder))
    records = {mark: _read_record(mark) for mark in marks}
    first = next((record[kind] for record in records.values() if kind in record), digest)
    for mark, record in records.items():
        if kind not in record:
            _write_record(mark, record | {kind: first})
    return first


def _read_record(mark: str) -> dict[str, str]:
    try:
        return read_json(_record_file(mark))
    except InputError:
        return {}


def _write_record(mark: str, record: Mapping[str, str]) -> None:
    with contextlib.suppress(OSError):  # A table must come out where the cache is read-only.
        write_json(_record_file(mark), record)


def _record_file(mark: str) -> Path:
    return cache_folder() / "sweeps" / f"{fingerprint(mark)}.json"
