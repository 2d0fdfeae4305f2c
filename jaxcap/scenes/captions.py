"""Captions from templates: first the object, then what happened to it (Kim et al., 2021, §4.1).

An object is singled out by its attributes, or else by where it stands.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from random import Random

from jaxcap.scenes.scene import SYNONYMS, Landmark, Pair, Point, SceneObject, screen_position

_CAPTIONS_PER_CHANGE = 9
_CAPTIONS_PER_DISTRACTOR = 5

_BECOMING = ("changed to {new}", "turned {new}", "became {new}")
_PREDICATES = {
    "color": _BECOMING,
    "material": _BECOMING,
    "add": ("has been added", "has appeared", "has been newly placed"),
    "drop": ("has disappeared", "is missing", "is gone", "is no longer there"),
    "move": ("has moved", "changed its location", "is in a different location"),
}
_NO_CHANGE = (
    "nothing has changed",
    "nothing was modified",
    "there is no change",
    "there is no difference",
    "no change was made",
    "the scene remains the same",
    "the two scenes seem identical",
)
_RELATIONS = {"left": "left of", "right": "right of", "front": "in front of", "behind": "behind"}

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


def write_captions(random: Random, pair: Pair) -> list[str]:
    """Different captions for one pair, in lower case and without punctuation."""
    if pair.change_type == "distractor":
        return random.sample(_NO_CHANGE, _CAPTIONS_PER_DISTRACTOR)
    captions: list[str] = []
    # Synonyms and templates give every object at least twelve wordings, so this ends.
    while len(captions) < _CAPTIONS_PER_CHANGE:
        caption = f"{_subject(random, pair)} {_predicate(random, pair)}"
        if caption not in captions:
            captions.append(caption)
    return captions


def _subject(random: Random, pair: Pair) -> str:
    item = pair.old or pair.new
    assert item is not None
    image, view = ("before", pair.before) if pair.old else ("after", pair.after)
    if not pair.landmarks:
        descriptions = _unique_descriptions(item, view.objects)
        # A bare "the cube" would teach a model little about the object.
        return _name(random, item, random.choice([d for d in descriptions if len(d) > 1]))

    landmark = random.choice(pair.landmarks)
    # The relation rules out its twins, so its attributes need only rule out the rest.
    rest = [other for other in view.objects if other not in twins(item, view.objects)]
    name = _name(random, item, random.choice(_unique_descriptions(item, rest)))
    place = _name(random, landmark.item, _unique_descriptions(landmark.item, view.objects)[0])
    return f"{name} {_RELATIONS[landmark.relation]} {place} in the perspective of the {image} image"


def _predicate(random: Random, pair: Pair) -> str:
    template = random.choice(_PREDICATES[pair.change_type])
    if pair.new and pair.change_type in SYNONYMS:
        return template.format(new=_word(random, pair.new, pair.change_type))
    return template


def _name(random: Random, item: SceneObject, attributes: Sequence[str]) -> str:
    return " ".join(["the", *(_word(random, item, attribute) for attribute in attributes)])


def _word(random: Random, item: SceneObject, attribute: str) -> str:
    return random.choice(SYNONYMS[attribute][getattr(item, attribute)])


def _unique_descriptions(
    item: SceneObject, objects: Sequence[SceneObject]
) -> list[tuple[str, ...]]:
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
