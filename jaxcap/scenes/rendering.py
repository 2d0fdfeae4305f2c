"""Turns a view into an image: one ray for each pixel, and four more where there is an edge."""

import functools

import numpy as np

from jaxcap.scenes.geometry import pack_solids
from jaxcap.scenes.scene import View, camera_frame
from jaxcap.scenes.shading import Stage, pack_finishes, trace

# Few enough to stay in a core's cache. One size also means one compilation for all images.
_RAYS_PER_CALL = 4096

# Neighbouring pixels that differ by more than this, out of 255, lie on an edge.
_EDGE_CONTRAST = 14

# A tilted grid within the pixel, which smooths upright and level edges in the most steps.
_SUBPIXELS = np.array([[-3, -1, 1, 3], [-1, 3, -3, 1]], np.float32) / 8


def render(view: View, width: int, height: int) -> np.ndarray:
    """The image as bytes. [height, width, 3]"""
    stage = _stage(view)
    screen = _pixel_centres(width, height)
    colors = _trace_all(stage, screen)

    edges = np.flatnonzero(_on_edge(colors.reshape(height, width, 4)))
    if edges.size:
        finer = screen[:, None, edges] + stage.look.blur * _SUBPIXELS[:, :, None] / width
        samples = _trace_all(stage, finer.reshape(2, -1)).reshape(-1, edges.size, 4)
        colors[edges] = np.rint(samples.mean(axis=0, dtype=np.float32))
    return colors.reshape(height, width, 4)[:, :, :3]


def _stage(view: View) -> Stage:
    return Stage(
        pack_solids(view.objects),
        pack_finishes(view.objects, view.look),
        camera_frame(view.camera),
        np.array(view.lamps, np.float32),
        view.look and np.array(view.look, np.float32),
    )


@functools.lru_cache(maxsize=1)
def _pixel_centres(width: int, height: int) -> np.ndarray:
    """Screen positions, row by row. [2, pixels]"""
    rows, columns = np.indices((height, width), np.float32).reshape(2, -1)
    return np.stack([columns - (width - 1) / 2, rows - (height - 1) / 2]) / width


def _trace_all(stage: Stage, screen: np.ndarray) -> np.ndarray:
    """The bytes [rays, 4] of any number of screen positions [2, rays]."""
    count = screen.shape[1]
    padded = np.zeros((2, count + -count % _RAYS_PER_CALL), np.float32)
    padded[:, :count] = screen
    right, down = padded.reshape(2, -1, _RAYS_PER_CALL)
    parts = [trace(stage, *positions) for positions in zip(right, down, strict=True)]
    return np.concatenate(parts, dtype="<i4")[:count].view(np.uint8).reshape(count, 4)


def _on_edge(image: np.ndarray) -> np.ndarray:
    """Which pixels of an image [height, width, 4] contrast with a neighbour."""
    image = image.astype(np.int16)
    # Reading a pixel's four flags as one integer is many times faster than `any`.
    vertical, horizontal = (
        (np.abs(np.diff(image, axis=axis)) > _EDGE_CONTRAST).view(np.int32)[:, :, 0] != 0
        for axis in (0, 1)
    )
    edges = np.zeros(image.shape[:2], bool)
    edges[:-1] |= vertical
    edges[1:] |= vertical
    edges[:, :-1] |= horizontal
    edges[:, 1:] |= horizontal
    return edges
