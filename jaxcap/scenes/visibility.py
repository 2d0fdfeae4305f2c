"""How much of each object a camera sees, measured with a few rays aimed at it."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.scenes import geometry
from jaxcap.scenes.scene import FOCAL_LENGTH, Point, SceneObject, camera_frame
from jaxcap.scenes.vectors import Vector

_RAYS_ACROSS = 16
_REACH = 1.8  # From an object's centre to beyond its outline, in half heights.


class Visibility(NamedTuple):
    """Each field is [views, objects]."""

    share_of_object: np.ndarray  # Of its outline's area, what is in frame and not hidden.
    share_of_frame: np.ndarray  # Of the frame's area, what that part covers.


def measure_visibility(
    views: Sequence[tuple[Sequence[SceneObject], Point]], height_over_width: float
) -> Visibility:
    """Measures views, each given as its objects and its camera. All have equally many objects."""
    solids = np.stack([geometry.pack_solids(objects) for objects, _ in views])
    frames = np.stack([camera_frame(camera) for _, camera in views])
    shares = np.asarray(_measure_all(solids, frames, height_over_width))
    return Visibility(*shares[:, :, : len(views[0][0])].swapaxes(0, 1))


@jax.jit
def _measure_all(solids: jax.Array, frames: jax.Array, height_over_width: float) -> jax.Array:
    return jax.lax.map(lambda view: _measure(view[0], view[1], height_over_width), (solids, frames))


def _measure(solids: jax.Array, frame: jax.Array, height_over_width: float) -> jax.Array:
    """The two fields of `Visibility`, stacked. Arrays inside are [objects, rays]."""
    each = geometry.Solid(*solids[:, :, None])
    camera, rightward, downward, forward = (Vector(*row) for row in frame)
    offset = each.centre - camera
    depth = offset.dot(forward)
    scale = FOCAL_LENGTH / jnp.maximum(depth, 0.1)

    spacing = 2 * _REACH * each.half_height / _RAYS_ACROSS
    rows, columns = np.indices((_RAYS_ACROSS,) * 2).reshape(2, -1) - (_RAYS_ACROSS - 1) / 2
    right = scale * (offset.dot(rightward) + spacing * columns)
    down = scale * (offset.dot(downward) + spacing * rows)
    origin, direction = geometry.camera_rays(frame, right, down)

    in_outline = geometry.hit_distance(each, origin, direction) < geometry.FAR
    in_frame = (jnp.abs(right) < 0.5) & (jnp.abs(down) < height_over_width / 2)
    _, nearest = geometry.nearest_hit(solids, origin, direction)
    seen = (in_frame & (nearest == jnp.arange(len(nearest))[:, None])).sum(axis=1)
    ray_area = (scale * spacing)[:, 0] ** 2 / height_over_width
    return jnp.stack([seen / jnp.maximum(in_outline.sum(axis=1), 1), seen * ray_area])
