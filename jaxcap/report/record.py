"""What a run folder says of its run. Reading it needs no model, JAX or dataset."""

import collections
import contextlib
import dataclasses
import functools
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import yaml
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event

from jaxcap.base.errors import InputError
from jaxcap.base.files import (
    PathLike,
    absolute,
    as_path,
    check_format_version,
    exists,
    read_bytes,
    read_json,
    read_text,
)
from jaxcap.metrics import scoring
from jaxcap.report import gallery
from jaxcap.report.gallery import Gallery
from jaxcap.runs.folder import RunFolder

GENERATED = "generated scenes, not CLEVR-DC"

_SPLITS = ("test", "val", "train")

Curve = dict[int, float]  # Values by step, which rises.

_HEADER = struct.Struct("<QI")  # A record's length, and the checksum of that.
_FOOTER_BYTES = 4

# A page that is passed on must not give away where its files lie.
# From a URL's scheme, a drive, a root, a home or a parent folder up to the last name. A folder's
# name may hold spaces, so only the ` | ` between a pair's images ends a path early.
_FOLDERS = re.compile(
    r"""
    (?:^|(?<=[\s"'=,;:(\[]))
    (?:[a-z][a-z0-9+.-]*:|~[\w.-]*|\.\.)?
    [/\\](?:(?:(?!\ \|\ ).)*[/\\])?(?=[^/\\])
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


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


def read_curves(folder: Path) -> dict[str, Curve]:
    """Each tag's curve in TensorBoard's files, read without TensorFlow.

    A resumed run's points replace those from the step where it took over.
    """
    files = [events for file in folder.glob("events.*") if (events := list(_events(file)))]
    curves: dict[str, Curve] = collections.defaultdict(dict)
    for events in sorted(files, key=lambda events: events[0].wall_time):
        for event in events:
            for value in event.summary.value:
                if not (numbers := value.tensor.float_val):
                    continue
                curve = curves[value.tag]
                while curve and next(reversed(curve)) >= event.step:
                    curve.popitem()
                curve[event.step] = numbers[0]
    return dict(curves)


def _events(file: Path) -> Iterator[Event]:
    """The records up to the first broken one, which is where a killed trainer stopped writing."""
    data, start = read_bytes(file), 0
    while start + _HEADER.size <= len(data):
        length, _ = _HEADER.unpack_from(data, start)
        start += _HEADER.size
        if start + length > len(data):
            return
        try:
            yield Event.FromString(data[start : start + length])
        except DecodeError:
            return
        start += length + _FOOTER_BYTES


def without_folders(text: str) -> str:
    """`text` with each absolute path cut to its last name. Others, such as a Hub id, stay."""
    return _FOLDERS.sub("", re.sub(r"(?<=[^/\\])[/\\]+$", "", text))


def short_names(paths: Sequence[str]) -> list[str]:
    """As few of these absolute paths' last parts as tell them apart, and never the first."""
    parts = [re.split(r"[/\\]+", path) for path in paths]
    for count in range(1, max(2, min(map(len, parts)) - 1)):
        names = ["/".join(own[-count:]) for own in parts]
        if len(set(names)) == len(names):
            return names
    return told_apart([own[-1] for own in parts], paths)


def told_apart(names: Sequence[str], originals: Sequence[str]) -> list[str]:
    """`names`, with a number on those that are alike although their originals differ."""
    bearers: dict[str, dict[str, int]] = {}
    for name, original in zip(names, originals, strict=True):
        numbers = bearers.setdefault(name, {})
        numbers.setdefault(original, len(numbers) + 1)
    return [
        name if len(bearers[name]) == 1 else f"{name} ({bearers[name][original]})"
        for name, original in zip(names, originals, strict=True)
    ]
