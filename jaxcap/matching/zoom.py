"""Finding a close photo within a wide one, by pixels.

Features cannot do it: those of a thing differ with its size, so they match by place in the frame.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage, signal

from jaxcap.images.loading import scaled

LEAST_ZOOM = 1.3
_ZOOMS = np.geomspace(LEAST_ZOOM, 4, 20)
_CLOSE_SIDE = 48  # So few pixels forgive the steps between zooms, and a slight turn.
_LEAST_CORRELATION = 0.5


def find_zoom(photos: Sequence[Image.Image]) -> tuple[int, np.ndarray] | None:
    """Which of two photos is the wider, and the box that the other shows, in shares of it."""
    small = [each.convert("L").reduce(max(1, max(each.size) // 256)) for each in photos]
    found = [
        (correlation, wider, box)
        for wider in (0, 1)
        for correlation, box in _placements(small[1 - wider], small[wider])
    ]
    correlation, wider, box = max(found, key=lambda each: each[0], default=(0, 0, np.zeros(4)))
    return (wider, box) if correlation > _LEAST_CORRELATION else None


def _placements(close: Image.Image, wide: Image.Image) -> Iterator[tuple[float, np.ndarray]]:
    """At each zoom, the best normalised cross-correlation and its box."""
    template = _detail(close, _CLOSE_SIDE)
    for zoom in _ZOOMS:
        image = _detail(wide, _CLOSE_SIDE * zoom)
        if np.less(image.shape, template.shape).any():
            continue
        products = signal.fftconvolve(image, template[::-1, ::-1], "valid")
        energies = signal.fftconvolve(image**2, np.ones_like(template), "valid")
        scores = products / np.sqrt((energies.clip(0) + template.size) * (np.sum(template**2) + 1))
        corner = np.array(np.unravel_index(scores.argmax(), scores.shape))
        start, end = corner / image.shape, (corner + template.shape) / image.shape
        yield float(scores.max()), np.r_[start[::-1], end[::-1]]


def _detail(photo: Image.Image, longer_side: float) -> np.ndarray:
    """Its pixels at that size, without the slow changes that light brings."""
    values = np.asarray(scaled(photo, longer_side), np.float32)
    return values - ndimage.gaussian_filter(values, 2)
