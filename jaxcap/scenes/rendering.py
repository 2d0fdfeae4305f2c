"""Turns a view into an image: one ray for each pixel, and four more where there is an edge.

A ray sees a studio lit like CLEVR's, with soft shadows and one reflection. Light is linear until
`trace` encodes it for display. Strengths were matched to CLEVR's images by eye, not derived from
physics.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.scenes import geometry
from jaxcap.scenes.geometry import NO_OBJECT, Vector, choose, pack_solids
from jaxcap.scenes.scene import Look, SceneObject, View, camera_frame

# Few enough to stay in a core's cache. One size also means one compilation for all images.
_RAYS_PER_CALL = 4096

# Neighbouring pixels that differ by more than this, out of 255, lie on an edge.
_EDGE_CONTRAST = 14

# A tilted grid within the pixel, which smooths upright and level edges in the most steps.
_SUBPIXELS = np.array([[-3, -1, 1, 3], [-1, 3, -3, 1]], np.float32) / 8

# CLEVR's colours, as shares of 255 reflected.
_ALBEDOS = {
    "gray": (87, 87, 87),
    "red": (173, 35, 35),
    "blue": (42, 75, 215),
    "green": (29, 105, 20),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (255, 238, 51),
}
_FLOOR_ALBEDO = (180, 180, 180)

# The key, fill and back lamps, which all face the origin.
LAMP_POSITIONS = ((6.4, -2.9, 4.3), (-4.7, -4.0, 3.0), (-1.2, 2.6, 5.8))
_LAMP_POWERS = (Vector(12.5, 11.7, 10.2), Vector(2.6, 2.9, 3.6), Vector(3.6, 3.6, 3.6))

_WHITE = Vector(1.0, 1.0, 1.0)
_UP = Vector(0.0, 0.0, 1.0)
_TO_SUN = Vector(0.4, -0.23, 0.887)
_RIPPLES_PER_UNIT = 3.0


class Stage(NamedTuple):
    """A `View` as arrays: NumPy's outside `trace`, and JAX's inside."""

    solids: Any  # From `pack_solids`.
    finishes: Any  # From `pack_finishes`.
    camera: Any  # From `camera_frame`.
    lamps: Any  # [lamps, 3]
    varied: Any = None  # The fields of a `Look`, unless they are its defaults.

    @property
    def look(self) -> Look:
        return Look() if self.varied is None else Look(*self.varied)


class _Surface(NamedTuple):
    """What each ray meets."""

    owner: jax.Array  # The object's index, or NO_OBJECT for the floor.
    point: Vector
    normal: Vector
    albedo: Vector
    is_metal: jax.Array


class _Light(NamedTuple):
    direction: Vector  # Towards the light.
    color: Vector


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


def pack_finishes(objects: Sequence[SceneObject], look: Look | None = None) -> np.ndarray:
    """Rows of red, green, blue and "is metal", with a column for each object and the floor."""
    table = np.zeros((4, NO_OBJECT + 1), np.float32)
    table[:3, NO_OBJECT] = _FLOOR_ALBEDO
    for index, item in enumerate(objects):
        table[:, index] = *_ALBEDOS[item.color], item.material == "metal"
    table[:3] /= 255
    if look:
        table[:3, NO_OBJECT] *= look.floor
        table[:3, : len(objects)] += look.paleness * (1 - table[:3, : len(objects)])
    return table


@jax.jit
def trace(stage: Stage, right: jax.Array, down: jax.Array) -> jax.Array:
    """The colours at screen positions, as integers whose bytes are red, green, blue and zero."""
    origin, direction = geometry.camera_rays(stage.camera, right, down)
    surface = _first_surface(stage, origin, direction)
    lights = [
        _Light(light.direction, light.color * _unshadowed(stage, surface, light.direction))
        for light in _lights(stage, surface.point)
    ]
    look = stage.look
    ambient = look.ambient * _openness(stage, surface)
    matte = _matte(surface, lights, ambient)
    color = choose(surface.is_metal, _metal(stage, surface, direction, lights), matte)
    return _encode(color * Vector(look.red, look.green, look.blue))


def _encode(color: Vector) -> jax.Array:
    """One integer a ray. Given three channels to return, XLA would shade each from scratch."""
    # A gamma of 2 is close to sRGB's, and a square root is much cheaper than a power.
    red, green, blue = (
        (255 * jnp.sqrt(jnp.clip(channel, 0, 1)) + 0.5).astype(jnp.int32)
        for channel in (color.x, color.y, color.z)
    )
    return red | green << 8 | blue << 16


def _first_surface(stage: Stage, origin: Vector, direction: Vector) -> _Surface:
    distance, owner = geometry.nearest_hit(stage.solids, origin, direction)
    # Rays above the horizon end far away, where the floor's even grey serves as a backdrop.
    to_floor = jnp.maximum(origin.z, 0) / jnp.maximum(-direction.z, 1e-3)
    is_floor = owner == NO_OBJECT
    point = origin + direction * jnp.where(is_floor, to_floor, distance)
    normal = geometry.surface_normal(geometry.Solid(*_look_up(stage.solids, owner)), point)
    red, green, blue, is_metal = _look_up(stage.finishes, owner)
    return _Surface(
        owner, point, choose(is_floor, _UP, normal), Vector(red, green, blue), is_metal > 0
    )


def _look_up(table: jax.Array, owner: jax.Array) -> list[jax.Array]:
    """Each row's entry for each ray. Indexing would do, but keeps XLA from vectorising."""
    entries = []
    for row in table:
        entry = row[NO_OBJECT]
        for index in range(NO_OBJECT):
            entry = jnp.where(owner == index, row[index], entry)
        entries.append(entry)
    return entries


