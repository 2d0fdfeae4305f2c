"""What stored work did not record is taken to be as it was when a sweep first met that work.

The cache remembers it, so results and runs stay as they are.
"""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from jaxcap.base.cache import cache_folder, fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import read_json, read_text, write_json
from jaxcap.runs.folder import RunFolder
from jaxcap.sweeps.planning import Job
from jaxcap.sweeps.results import result_file


def as_first_seen(kind: str, digest: str, job: Job, results: Path) -> str:
    """The first `digest` of this kind that was given for the job's result or run."""
    # A result is known by its text, which moves with it.
    marks = [read_text(file)] if (file := result_file(job, results)).is_file() else []
    if RunFolder(job.folder).has_checkpoint:
        marks.append(str(job.folder))
    records = {mark: _read(mark) for mark in marks}
    first = next((record[kind] for record in records.values() if kind in record), digest)
    for mark, record in records.items():
        if kind not in record:
            _write(mark, record | {kind: first})
    return first


def remember_start(job: Job, digests: Mapping[str, str]) -> None:
    """Forgets any earlier run in the job's folder."""
    _write(str(job.folder), digests)


def _read(mark: str) -> dict[str, str]:
    try:
        return read_json(_record_file(mark))
    except InputError:
        return {}


def _write(mark: str, record: Mapping[str, str]) -> None:
    with contextlib.suppress(OSError):  # A table must come out where the cache is read-only.
        write_json(_record_file(mark), record)


def _record_file(mark: str) -> Path:
    return cache_folder() / "sweeps" / f"{fingerprint(mark)}.json"
