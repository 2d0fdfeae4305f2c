"""How the pretrained captioner sees a pair: as one tile, which takes one pass of its vision tower.

    before, with the places outlined | those places enlarged, the surest most, and their kinds
    after, likewise                  | the same places enlarged

The upper half of the tile's features is stored as the first image's, and the lower as the second's.
"""

import dataclasses
import functools
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.config import FeaturesConfig
from jaxcap.devices.precision import Shortcuts
from jaxcap.features.extraction import Extractor
from jaxcap.features.finder import ChangeFinder
from jaxcap.features.grids import Features
from jaxcap.features.source import Entry
from jaxcap.matching.places import Place

_LAYOUT_VERSION = 1  # Runs are bound to it, so raise it whenever a tile would be drawn otherwise.
_LEAST_CONFIDENCE = 0.15
_MOST_PLACES = 4
_MARGIN = 1.3
# A place is enlarged no further than this share of a small image, so that its size still shows.
_LEAST_SHARE, _SMALL_IMAGE = 0.4, 320


class PairExtractor(Extractor):
    """A `PairSource`. Its images load as they are, and meet the backbone only in a tile."""

    def __init__(
        self, config: FeaturesConfig, revision: str | None = None, shortcuts: Shortcuts = "none"
    ):
        super().__init__(config, revision, shortcuts)
        if self.shape[0] % 2:
            raise InputError(
                f"{config.backbone} has {self.shape[0]} rows of image tokens, which a pair cannot "
                "share evenly. Choose another features.backbone."
            )
        self._finder, self._drawing = ChangeFinder(), threading.Lock()
        self._preprocess, self._least_side = Image.Image.copy, None
        self.shape = self.shape[0] // 2, *self.shape[1:]
        self.recipe = self.recipe | {"tile": _LAYOUT_VERSION}
        self.variant = [*self.variant, self._finder.fingerprint]
        self.origin["code"] = self._finder.fingerprint

    def halves(self, before: Entry, after: Entry) -> list[Entry]:
        def digest(half: int) -> str:
            if not (before.content and after.content):
                raise OSError("An image cannot be read.")
            return fingerprint([before.content, after.content, half])

        def glance() -> None:
            for image in (before, after):
                (image.glance or image.load)()

        tile = functools.partial(self._tile, before, after)
        return [
            _Half(image.address, functools.partial(digest, half), tile, glance, half=half)
            for half, image in enumerate((before, after))
        ]

    def read(self, entries: Sequence[Any]) -> Iterator[Features | InputError]:
        pairs = [list(halves) for _, halves in itertools.groupby(entries, lambda half: half.load)]
        for halves, tile in zip(pairs, super().read([own[0] for own in pairs]), strict=True):
            for entry in halves:
                rows = entry.half * self.shape[0] + np.arange(self.shape[0])
                yield tile if isinstance(tile, InputError) else tile.take(rows)

    def _tile(self, before: Entry, after: Entry) -> np.ndarray:
        with self._drawing:  # One pair at a time, since photos may be large.
            views = before.load(), after.load()
            return draw_tile(*views, self._finder.find(*views).places, self.recipe["side"])

    def _load_program(self, devices: int) -> Callable[[Any], tuple[np.ndarray, np.ndarray]]:
        program, height = super()._load_program(devices), self.shape[0]

        def extract(tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Equal views get equal features, by which training and decoding know them."""
            values, mask = map(np.array, program(tiles))
            are_equal = np.equal(*np.split(tiles, 2, axis=1)).all((1, 2, 3))
            values[are_equal, height:] = values[are_equal, :height]
            return values, mask

        return extract


@dataclasses.dataclass(frozen=True)
class _Half(Entry):
    """It loads as the whole tile."""

    half: int = 0


def draw_tile(
    before: Image.Image, after: Image.Image, places: Sequence[Place], side: int
) -> np.ndarray:
    """`[side, side, 3]`, given the `places` with the surest first."""
    shown = [place for place in places[:_MOST_PLACES] if place.confidence >= _LEAST_CONFIDENCE]
    # A moved thing looks the same in both of its boxes, so only words can tell what happened.
    words = "\n".join("maybe " * (place.confidence < 0.5) + place.kind for place in shown[:2])
    upper = _draw_view(before, [place.box_before for place in shown], words, side // 2)
    lower = _draw_view(after, [place.box_after for place in shown], words, side // 2)
    return np.vstack([upper, lower])


def _draw_view(
    view: Image.Image, boxes: Sequence[Sequence[int]], words: str, side: int
) -> np.ndarray:
    whole = view.resize((side, side), Image.Resampling.LANCZOS)
    panel, cell = Image.new("RGB", (side, side), "grey"), side // 4
    for number, box in enumerate(boxes):
        outline = np.multiply(box, side) / (view.size * 2)
        ImageDraw.Draw(whole).rectangle(outline.tolist(), outline="white", width=2)
        size, corner = (cell, (3 * cell, (number - 1) * cell)) if number else (3 * cell, (0, 0))
        square = _square_around(box, view.size)
        panel.paste(view.resize((size, size), Image.Resampling.LANCZOS, square), corner)
    ImageDraw.Draw(panel).text((cell // 8, 3 * cell), words, "white", font_size=1 + 0.4 * cell)
    return np.hstack([np.asarray(whole), np.asarray(panel)])


def _square_around(box: Sequence[int], size: tuple[int, int]) -> tuple[float, float, float, float]:
    """It is moved or narrowed to stay inside an image of `size`."""
    start, end = np.reshape(box, (2, 2))
    least = _LEAST_SHARE * min(*size, _SMALL_IMAGE)
    extent = np.minimum(max(_MARGIN * (end - start).max(), least), size)
    start = np.clip((start + end - extent) / 2, 0, size - extent)
    return (*start.tolist(), *np.minimum(start + extent, size).tolist())
