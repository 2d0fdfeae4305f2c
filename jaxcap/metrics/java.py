"""Running the Java programs that pycocoevalcap ships.

Its own wrappers have no time limit, and wait for ever when Java dies or the locale is not English.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from jaxcap.base.errors import InputError

_NEUTRAL_LOCALE = ["-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]


class JavaError(InputError):
    """A metric's Java program gave no scores. The other metrics can do without it."""

    def __init__(self, metric: str, problem: str):
        super().__init__(
            f"{problem}\nMend that, or name the metrics that you want without {metric}."
        )
        self.problem = problem


def program_folder(name: str) -> Path:
    """The folder of pycocoevalcap's `meteor` or `spice`."""
    spec = importlib.util.find_spec(f"pycocoevalcap.{name}")
    if spec is None or not spec.submodule_search_locations:
        raise JavaError(name, f"pycocoevalcap lacks its {name} folder. Reinstall it with pip.")
    return Path(next(iter(spec.submodule_search_locations)))


def java_version() -> int | None:
    """The major version of the Java on the PATH, or None if there is none that runs."""
    try:
        banner = _run(["-version"], "", seconds=30).stderr
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = re.search(r'version "(?:1\.)?(\d+)', banner)  # Java 8 calls itself 1.8.
    return int(version[1]) if version else None


def run_java(metric: str, arguments: Sequence[str], *, text: str = "", seconds: float) -> str:
    """What Java prints when given `text`. However this call ends, Java has ended too."""
    try:
        result = _run([*_NEUTRAL_LOCALE, *arguments], text, seconds)
    except subprocess.TimeoutExpired:
        raise JavaError(
            metric,
            f"Java did not finish {metric} in {seconds:.0f} s, and was stopped. "
            "The machine may be short of memory, or a caption very long.",
        ) from None
    except OSError as error:
        raise JavaError(metric, f"Java did not start for {metric}: {error}.") from None
    if result.returncode:
        lines = (result.stderr + result.stdout).splitlines()
        complaint = " ".join([line for line in lines if not line.startswith("\t")][:3])
        raise JavaError(
            metric, f"Java failed on {metric} with status {result.returncode}: {complaint[:400]}"
        )
    return result.stdout


def _run(arguments: Sequence[str], text: str, seconds: float) -> subprocess.CompletedProcess[str]:
    environment = dict(os.environ)
    if sys.platform == "linux" and sys.getfilesystemencoding() == "utf-8":
        environment["LC_ALL"] = "C.UTF-8"  # Java decodes paths by the locale, which may be ASCII.
    return subprocess.run(
        [shutil.which("java") or "java", *arguments],
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=seconds,
        env=environment,
    )
