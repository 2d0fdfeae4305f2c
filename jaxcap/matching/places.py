"""From each view's heat to the places that changed, with the kind of each change.

Shapes: R×C patches. An area is `[R, C]` booleans, and a box is left, top, right and bottom.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage, special

from jaxcap.matching import pixels
from jaxcap.matching.alignment import Alignment
from jaxcap.matching.pixels import project
from jaxcap.matching.views import View, centres

Kind = Literal["added", "removed", "moved", "altered"]

MOST_PLACES = 12
_LEAST_HEAT = -4.0
# A place ends this far below its peak, or at this share of it, in log-odds.
_EDGE_BELOW_PEAK, _EDGE_SHARE = 2.5, 0.15
_PARALLAX = 2  # How many patches a place may be from where a rough alignment expects it.
_ONE_SIDED = 1.3  # How much more a thing must stand out in one view, to have come or gone.
# The most unlikeness of a moved thing, by how many of its two places stand empty in the other view.
_SAME_THING = (0.65, 0.85, 1.0)
_TINT_WEIGHT = 1.25  # So that opposite tints alone make two things.
_FAINT_TINT = 0.1  # Below it, a tint says little about which thing one is.
_RIDGE = 1e-3
_TOUCHING = np.ones((3, 3), bool)


@dataclasses.dataclass(frozen=True)
class Place:
    """Both boxes show one place, except that a moved thing's are where it was and where it is."""

    kind: Kind
    confidence: float
    box_before: tuple[int, ...]
    box_after: tuple[int, ...]
    mask: np.ndarray = dataclasses.field(compare=False, repr=False)  # Stretched over `mask_box`.
    vacated: tuple[int, ...] | None = None  # Where a moved thing was, in the after view.

    @property
    def mask_box(self) -> tuple[int, ...]:
        boxes = np.array([self.box_after, self.vacated or self.box_after])
        return tuple(np.r_[boxes[:, :2].min(0), boxes[:, 2:].max(0)].tolist())


class _Spot(NamedTuple):
    heat: float
    areas: list[np.ndarray]  # In each view.


class _Thing(NamedTuple):
    """The half of an area's patches that are least like its surroundings."""

    features: np.ndarray
    tint: np.ndarray
    middle: np.ndarray
    prominence: float  # How unlike they are. A place that a thing has left blends in.


def find_places(
    views: Sequence[View], heats: Sequence[np.ndarray], alignment: Alignment
) -> list[Place]:
    """The surest comes first, and there is always one. Boxes are in patches."""
    spots = _spots(heats, alignment)
    descriptors = [_descriptors(view) for view in views]
    seen = [[_thing(*each) for each in zip(descriptors, spot.areas, strict=True)] for spot in spots]
    kinds = [_kind(before.prominence, after.prominence) for before, after in seen]
    # A thing that left one place and came to another has moved.
    moves = sorted(
        (_unlikeness(seen[old][0], seen[new][1]), old, new)
        for old, new in itertools.product(range(len(spots)), repeat=2)
        if kinds[old] != "added" and kinds[new] != "removed"
        if _travel(seen[old][0], seen[new][1], alignment) > (1 if alignment.is_exact else _PARALLAX)
    )
    places, left = [], set(range(len(spots)))
    for distance, old, new in moves:
        empty = (kinds[old] == "removed") + (kinds[new] == "added")
        if distance < _SAME_THING[empty] and left >= {old, new}:
            left -= {old, new}
            heat = max(spots[old].heat, spots[new].heat)
            (before, vacated), after = spots[old].areas, spots[new].areas[1]
            places.append(_place("moved", heat, before, after, vacated))
    places += [_place(kinds[each], spots[each].heat, *spots[each].areas) for each in sorted(left)]
    return sorted(places, key=lambda place: -place.confidence)


def _spots(heats: Sequence[np.ndarray], alignment: Alignment) -> list[_Spot]:
    matrices = alignment.matrix, np.linalg.inv(alignment.matrix)
    heats, spots = [heat.copy() for heat in heats], list[_Spot]()
    while len(spots) < MOST_PLACES:
        own = int(heats[1].max() > heats[0].max())
        other, peak = 1 - own, float(heats[own].max())
        if spots and peak < _LEAST_HEAT:
            break
        edge = min(peak - _EDGE_BELOW_PEAK, _EDGE_SHARE * peak)
        area = _grown(heats[own], heats[own] == peak, edge)
        twin = _carried(area, matrices[other], heats[other].shape)
        if not alignment.is_exact:
            nearby = ndimage.binary_dilation(twin, _TOUCHING, _PARALLAX)
            if heats[other][nearby].max() > edge + 1:
                twin = _grown(heats[other], nearby, edge)
        areas = [twin, area] if own else [area, twin]
        if not any(_is_scrap_of(spot.areas[own], area) for spot in spots):
            # Of two sure places, the larger is the surer. It lifts none over even odds.
            spots.append(_Spot(peak + np.clip(peak / 4, 0, 1) * np.log(area.sum()), areas))
        # Its warm fringe goes with it, or that would come next as a ring of small places.
        for heat, taken in zip(heats, areas, strict=True):
            fringe = ndimage.binary_dilation(taken, _TOUCHING, 2, mask=heat <= max(edge, 0))
            heat[ndimage.binary_dilation(taken, _TOUCHING) | fringe] = -np.inf
    return spots