def _lights(stage: Stage, point: Vector) -> list[_Light]:
    """The light that would reach a point if nothing stood in the way."""
    look = stage.look
    lights = [_Light(_TO_SUN, _WHITE * look.sun)]
    factors = look.key, look.fill, look.back
    for position, power, factor in zip(stage.lamps, _LAMP_POWERS, factors, strict=True):
        lamp = Vector(*position)
        offset = lamp - point
        nearness = 1 / jnp.sqrt(offset.dot(offset))
        direction = offset * nearness
        aim = jnp.maximum(direction.dot(lamp.normalized()), 0)
        lights.append(_Light(direction, power * factor * (aim * nearness**2)))
    return lights


def _unshadowed(stage: Stage, surface: _Surface, to_light: Vector) -> jax.Array:
    """The share of a light that arrives, judged by how closely its ray passes each object."""
    penumbra = stage.look.penumbra

    def dim(index: jax.Array, share: jax.Array) -> jax.Array:
        solid = geometry.solid_at(stage.solids, index)
        reach = jnp.maximum((solid.centre - surface.point).dot(to_light), 0)
        gap = geometry.clearance(solid, surface.point + to_light * reach)
        edge = jnp.minimum(penumbra * reach + 1e-3, solid.half_height)
        passing = jnp.clip(0.5 + 0.5 * gap / edge, 0, 1)
        return jnp.where(surface.owner == index, share, share * passing)

    count = geometry.count_solids(stage.solids)
    return jax.lax.fori_loop(0, count, dim, jnp.ones_like(surface.point.x))


def _openness(stage: Stage, surface: _Surface) -> jax.Array:
    """The share of ambient light that arrives, with each object taken as a ball."""

    def dim(index: jax.Array, share: jax.Array) -> jax.Array:
        solid = geometry.solid_at(stage.solids, index)
        offset = solid.centre - surface.point
        squared = offset.dot(offset)
        facing = jnp.maximum(offset.dot(surface.normal), 0)
        covered = jnp.minimum(facing * solid.half_height**2 / (squared * jnp.sqrt(squared)), 1)
        return jnp.where(surface.owner == index, share, share * (1 - covered))

    count = geometry.count_solids(stage.solids)
    return jax.lax.fori_loop(0, count, dim, jnp.ones_like(surface.point.x))


def _matte(surface: _Surface, lights: Sequence[_Light], ambient: jax.Array | float) -> Vector:
    # Sides and undersides also catch what bounces off the floor.
    received = _WHITE * (ambient * (1.3 - 0.3 * surface.normal.z))
    for light in lights:
        received += light.color * jnp.maximum(surface.normal.dot(light.direction), 0)
    return surface.albedo * received


def _metal(stage: Stage, surface: _Surface, view: Vector, lights: Sequence[_Light]) -> Vector:
    """A tinted mirror of the floor, the other objects, the dark ceiling and the lights."""
    look = stage.look
    mirrored = view - surface.normal * (2 * view.dot(surface.normal))
    if stage.varied is not None:
        ripple = look.ripple * (1 - jnp.abs(surface.normal.z))
        mirrored = (mirrored + _grain(surface.point) * ripple).normalized()
    seen = _first_surface(stage, surface.point, mirrored)
    reflection = _matte(seen, _lights(stage, seen.point), look.ambient)
    ceiling = jnp.where(seen.owner == NO_OBJECT, jnp.clip(0.2 + 3 * mirrored.z, 0, 1), 0)
    reflection *= 0.95 - look.ceiling_shade * ceiling

    # CLEVR's metal is brushed, which draws a glint out into a streak down an upright side.
    stretch = Vector(1, 1, jnp.where(jnp.abs(surface.normal.z) < 1e-3, 0.2, 1))
    glints = Vector(0.0, 0.0, 0.0)
    for light in lights:
        miss = (mirrored - light.direction) * stretch
        glints += light.color * _lobe(miss, look.glint_height, look.glint_width)
        reflection += light.color * _lobe(mirrored - light.direction, look.sheen, width=0.9)
    return surface.albedo * (reflection + glints) + glints * 0.06


def _grain(point: Vector) -> Vector:
    """Level waves from −1 to 1, which draw upright streaks on a side."""

    def wave(phase: jax.Array) -> jax.Array:
        return 4 * jnp.abs(phase - jnp.floor(phase) - 0.5) - 1

    x, y = point.x * _RIPPLES_PER_UNIT, point.y * _RIPPLES_PER_UNIT
    return Vector(wave(x + 0.6 * y), wave(1.3 * y - 0.7 * x), 0.0)


def _lobe(miss: Vector, height: float, width: float) -> jax.Array:
    """A bell curve that needs no exponential."""
    return height / (1 + miss.dot(miss) / width**2) ** 2
