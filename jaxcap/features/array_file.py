"""Writing and reading `.npy` files piece by piece.

A memory map would do both, but every page that it touches counts as the process's memory.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from jaxcap.base.files import replacing


@contextmanager
def appending(
    file: Path, row_shape: tuple[int, ...], dtype: DTypeLike
) -> Iterator[Callable[[np.ndarray], object]]:
    """Yields a function that adds one row or several. The file appears whole or not at all."""
    kind = np.dtype(dtype)
    header = {"descr": npy.dtype_to_descr(kind), "fortran_order": False}
    with replacing(file) as temporary, temporary.open("wb") as stream:
        # NumPy pads its header so that the first axis can grow.
        npy.write_array_header_1_0(stream, header | {"shape": (0, *row_shape)})
        start = stream.tell()
        yield lambda rows: stream.write(rows.astype(kind, copy=False).tobytes())
        count = (stream.tell() - start) // (math.prod(row_shape) * kind.itemsize)
        stream.seek(0)
        npy.write_array_header_1_0(stream, header | {"shape": (count, *row_shape)})


def read_pieces(file: Path, lengths: Iterable[int]) -> Iterator[np.ndarray]:
    """The array's rows from the start, so many at a time."""
    with file.open("rb") as stream:
        npy.read_magic(stream)
        (_, *row_shape), _, dtype = npy.read_array_header_1_0(stream)
        for length in lengths:
            content = stream.read(length * math.prod(row_shape) * dtype.itemsize)
            yield np.frombuffer(content, dtype).reshape(length, *row_shape)
