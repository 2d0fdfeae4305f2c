"""Where rays meet objects, and so how much of each a camera sees.

One formula serves all three shapes, so that tracing never branches: a solid is the part of a cube
that lies inside a ball or an upright tube.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.scenes.scene import FOCAL_LENGTH, Point, SceneObject, camera_frame
from jaxcap.scenes.settings import MAX_OBJECTS

# Rays that meet no object report this index.
NO_OBJECT = MAX_OBJECTS
FAR = 1e4

# Shape → the radius of its ball or tube, and of its edges' rounding, in half heights. A cube's
# ball only blunts its corners.
_PROPORTIONS = {"cube": (1.62, 0.2), "cylinder": (1.0, 0.09), "sphere": (1.0, 1.0)}

_INDEX_MASK = (1 << NO_OBJECT.bit_length()) - 1

_RAYS_ACROSS = 16
_REACH = 1.8  # From an object's centre to beyond its outline, in half heights.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Vector:
    """Three numbers or arrays that broadcast together. A colour is red, green, blue.

    Three arrays vectorise far better than a last axis of 3.
    """

    x: Any
    y: Any
    z: Any

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vector") -> "Vector":
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor: "Vector | jax.Array | float") -> "Vector":
        if isinstance(factor, Vector):
            return Vector(self.x * factor.x, self.y * factor.y, self.z * factor.z)
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    def dot(self, other: "Vector") -> jax.Array:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def normalized(self) -> "Vector":
        return self * (1 / jnp.sqrt(self.dot(self) + 1e-12))

    def turned(self, cos: jax.Array, sin: jax.Array) -> "Vector":
        """Rotated anticlockwise about the vertical."""
        return Vector(cos * self.x - sin * self.y, sin * self.x + cos * self.y, self.z)


class Solid(NamedTuple):
    """One object's geometry, or that of the object that each ray meets."""

    x: jax.Array
    y: jax.Array
    half_height: jax.Array
    cos: jax.Array
    sin: jax.Array
    bound: jax.Array  # The radius of the ball or tube.
    is_tube: jax.Array  # 0 or 1.
    rounding: jax.Array

    @property
    def centre(self) -> Vector:
        return Vector(self.x, self.y, self.half_height)

    def to_local(self, vector: Vector) -> Vector:
        return vector.turned(self.cos, -self.sin)


class Visibility(NamedTuple):
    """Each field is [views, objects]."""

    share_of_object: np.ndarray  # Of its outline's area, what is in frame and not hidden.
    share_of_frame: np.ndarray  # Of the frame's area, what that part covers.


def pack_solids(objects: Sequence[SceneObject]) -> np.ndarray:
    """A row for each field of `Solid`, padded with zeros to one size for all scenes."""
    table = np.zeros((len(Solid._fields), MAX_OBJECTS + 1), np.float32)
    for index, item in enumerate(objects):
        bound, rounding = (ratio * item.half_height for ratio in _PROPORTIONS[item.shape])
        angle = math.radians(item.rotation)
        turn = math.cos(angle), math.sin(angle)
        table[:, index] = *item.position, *turn, bound, item.shape == "cylinder", rounding
    return table


def solid_at(solids: jax.Array, index: jax.Array) -> Solid:
    return Solid(*(row[index] for row in solids))


def count_solids(solids: jax.Array) -> jax.Array:
    return jnp.count_nonzero(Solid(*solids).half_height)


def camera_rays(frame: jax.Array, right: jax.Array, down: jax.Array) -> tuple[Vector, Vector]:
    """The origin and directions of the rays through screen positions, given a `camera_frame`."""
    origin, rightward, downward, forward = (Vector(*row) for row in frame)
    return origin, (rightward * right + downward * down + forward * FOCAL_LENGTH).normalized()


def hit_distance(solid: Solid, origin: Vector, direction: Vector) -> jax.Array:
    """How far a ray travels before it enters the solid from outside; FAR if it never does."""
    start, step = solid.to_local(origin - solid.centre), solid.to_local(direction)

    # A tube is a ball that ignores height.
    flatten = Vector(1, 1, 1 - solid.is_tube)
    a = step.dot(step * flatten) + 1e-12
    b = start.dot(step * flatten)
    discriminant = b * b - a * (start.dot(start * flatten) - solid.bound**2)
    root = jnp.sqrt(jnp.maximum(discriminant, 0))
    enter, leave = (-b - root) / a, (-b + root) / a

    for offset, speed in (start.x, step.x), (start.y, step.y), (start.z, step.z):
        ahead = jnp.where(speed < 0, offset, -offset)
        pace = jnp.abs(speed) + 1e-12
        enter = jnp.maximum(enter, (ahead - solid.half_height) / pace)
        leave = jnp.minimum(leave, (ahead + solid.half_height) / pace)
    return jnp.where((enter > 1e-2) & (enter < leave), enter, FAR)


