"""What a scene is made of, the words for it, and the kinds of change.

The floor is the plane z = 0, and lengths are in CLEVR's units.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

CHANGE_TYPES = ("color", "material", "add", "drop", "move", "distractor")

COLORS = ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow")

# Attribute → value → its words. Attributes are in the order that English puts them.
SYNONYMS: dict[str, dict[str, tuple[str, ...]]] = {
    "size": {"small": ("small", "tiny"), "large": ("large", "big")},
    "color": {color: (color,) for color in COLORS},
    "material": {"rubber": ("rubber", "matte"), "metal": ("metal", "shiny")},
    "shape": {
        "cube": ("cube", "block", "box"),
        "sphere": ("sphere", "ball"),
        "cylinder": ("cylinder",),
    },
}

Point = tuple[float, float, float]

RADII = {"small": 0.35, "large": 0.7}

# CLEVR's 35 mm lens on a 32 mm sensor, in frame widths.
FOCAL_LENGTH = 35 / 32


@dataclass(frozen=True)
class SceneObject:
    """An object that stands on the floor at (x, y), turned by `rotation` degrees."""

    shape: str
    size: str
    color: str
    material: str
    x: float
    y: float
    rotation: float = 0.0

    @property
    def radius(self) -> float:
        """Of the circle around its footprint."""
        return RADII[self.size]

    @property
    def half_height(self) -> float:
        return self.radius / math.sqrt(2) if self.shape == "cube" else self.radius

    @property
    def position(self) -> Point:
        """Its centre."""
        return self.x, self.y, self.half_height


class Look(NamedTuple):
    """The strengths of light and finish, as numbers or arrays. The defaults resemble CLEVR's."""

    sun: Any = 0.13
    ambient: Any = 0.11
    key: Any = 1.0  # Factors on the three lamps...
    fill: Any = 1.0
    back: Any = 1.0
    red: Any = 1.0  # ...on the channels of the image...
    green: Any = 1.0
    blue: Any = 1.0
    floor: Any = 1.0  # ...and on the floor's albedo.
    penumbra: Any = 0.09  # Half the width of a shadow's edge, per unit of distance from its cause.
    paleness: Any = 0.0  # The share of white in the objects' colours.
    ceiling_shade: Any = 0.8  # How much darker metal is where it mirrors the ceiling.
    glint_height: Any = 26
    glint_width: Any = 0.15
    sheen: Any = 0.9  # The height of the broad glow around a glint.
    ripple: Any = 0.0  # How far the grain of metal bends its reflections.
    blur: Any = 1.0  # The width over which an edge is smoothed, in pixels.


@dataclass(frozen=True)
class View:
    """All that one image shows. The camera is upright and looks at the origin."""

    objects: tuple[SceneObject, ...]
    camera: Point
    lamps: tuple[Point, ...]
    look: Look | None = None  # None for the defaults.


@dataclass(frozen=True)
class Landmark:
    """The object referred to is "left", "right", in "front" of or "behind" this one."""

    relation: str
    item: SceneObject


@dataclass(frozen=True)
class Pair:
    """Two views and their difference.

    Attributes:
        old: The changed object in the first view, if it is there.
        new: The changed object in the second view, if it is there.
        landmarks: What tells it from its twins, if it has any: in the second view for an
            addition, otherwise in the first.
    """

    change_type: str
    before: View
    after: View
    old: SceneObject | None
    new: SceneObject | None
    landmarks: tuple[Landmark, ...]


def camera_frame(camera: Point) -> np.ndarray:
    """The camera's position, then its unit vectors to the right, down and forward. [4, 3]"""
    x, y, z = camera
    azimuth, elevation = math.atan2(y, x), math.atan2(z, math.hypot(x, y))
    cos, sin = math.cos(azimuth), math.sin(azimuth)
    level, rise = math.cos(elevation), math.sin(elevation)
    right = (-sin, cos, 0)
    down = (cos * rise, sin * rise, -level)
    forward = (-cos * level, -sin * level, -rise)
    return np.array([camera, right, down, forward], np.float32)


def screen_position(point: Point, camera: Point) -> tuple[float, float]:
    """How far right of and below the frame's centre a point appears, in frame widths."""
    frame = camera_frame(camera)
    right, down, depth = (frame[1:] @ (point - frame[0])).tolist()
    return FOCAL_LENGTH * right / depth, FOCAL_LENGTH * down / depth
