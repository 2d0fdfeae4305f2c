"""Captions from templates: first the object, then what happened to it (Kim et al., 2021, §4.1)."""

from collections.abc import Sequence
from random import Random

from jaxcap.scenes.references import twins, unique_descriptions
from jaxcap.scenes.sampling import Pair
from jaxcap.scenes.scene import SceneObject
from jaxcap.scenes.words import SYNONYMS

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
        descriptions = unique_descriptions(item, view.objects)
        # A bare "the cube" would teach a model little about the object.
        return _name(random, item, random.choice([d for d in descriptions if len(d) > 1]))

    landmark = random.choice(pair.landmarks)
    # The relation rules out its twins, so its attributes need only rule out the rest.
    rest = [other for other in view.objects if other not in twins(item, view.objects)]
    name = _name(random, item, random.choice(unique_descriptions(item, rest)))
    place = _name(random, landmark.item, unique_descriptions(landmark.item, view.objects)[0])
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