def _is_scrap_of(whole: np.ndarray, part: np.ndarray) -> bool:
    """Such as a walker's foot or shadow."""
    return bool(
        3 * part.sum() <= whole.sum() and ndimage.binary_dilation(whole, _TOUCHING, 3)[part].any()
    )


def _grown(heat: np.ndarray, within: np.ndarray, edge: float) -> np.ndarray:
    """The patches above `edge` that are connected to the hottest one `within`."""
    labels, _ = ndimage.label(heat > edge, _TOUCHING)
    return ndimage.binary_fill_holes(labels == labels[within][heat[within].argmax()])


def _carried(area: np.ndarray, back: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The area in the other view, whose points `back` maps to this one's. It is never empty."""
    points = project(back, centres(*shape))
    x, y = np.moveaxis(np.floor(points).clip(-1, 999).astype(int), -1, 0)
    carried = np.pad(area, 1)[(y + 1).clip(0, len(area) + 1), (x + 1).clip(0, area.shape[1] + 1)]
    distances = np.linalg.norm(points - centres(*area.shape)[area].mean(0), axis=-1)
    return carried if carried.any() else distances == distances.min()


def _descriptors(view: View) -> np.ndarray:
    """`[R, C, ?]`: what each patch shows, then three channels of its tint, and its lightness."""
    colours = np.asarray(pixels.patch_means(pixels.logarithms(view.pixels)))
    grey = colours.mean(-1, keepdims=True)
    return np.dstack([view.features[-1], 0.6 * (colours - grey), 0.2 * grey])


def _thing(descriptors: np.ndarray, area: np.ndarray) -> _Thing:
    inner, outer = (ndimage.binary_dilation(area, _TOUCHING, width) for width in (1, 3))
    own, around = descriptors[area], descriptors[outer & ~inner if (outer & ~inner).any() else area]
    oddness = np.quantile(_squared_distances(own, around), 0.1, 1)
    core = oddness >= np.median(oddness)
    middle = centres(*area.shape)[area][core].mean(0)
    features, tint, _ = np.split(own[core].mean(0), [-4, -1])
    features = _unexplained(features, around[:, : len(features)])
    return _Thing(features, tint, middle, float(oddness[core].mean()))


def _unexplained(features: np.ndarray, around: np.ndarray) -> np.ndarray:
    """What a ridge regression on the surroundings `[N, D]` leaves of `features [D]`.

    DINOv2 also encodes where a patch is and what it stands on, which change when a thing moves.
    """
    products = around @ around.T + _RIDGE * len(around) * np.eye(len(around))
    return features - np.linalg.solve(products, around @ features) @ around


def _squared_distances(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (own**2).sum(1)[:, None] + (others**2).sum(1) - 2 * own @ others.T


def _unlikeness(old: _Thing, new: _Thing) -> float:
    """From 0, by their features and their tints. Unrelated features add about 1."""
    norm = np.linalg.norm
    cosine = old.features @ new.features / max(norm(old.features) * norm(new.features), 1e-6)
    tints = norm(old.tint - new.tint) / (norm(old.tint) + norm(new.tint) + _FAINT_TINT)
    return float(1 - cosine + _TINT_WEIGHT * tints)


def _travel(old: _Thing, new: _Thing, alignment: Alignment) -> float:
    return float(np.linalg.norm(project(alignment.matrix, old.middle) - new.middle))


def _kind(before: float, after: float) -> Kind:
    if max(before, after) < _ONE_SIDED * min(before, after):
        return "altered"
    return "added" if after > before else "removed"


def _place(
    kind: Kind,
    heat: float,
    before: np.ndarray,
    after: np.ndarray,
    vacated: np.ndarray | None = None,
) -> Place:
    changed = after if vacated is None else after | vacated
    left, top, right, bottom = _box(changed)
    mask, former = changed[top:bottom, left:right], None if vacated is None else _box(vacated)
    return Place(kind, float(special.expit(heat)), _box(before), _box(after), mask, former)


def _box(area: np.ndarray) -> tuple[int, ...]:
    y, x = ndimage.find_objects(area.astype(int))[0]
    return x.start, y.start, x.stop, y.stop