def nearest_hit(
    solids: jax.Array, origin: Vector, direction: Vector
) -> tuple[jax.Array, jax.Array]:
    """The distance to the first object on each ray and its index, which is NO_OBJECT for a miss."""

    # Positive floats sort as their bits do. With the index in the lowest bits, one minimum finds
    # both results; given two to find, XLA would compute every intersection twice.
    def keep_nearer(index: jax.Array, nearest: jax.Array) -> jax.Array:
        distance = hit_distance(solid_at(solids, index), origin, direction)
        return jnp.minimum(nearest, distance.view(jnp.int32) & ~_INDEX_MASK | index)

    # Starting short of FAR keeps a missed object from winning.
    misses = jnp.full(direction.x.shape, FAR / 2, jnp.float32).view(jnp.int32)
    nearest = jax.lax.fori_loop(0, count_solids(solids), keep_nearer, misses | NO_OBJECT)
    return nearest.view(jnp.float32), nearest & _INDEX_MASK


def surface_normal(solid: Solid, point: Vector) -> Vector:
    """The normal at a point of the surface, bent near edges so that they look rounded."""
    return _from_core(solid, point).normalized().turned(solid.cos, solid.sin)


def clearance(solid: Solid, point: Vector) -> jax.Array:
    """A point's distance from the solid; zero or less inside it."""
    offset = _from_core(solid, point)
    return jnp.sqrt(offset.dot(offset)) - solid.rounding


def _from_core(solid: Solid, point: Vector) -> Vector:
    """The shortest way to a point from the solid shrunk by its rounding, in the solid's axes."""
    local = solid.to_local(point - solid.centre)
    core = solid.half_height - solid.rounding
    from_cube = jax.tree.map(lambda part: part - jnp.clip(part, -core, core), local)
    outside = jnp.maximum(1 - core / jnp.sqrt(local.x**2 + local.y**2 + 1e-12), 0)
    from_tube = Vector(local.x * outside, local.y * outside, from_cube.z)
    return choose(solid.is_tube > 0, from_tube, from_cube)


def measure_visibility(
    views: Sequence[tuple[Sequence[SceneObject], Point]], height_over_width: float
) -> Visibility:
    """Aims a few rays at each object. A view is its objects, equally many in all, and a camera."""
    solids = np.stack([pack_solids(objects) for objects, _ in views])
    frames = np.stack([camera_frame(camera) for _, camera in views])
    shares = np.asarray(_measure_all(solids, frames, height_over_width))
    return Visibility(*shares[:, :, : len(views[0][0])].swapaxes(0, 1))


@jax.jit
def _measure_all(solids: jax.Array, frames: jax.Array, height_over_width: float) -> jax.Array:
    return jax.lax.map(lambda view: _measure(view[0], view[1], height_over_width), (solids, frames))


def _measure(solids: jax.Array, frame: jax.Array, height_over_width: float) -> jax.Array:
    """The two fields of `Visibility`, stacked. Arrays inside are [objects, rays]."""
    each = Solid(*solids[:, :, None])
    camera, rightward, downward, forward = (Vector(*row) for row in frame)
    offset = each.centre - camera
    depth = offset.dot(forward)
    scale = FOCAL_LENGTH / jnp.maximum(depth, 0.1)

    spacing = 2 * _REACH * each.half_height / _RAYS_ACROSS
    rows, columns = np.indices((_RAYS_ACROSS,) * 2).reshape(2, -1) - (_RAYS_ACROSS - 1) / 2
    right = scale * (offset.dot(rightward) + spacing * columns)
    down = scale * (offset.dot(downward) + spacing * rows)
    origin, direction = camera_rays(frame, right, down)

    in_outline = hit_distance(each, origin, direction) < FAR
    in_frame = (jnp.abs(right) < 0.5) & (jnp.abs(down) < height_over_width / 2)
    _, nearest = nearest_hit(solids, origin, direction)
    seen = (in_frame & (nearest == jnp.arange(len(nearest))[:, None])).sum(axis=1)
    ray_area = (scale * spacing)[:, 0] ** 2 / height_over_width
    return jnp.stack([seen / jnp.maximum(in_outline.sum(axis=1), 1), seen * ray_area])


def choose(condition: jax.Array, if_true: Vector, if_false: Vector) -> Vector:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
