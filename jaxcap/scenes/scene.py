"""What a scene is made of. The floor is the plane z = 0, and lengths are in CLEVR's units."""

import math
from dataclasses import dataclass

import numpy as np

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


@dataclass(frozen=True)
class View:
    """All that one image shows. The camera is upright and looks at the origin."""

    objects: tuple[SceneObject, ...]
    camera: Point
    lamps: tuple[Point, ...]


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
