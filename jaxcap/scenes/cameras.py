"""Where the two cameras of a pair stand."""

import math
from random import Random

from jaxcap.scenes.scene import Point

_CLEVR_CAMERA = (7.48, -6.51, 5.34)
_JITTER = 1.5
_ZOOM = 0.1
_ELEVATIONS = (math.radians(12), math.radians(70))


def draw_cameras(random: Random, max_angle: float | None) -> tuple[Point, Point]:
    """The cameras before and after, as `SceneSettings.max_camera_angle` describes them."""
    if max_angle is None:
        return _anywhere(random), _anywhere(random)
    before = jitter(random, _CLEVR_CAMERA, _JITTER)
    return before, _near(random, before, math.radians(max_angle))


def jitter(random: Random, point: Point, amount: float) -> Point:
    x, y, z = (coordinate + random.uniform(-amount, amount) for coordinate in point)
    return x, y, z


def _anywhere(random: Random) -> Point:
    """CLEVR-DC's distribution (Kim et al., 2021, §4.1)."""
    return random.uniform(-11, 11), random.uniform(-11, 11), random.uniform(2, 11)


def _near(random: Random, camera: Point, max_angle: float) -> Point:
    """A camera whose direction from the origin is within `max_angle` radians of this one's."""
    distance = math.hypot(*camera)
    azimuth, elevation = math.atan2(camera[1], camera[0]), math.asin(camera[2] / distance)
    lowest, highest = _ELEVATIONS
    new_elevation = random.uniform(
        max(lowest, elevation - max_angle), min(highest, elevation + max_angle)
    )
    # The spherical law of cosines gives the widest turn that the angle still allows.
    cosine = (math.cos(max_angle) - math.sin(elevation) * math.sin(new_elevation)) / (
        math.cos(elevation) * math.cos(new_elevation)
    )
    azimuth += random.uniform(-1, 1) * math.acos(max(-1, min(1, cosine)))
    distance *= 1 + random.uniform(-_ZOOM, _ZOOM)
    level = distance * math.cos(new_elevation)
    return level * math.cos(azimuth), level * math.sin(azimuth), distance * math.sin(new_elevation)
