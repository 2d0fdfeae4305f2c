"""Turns a view into an image: one ray for each pixel, and four more where there is an edge."""

import jax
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
    stage = Stage(
        *jax.device_put(
            [
                pack_solids(view.objects),
                pack_finishes(view.objects),
                camera_frame(view.camera),
                np.array(view.lamps, np.float32),
            ]
        )
    )
    rows, columns = np.indices((height, width), np.float32)
    screen = np.stack([columns - (width - 1) / 2, rows - (height - 1) / 2]) / width
    screen = screen.reshape(2, -1)
    colors = _trace_all(stage, screen)

    edges = np.flatnonzero(_on_edge(colors.reshape(3, height, width)))
    if edges.size:
        finer = screen[:, None, edges] + _SUBPIXELS[:, :, None] / width
        samples = _trace_all(stage, finer.reshape(2, -1)).reshape(3, -1, edges.size)
        colors[:, edges] = samples.mean(axis=1)
    return np.stack(list(np.rint(colors).astype(np.uint8)), axis=-1).reshape(height, width, 3)


def _trace_all(stage: Stage, screen: np.ndarray) -> np.ndarray:
    """Colours [3, rays] at any number of screen positions [2, rays]."""
    count = screen.shape[1]
    right, down = np.pad(screen, ((0, 0), (0, -count % _RAYS_PER_CALL))).reshape(
        2, -1, _RAYS_PER_CALL
    )
    parts = [trace(stage, *positions) for positions in zip(right, down, strict=True)]
    return np.concatenate(parts, axis=1)[:, :count]


def _on_edge(image: np.ndarray) -> np.ndarray:
    """Which pixels of an image [3, height, width] contrast with a neighbour."""
    vertical = (np.abs(np.diff(image, axis=1)) > _EDGE_CONTRAST).any(axis=0)
    horizontal = (np.abs(np.diff(image, axis=2)) > _EDGE_CONTRAST).any(axis=0)
    edges = np.zeros(image.shape[1:], bool)
    edges[:-1] |= vertical
    edges[1:] |= vertical
    edges[:, :-1] |= horizontal
    edges[:, 1:] |= horizontal
    return edges
