"""Writing TensorBoard's files. `jaxcap.report.events` reads them."""

import contextlib
import tempfile
import time
import uuid
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from jaxcap.base.files import copy_file, in_bucket


class CurveWriter:
    """TensorBoard's own writer works in a thread, where a full disk would go unreported."""

    def __init__(self, folder: Path):
        self._target = folder / f"events.out.tfevents.{int(time.time())}.{uuid.uuid4().hex[:8]}"
        # Nothing can be appended to a file in a bucket.
        self._scratch = tempfile.TemporaryDirectory() if in_bucket(folder) else None
        self._file = Path(self._scratch.name, "events") if self._scratch else self._target
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._append(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def write(self, step: int, values: Mapping[str, float]) -> None:
        summaries = (scalar_pb(tag, value) for tag, value in values.items())
        self._append(*(Event(wall_time=time.time(), step=step, summary=s) for s in summaries))

    def publish(self) -> None:
        if self._scratch:
            copy_file(self._file, self._target)

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _append(self, *events: Event) -> None:
        with contextlib.closing(RecordWriter(self._file.open("ab"))) as records:
            for event in events:
                records.write(event.SerializeToString())
