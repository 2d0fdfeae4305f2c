"""Ways to single out one object of a scene: by its attributes, or else by where it stands."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jaxcap.scenes.scene import Point, SceneObject, screen_position

# A description always gives the shape, after any of these.
_ADJECTIVES = ("size", "color", "material")
_DESCRIPTIONS = [
    (*adjectives, "shape")
    for count in range(len(_ADJECTIVES) + 1)
    for adjectives in itertools.combinations(_ADJECTIVES, count)
]

# How far apart two objects must be for anyone to agree on their relation.
_SIDEWAYS_MARGIN = 0.04  # In frame widths.
_DEPTH_MARGIN = 0.5  # Along the floor.


@dataclass(frozen=True)
class Landmark:
    """The object referred to is "left", "right", in "front" of or "behind" this one."""

    relation: str
    item: SceneObject


def unique_descriptions(item: SceneObject, objects: Sequence[SceneObject]) -> list[tuple[str, ...]]:
    """The sets of attributes that `item` shares with none of the other objects, shortest first."""
    others = [other for other in objects if other != item]
    return [
        names for names in _DESCRIPTIONS if not any(_agree(item, other, names) for other in others)
    ]


def twins(item: SceneObject, objects: Sequence[SceneObject]) -> list[SceneObject]:
    """The other objects that look just like `item`."""
    return [other for other in objects if other != item and _agree(item, other, _DESCRIPTIONS[-1])]


def find_landmarks(
    item: SceneObject,
    objects: Sequence[SceneObject],
    candidates: Iterable[SceneObject],
    camera: Point,
) -> tuple[Landmark, ...]:
    """The relations to candidates that clearly hold for `item`, and for its twins clearly not."""
    rivals = twins(item, objects)
    return tuple(
        Landmark(relation, candidate)
        for candidate in candidates
        if not twins(candidate, objects)
        for relation, margin in _margins(item, candidate, camera).items()
        if margin > 1 and all(_margins(rival, candidate, camera)[relation] < -1 for rival in rivals)
    )


def _agree(first: SceneObject, second: SceneObject, names: Sequence[str]) -> bool:
    return all(getattr(first, name) == getattr(second, name) for name in names)


def _margins(item: SceneObject, landmark: SceneObject, camera: Point) -> dict[str, float]:
    """By how many margins each relation holds. It is negative where the opposite holds."""
    item_right, landmark_right = (screen_position(o.position, camera)[0] for o in (item, landmark))
    right = (item_right - landmark_right) / _SIDEWAYS_MARGIN
    azimuth = math.atan2(camera[1], camera[0])
    nearer = (item.x - landmark.x) * math.cos(azimuth) + (item.y - landmark.y) * math.sin(azimuth)
    front = nearer / _DEPTH_MARGIN
    return {"left": -right, "right": right, "front": front, "behind": -front}
