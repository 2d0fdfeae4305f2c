"""What a run folder says of its run. Reading it needs no model, JAX or dataset."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import yaml

from jaxcap.base.errors import InputError
from jaxcap.base.files import (
    PathLike,
    absolute,
    as_path,
    check_format_version,
    exists,
    read_json,
    read_text,
)
from jaxcap.metrics import scoring
from jaxcap.report import gallery
from jaxcap.report.events import Curve, read_curves
from jaxcap.report.gallery import Gallery
from jaxcap.report.paths import short_names
from jaxcap.runs.folder import RunFolder

GENERATED = "generated scenes, not CLEVR-DC"

_SPLITS = ("test", "val", "train")


class _HasPath(Protocol):
    path: Path


RunLike = PathLike | _HasPath


@dataclasses.dataclass
class Record:
    """One run. What it has not written, or not yet, is empty."""

    folder: RunFolder
    name: str
    number: int  # Its place among the runs shown together, which sets its colour.
    annotations: str  # The same for runs on the same examples.

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        """By dotted key. `load_config` would import the model, and with it JAX."""
        file = self.folder.config_file
        try:
            stored = yaml.safe_load(read_text(file))
        except yaml.YAMLError:
            stored = None
        if not isinstance(stored, dict):
            raise InputError(f"{file} is not the YAML that training wrote. Copy it again.")
        return dict(_flattened(stored, ""))

    @functools.cached_property
    def curves(self) -> dict[str, Curve]:
        return read_curves(self.folder.logs)

    @functools.cached_property
    def scores(self) -> dict[str, dict[str, Any]]:
        """The contents of `scores/<split>.json`, the test split first."""
        found = {}
        for split in _SPLITS:
            if (file := self.folder.path / "scores" / f"{split}.json").is_file():
                found[split] = read_json(file)
                check_format_version(found[split], scoring.FORMAT_VERSION, file)
        return found

    @functools.cached_property
    def gallery(self) -> Gallery | None:
        return Gallery.load(self.folder.path / gallery.FOLDER)

    @property
    def is_generated(self) -> bool:
        if self.gallery:
            return self.gallery.is_generated
        path = self.config.get("data.path")
        with contextlib.suppress(OSError):  # The dataset may be out of this machine's reach.
            return path is None or exists(as_path(path) / "generator.json")
        return False

    def predictions(self, split: str) -> dict[str, str]:
        file = self.folder.path / "predictions" / f"{split}.json"
        stored = read_json(file) if file.is_file() else []
        return {str(result["image_id"]): result["caption"] for result in stored}


def open_records(runs: Sequence[RunLike]) -> list[Record]:
    if not runs:
        raise InputError("Name at least one run folder.")
    given = [RunFolder(getattr(run, "path", run)) for run in runs]  # type: ignore[arg-type]
    folders = {absolute(folder.path): folder for folder in given}
    return [
        Record(folder, name, number, folder.read_manifest().get("annotations", name))
        for number, (folder, name) in enumerate(
            zip(folders.values(), short_names(list(map(str, folders))), strict=True)
        )
    ]


def _flattened(section: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in section.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
