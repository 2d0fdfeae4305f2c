"""Whether and where two photos differ, with no training and no language model."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image

from jaxcap.backbones.dinov2 import DinoV2, from_pytorch
from jaxcap.base.cache import fingerprint, use_compilation_cache
from jaxcap.base.weights import DEFAULT_MATCHER, PINNED, find_weights
from jaxcap.devices.precision import in_full_float32
from jaxcap.images.loading import ImageLike
from jaxcap.matching import pixels
from jaxcap.matching.alignment import Alignment, align, pixels_agree
from jaxcap.matching.calibration import Calibration, shipped
from jaxcap.matching.evidence import gather_evidence
from jaxcap.matching.photos import Photo, open_pair
from jaxcap.matching.places import MOST_PLACES, Place, find_places
from jaxcap.matching.views import View, extent_of, fitted, patch_features
from jaxcap.matching.zoom import LEAST_ZOOM, find_zoom

_METHOD_VERSION = 3  # Raise it whenever the same photos would give other places.
_TILE_SIDE, _MOST_TILES_ACROSS, _TILE_OVERLAP = 448, 4, 0.2


class Finding(NamedTuple):
    same_place: bool
    confidence: float  # That something changed.
    places: tuple[Place, ...]  # The surest first, and unsure ones too. Boxes are in whole pixels.
    photos: tuple[Photo, ...] = ()


class ChangeFinder:
    def __init__(self, calibration: Calibration | None = None):
        self._calibration = calibration

    @property
    def calibration(self) -> Calibration:
        return self._calibration or shipped()

    @property
    def fingerprint(self) -> str:
        coefficients = [np.asarray(each).tolist() for each in self.calibration]
        return fingerprint([_METHOD_VERSION, PINNED[DEFAULT_MATCHER], coefficients])

    @in_full_float32
    def find(self, before: ImageLike, after: ImageLike) -> Finding:
        photos = open_pair(before, after)
        if photos[0].picture.tobytes() == photos[1].picture.tobytes():
            return Finding(True, 0.0, (), photos)
        frames = [np.array([0, 0, *photo.size], float) for photo in photos]
        views = self.views(photos[0].picture, photos[1].picture)
        alignment = align(*views)
        if closer := self._at_equal_zoom(photos, views, alignment, frames):
            views, alignment, frames = closer
        if alignment.is_blank or not self.calibration.is_same_place(alignment.kinship):
            return Finding(False, 0.0, (), photos)

        places = self._places(views, alignment, frames)
        to_after = (
            _to_pixels(frames[1], views[1].extent)
            @ alignment.matrix
            @ np.linalg.inv(_to_pixels(frames[0], views[0].extent))
        )
        for place in sorted(self._in_tiles(photos, to_after), key=lambda p: -p.confidence):
            if not any(_covers(known, place) for known in places):
                places = [known for known in places if not _covers(place, known)] + [place]
        places = sorted(places, key=lambda place: -place.confidence)[:MOST_PLACES]
        return Finding(True, places[0].confidence, tuple(places), photos)

    def views(self, *pictures: Image.Image) -> list[View]:
        return [View(each, self._features(each)) for each in fitted(pictures)]

    def _features(self, view: np.ndarray) -> np.ndarray:
        return np.asarray(patch_features(*_network(), view))

    def _at_equal_zoom(
        self,
        photos: Sequence[Photo],
        views: list[View],
        alignment: Alignment,
        frames: list[np.ndarray],
    ) -> tuple[list[View], Alignment, list[np.ndarray]] | None:
        """Looks again at just the part of a wider photo that the other shows, if that is better."""
        pictures = [photo.picture for photo in photos]
        if _has_one_zoom(views, alignment) or not (found := find_zoom(pictures)):
            return None
        (wider, shares), views, frames = found, [*views], [*frames]
        frames[wider] = shares * np.tile(photos[wider].size, 2)
        (views[wider],) = self.views(photos[wider].crop(frames[wider]))
        closer = align(*views)
        is_better = closer.is_exact and closer.explained > alignment.explained
        return (views, closer, frames) if is_better else None

    def _places(
        self,
        views: Sequence[View],
        alignment: Alignment,
        frames: Sequence[np.ndarray],
        looks: int = 1,
    ) -> list[Place]:
        """Each of several `looks` at one pair could raise a false alarm, so each counts less."""
        evidence = gather_evidence(views[0], views[1], alignment)
        heats = [self.calibration.heat(signs) - np.log(looks) for signs in evidence]
        before, after = (_to_pixels(f, view.extent) for f, view in zip(frames, views, strict=True))
        return [
            dataclasses.replace(
                place,
                box_before=_whole(_mapped(place.box_before, before)),
                box_after=_whole(_mapped(place.box_after, after)),
                vacated=place.vacated and _whole(_mapped(place.vacated, after)),
            )
            for place in find_places(views, heats, alignment)
        ]

    def _in_tiles(self, photos: Sequence[Photo], to_after: np.ndarray) -> Iterator[Place]:
        """The places in those tiles of large photos whose pixels disagree."""
        longest = min(max(photo.picture.size) for photo in photos)
        across = min(longest // _TILE_SIDE, _MOST_TILES_ACROSS)
        for tile in _tiles(photos[0].size, across) if across > 1 else ():
            twin = _mapped(tile, to_after).clip(0, np.tile(photos[1].size, 2))
            frames = tile, twin
            crops = [photo.crop(frame) for photo, frame in zip(photos, frames, strict=True)]
            if min(crops[1].size) < _TILE_SIDE / 8:  # The after photo hardly shows it.
                continue
            first, second = fitted(crops)
            before, after = _to_pixels(tile, extent_of(first)), _to_pixels(twin, extent_of(second))
            if pixels_agree(first, second, guess := np.linalg.inv(after) @ to_after @ before):
                continue
            views = self.views(*crops)
            # Only there is a difference within so small a part of the scene sure to be a change.
            if (alignment := align(*views, guess=guess)).is_exact:
                yield from self._places(views, alignment, frames, across**2)


@functools.cache
def _network() -> tuple[DinoV2, Any]:
    use_compilation_cache()
    network, params = from_pytorch(find_weights(DEFAULT_MATCHER).read(), stage=3)
    return network, jax.device_put(params)


def _tiles(size: tuple[int, int], across: int) -> Iterator[np.ndarray]:
    side = np.divide(size, across - (across - 1) * _TILE_OVERLAP)
    for place in itertools.product(range(across), repeat=2):
        corner = side * (1 - _TILE_OVERLAP) * place
        yield np.r_[corner, corner + side]


def _to_pixels(frame: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """The matrix from a view's patches to the pixels of the photo whose `frame` it shows."""
    width, height = (frame[2:] - frame[:2]) / extent
    return np.array([[width, 0, frame[0]], [0, height, frame[1]], [0, 0, 1]])


