"""Scaling levels of more than 8 bits to bytes, by the image alone."""

import math

import numpy as np

# Cameras of 8, 10, 12 and 14 bits all write 16-bit files, without saying which they are.
_FULL_SCALES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
_OUTLYING = 0.01  # The share of pixels that may be hot, or a glint.
_SAMPLED_PIXELS = 1_000_000
_ROWS_AT_ONCE = 256


def white_of(levels: np.ndarray) -> float:
    """The level to show as white, for `[height, width, channels]` levels.

    It is the usual full scale that holds the highlights. Just above one scale, white rises towards
    the next with the square of the highlights: a jump would make one picture of a pair four times
    as dark as the other, which looks like a change.
    """
    step = math.ceil(math.sqrt(levels.shape[0] * levels.shape[1] / _SAMPLED_PIXELS))
    sample = _finite(levels[::step, ::step]).max(axis=-1)
    lit = np.sort(sample[sample > 0])[::-1]
    scales = (1, *_FULL_SCALES) if levels.dtype.kind == "f" else _FULL_SCALES
    if not lit.size:
        return scales[0]
    outliers = min(math.ceil(_OUTLYING * lit.size), lit.size - 1)
    if levels.dtype.itemsize == 2 and np.count_nonzero(lit % 257) <= min(outliers, lit.size // 3):
        return _FULL_SCALES[-1]  # Bytes that were widened to 16 bits, however dark.
    # A mean of many ranks, so that no single pixel tips it.
    highlights = float(np.exp(np.log(lit[outliers : 2 * outliers + 1], dtype=float).mean()))
    below = max((scale for scale in scales if scale <= highlights), default=None)
    above = min((scale for scale in scales if scale > highlights), default=highlights)
    return above if below is None else min(above, highlights**2 / below)


def to_bytes(levels: np.ndarray, white: float) -> np.ndarray:
    """Levels from 0 to `white` as bytes. Those beyond are clipped."""
    if levels.dtype == np.uint8 and white == 255:
        return levels
    scaled = np.empty(levels.shape, np.uint8)
    for start in range(0, len(levels), _ROWS_AT_ONCE):  # Floats of the whole could fill the memory.
        rows = slice(start, start + _ROWS_AT_ONCE)
        scaled[rows] = np.rint(_finite(levels[rows]).clip(0, white) * (255 / white))
    return scaled


def _finite(levels: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # Maps mark missing data with the lowest float64.
        return np.nan_to_num(levels.astype(np.float32), copy=False, posinf=0, neginf=0)
