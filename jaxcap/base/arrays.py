"""Arrays at an address from which tf.data and JAX take them without a copy."""

import math

import numpy as np
from numpy.typing import DTypeLike

_ALIGNMENT = 64


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    copy = aligned_empty(array.shape, dtype)
    copy[...] = array
    return copy
