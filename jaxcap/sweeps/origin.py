"""Which code and which device produce a result."""

import collections
import subprocess
from pathlib import Path
from typing import TypedDict

import jax

from jaxcap import __version__
from jaxcap.base.files import read_json, write_json
from jaxcap.migrations.sweep_results import upgraded_note
from jaxcap.runs.folder import FORMAT_VERSION, RunFolder

_CHECKOUT = Path(__file__).parents[2]


class Origin(TypedDict):
    commit: str
    dirty: bool
    device: str


def current_origin(checkout: Path = _CHECKOUT) -> Origin:
    """Git's HEAD, or outside a checkout the package's version."""
    kinds = collections.Counter(device.device_kind for device in jax.devices())
    device = ", ".join(kind if count == 1 else f"{count} × {kind}" for kind, count in kinds.items())
    # Without this test, git would find any repository that holds the virtual environment.
    if (checkout / ".git").exists() and (commit := _git(checkout, "rev-parse", "HEAD")):
        changes = _git(checkout, "status", "--porcelain", "--", "jaxcap", "configs")
        return Origin(commit=commit, dirty=changes != "", device=device)
    return Origin(commit=f"jaxcap {__version__}", dirty=False, device=device)


def since_start(run: RunFolder, origin: Origin) -> Origin:
    """Notes how a run began. If other code resumes it, it is no longer the work of one commit."""
    note = _note_file(run)
    if not (run.has_checkpoint and note.is_file()):
        write_json(note, {**origin, "run_format": run_format(run)})
    first = read_json(note)
    first["dirty"] |= first["commit"] != origin["commit"] or origin["dirty"]
    write_json(note, first)
    return Origin(commit=first["commit"], dirty=first["dirty"], device=first["device"])


def run_format(run: RunFolder) -> int:
    """The format in which a run began, which its own files forget on resuming."""
    if not (run.has_checkpoint and run.holds_run):
        return FORMAT_VERSION
    if (note := _note_file(run)).is_file():
        return upgraded_note(read_json(note))["run_format"]
    return read_json(run.manifest_file)["format_version"]


def _note_file(run: RunFolder) -> Path:
    return run.path.with_suffix(".json")


def _git(checkout: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", "-C", str(checkout), *arguments]
    try:
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
