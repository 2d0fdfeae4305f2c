"""Opening two photos so that the way they were saved makes no difference between them."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from jaxcap.images.colour import as_if_tagged_like
from jaxcap.images.loading import ImageLike, decoded, scaled
from jaxcap.matching.pixels import logarithms

_LONGEST_SIDE = 2048  # No tile needs more, so larger photos are reduced at once.
# How far a pixel's channels may be apart in a grey photo, and are in a quarter of a colourful one.
_GREY, _COLOURFUL = 2, 8


class Photo(NamedTuple):
    picture: Image.Image  # Upright, and reduced if it was large.
    size: tuple[int, int]  # The original's, in whose pixels boxes are given.

    @classmethod
    def open(cls, image: ImageLike, name: str) -> "Photo":
        with decoded(image, name) as picture:
            reduced = scaled(picture, min(_LONGEST_SIDE, max(picture.size)), reducing_gap=2)
            return cls(reduced, picture.size)

    def crop(self, box: np.ndarray) -> Image.Image:
        scale = np.tile(np.divide(self.picture.size, self.size), 2)
        left, top, right, bottom = np.rint(box * scale).astype(int).tolist()
        return self.picture.crop((left, top, max(right, left + 1), max(bottom, top + 1)))


def open_pair(before: ImageLike, after: ImageLike) -> tuple[Photo, ...]:
    first, second = Photo.open(before, "the before image"), Photo.open(after, "the after image")
    return _in_equal_colour(_with_lost_profile(first, second), _with_lost_profile(second, first))


def _with_lost_profile(photo: Photo, other: Photo) -> Photo:
    """Many programs drop a photo's colour profile. It gets the other's if that fits better."""
    if not (tagged := as_if_tagged_like(photo.picture, other.picture)):
        return photo
    wanted = _palette(other.picture)
    best = min(photo.picture, tagged, key=lambda picture: abs(_palette(picture) - wanted).sum())
    return photo._replace(picture=best)


def _palette(picture: Image.Image) -> np.ndarray:
    """Quantiles of the ratios of its channels, which the exposure and the framing hardly move."""
    colours = logarithms(np.asarray(picture.resize((128, 128), Image.Resampling.BOX)))
    return np.quantile(np.diff(colours), np.linspace(0.02, 0.98, 25), axis=(0, 1))


def _in_equal_colour(*photos: Photo) -> tuple[Photo, ...]:
    """All in grey if one is in black and white, or each vivid thing would seem to have changed."""
    samples = (photo.picture.resize((64, 64), Image.Resampling.NEAREST) for photo in photos)
    spreads = np.ptp([np.asarray(sample) for sample in samples], axis=-1).reshape(len(photos), -1)
    if spreads.max(1).min() > _GREY or np.quantile(spreads, 0.75, axis=1).max() < _COLOURFUL:
        return photos
    return tuple(each._replace(picture=each.picture.convert("L").convert("RGB")) for each in photos)
