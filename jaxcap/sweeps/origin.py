"""Which code and which device produce a result."""

import collections
import subprocess
from pathlib import Path
from typing import TypedDict

import jax

from jaxcap import __version__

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


def _git(checkout: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", "-C", str(checkout), *arguments]
    try:
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
