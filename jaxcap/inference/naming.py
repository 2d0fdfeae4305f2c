"""Words for a place that changed. Whether a thing is there comes from the comparison."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from jaxcap.base.files import PathLike
from jaxcap.base.weights import PINNED, find_weights
from jaxcap.inference.pretrained import load_pretrained
from jaxcap.matching.photos import Photo
from jaxcap.matching.places import Kind, Place
from jaxcap.text.alt_text import completed, have_sure_names
from jaxcap.text.things import SETTINGS, Thing, landmark, sets_apart, telling_thing

_UNKNOWN = Thing("something", "something")

# A thing's name comes early in a caption.
_DECODING = {
    "decode.max_length": 14,
    "decode.beam_size": 12,
    "decode.batch_size": 2,
    "decode.distinctiveness": 0,
    "model.shortcuts": "none",
}
# A crop has this share of the photo's longer side, within multiples of the box's. Too little around
# a part of a thing makes the model guess, and too much around a whole one distracts it.
_USUAL_CROP, _LEAST_CONTEXT = 0.42, 1.3
_MOST_CONTEXT = {"moved": 1.7, "added": 2.4, "removed": 2.4, "altered": 5}
_PLACES = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the middle", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)


class Naming(NamedTuple):
    kind: Kind
    old: str = _UNKNOWN.phrase
    new: str = _UNKNOWN.phrase
    landmark: str | None = None

    @property
    def object(self) -> str:
        return self.old if self.kind == "removed" else self.new


class Namer:
    def __init__(self, model: PathLike | None = None):
        self.captioner = load_pretrained(model, _DECODING)

    def fingerprint(self) -> str:
        """It downloads nothing, since unchanged pairs never need the model."""
        name = self.captioner.path
        return PINNED.get(name) or find_weights(name).sha256

    def name(self, photos: Sequence[Photo], place: Place) -> Naming:
        """What the place shows before and after, each by contrast with the other."""
        boxes, context = (place.box_before, place.box_after), _MOST_CONTEXT[place.kind]
        before, after = self.candidates(*map(_crop, photos, boxes, (context, context)))
        kind, old, new = _settled(place.kind, before, after)
        nearby = landmark(before, after, {"added": [new], "removed": [old]}.get(kind, [old, new]))
        return Naming(kind, old.phrase, new.phrase, nearby.phrase if nearby else None)

    def candidates(self, *crops: Image.Image) -> list[list[str]]:
        model, sure = self.captioner.model, []
        features, groups, _ = model.read(crops)
        for own in model.propose(features, groups):
            texts = [completed(each.text, each.is_cut) for each in own]
            sure.append(list(itertools.compress(texts, have_sure_names(texts))))
        return sure


def _settled(kind: Kind, before: list[str], after: list[str]) -> tuple[Kind, Thing, Thing]:
    """The kind and both things, claiming no more than the captions' contrast bears out."""
    both = telling_thing(before + after) or _UNKNOWN
    if kind == "moved":
        return kind, both, both
    old, new = _own_thing(before, after), _own_thing(after, before)
    if kind != "altered":
        # One person may well come while another stands by.
        usual = both if both.noun == "person" else _UNKNOWN
        return kind, old or usual, new or usual
    return kind, old or new or both, new or old or both


def _own_thing(captions: list[str], others: list[str]) -> Thing | None:
    thing = telling_thing(captions, others)
    return (
        thing
        if thing and thing.noun not in SETTINGS and sets_apart(thing, captions, others)
        else None
    )


def _crop(photo: Photo, box: Sequence[int], most_context: float) -> Image.Image:
    """A square around the box, as far as the photo allows."""
    start, end, size = np.array(box[:2]), np.array(box[2:]), np.array(photo.size)
    least, most = np.multiply((_LEAST_CONTEXT, most_context), (end - start).max())
    side = np.minimum(np.clip(_USUAL_CROP * size.max(), least, most), size)
    corner = ((start + end - side) / 2).clip(0, size - side)
    return photo.crop(np.r_[corner, corner + side])


def sentence(place: Place, named: Naming, photos: Sequence[Photo], others: int) -> str:
    """One sentence for a pair, from its surest change and the number of `others`."""
    kind, old, new, nearby = named
    was, now = map(_where, (place.box_before, place.box_after), photos)
    near = f" near {nearby}" if nearby else ""
    if place.vacated:
        text = f"{new}{near} moved {_direction(place.vacated, place.box_after, photos[1])}"
    elif kind == "added":
        text = f"{new} appeared{near} {now}"
    elif kind == "removed":
        text = f"{old} disappeared from {was.split(' ', 1)[1]}{near}"
    else:
        text = f"{now}, {old}{near} changed" + ("" if old == new else f" to {new}")
    if others:
        text += f", and {others} other place{'s' * (others > 1)} changed"
    return f"{text[0].upper()}{text[1:]}."


def _middle(box: Sequence[int], photo: Photo) -> np.ndarray:
    return np.reshape(box, (2, 2)).mean(0) / photo.size


def _where(box: Sequence[int], photo: Photo) -> str:
    column, row = np.digitize(_middle(box, photo), (1 / 3, 2 / 3))
    return _PLACES[row][column]


def _direction(was: Sequence[int], now: Sequence[int], after: Photo) -> str:
    """Within the after photo, since the camera may have moved further than the thing."""
    across, down = _middle(now, after) - _middle(was, after)
    if abs(across) > abs(down):
        return "to the right" if across > 0 else "to the left"
    return "down in the picture" if down > 0 else "up in the picture"