def _has_one_zoom(views: Sequence[View], alignment: Alignment) -> bool:
    shown = _mapped([0, 0, *views[0].extent], alignment.matrix)
    zoom = np.sqrt(np.prod((shown[2:] - shown[:2]) / views[1].extent))
    return alignment.is_exact and 1 / LEAST_ZOOM < zoom < LEAST_ZOOM


def _mapped(box: Any, matrix: np.ndarray) -> np.ndarray:
    corners = pixels.project(matrix, np.take(box, [[0, 1], [2, 1], [0, 3], [2, 3]]))
    return np.r_[corners.min(0), corners.max(0)]


def _whole(box: np.ndarray) -> tuple[int, ...]:
    return tuple(np.r_[np.floor(box[:2] + 1e-6), np.ceil(box[2:] - 1e-6)].astype(int).tolist())


def _covers(surer: Place, other: Place) -> bool:
    """Whether they touch in either photo, and the first is sure or at least the surer."""

    def touch(a: Sequence[int], b: Sequence[int]) -> bool:
        return all(max(a[i], b[i]) < min(a[i + 2], b[i + 2]) for i in (0, 1))

    return surer.confidence >= min(other.confidence, 0.5) and (
        touch(surer.box_before, other.box_before) or touch(surer.box_after, other.box_after)
    )
