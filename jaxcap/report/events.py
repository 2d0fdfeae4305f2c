"""Reading a run's curves from its TensorBoard files, without TensorFlow."""

import collections
import struct
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event

from jaxcap.base.files import read_bytes

Curve = dict[int, float]  # Values by step, which rises.

_HEADER = struct.Struct("<QI")  # A record's length, and the checksum of that.
_FOOTER_BYTES = 4


def read_curves(folder: Path) -> dict[str, Curve]:
    """Each tag's curve. A resumed run's points replace those from the step where it took over."""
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
