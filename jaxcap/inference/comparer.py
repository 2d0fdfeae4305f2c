"""Comparing two photos: the finder says whether and where, and a captioner says what."""

import functools
from typing import TYPE_CHECKING

from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike
from jaxcap.features.finder import ChangeFinder, Finding
from jaxcap.features.precomputed import Importer
from jaxcap.images.loading import ImageLike, is_path
from jaxcap.inference import naming
from jaxcap.inference.comparison import Change, Comparison
from jaxcap.text.tokenizer import words_of

if TYPE_CHECKING:
    from jaxcap.inference.run import Run

NOTHING_CHANGED = "Nothing has changed."
TWO_PLACES = "These photos do not seem to show the same place."

_WORDING_VERSION = 2  # Raise it whenever the same places would get other words.
_MOST_NAMED = 3  # Each takes seconds.
_LEAST_THRESHOLD = 0.02


class Comparer:
    """The weights are loaded when they are first needed.

    Args:
      sensitivity: A place counts as changed from a confidence of 1 minus this.
      model: The pretrained captioner that names the changes.
      run: A model of changes, which then writes the sentence.
    """

    most_named = _MOST_NAMED

    def __init__(
        self, *, sensitivity: float = 0.5, model: PathLike | None = None, run: "Run | None" = None
    ):
        if not (isinstance(sensitivity, int | float) and 0 <= sensitivity <= 1):
            raise InputError(f"The sensitivity must be from 0 to 1, not {sensitivity!r}.")
        if run and run.model.module.images_per_example != 2:
            raise InputError(f"{run.path} describes single photos. Name a run trained on pairs.")
        if run and isinstance(run.model.source, Importer):
            raise InputError(
                f"{run.path} takes precomputed features, and comparing has only the photos. "
                "Name a run that was trained with a backbone."
            )
        self.threshold = min(max(1 - sensitivity, _LEAST_THRESHOLD), 1 - _LEAST_THRESHOLD)
        self.finder, self.run, self._model = ChangeFinder(), run, str(model) if model else None

    @property
    def namer(self) -> naming.Namer:
        return _latest_namer(self._model)

    def fingerprint(self) -> str:
        """Of all that decides a result, besides the images."""
        words = [
            _WORDING_VERSION,
            self.namer.fingerprint(),
            self.run and self.run.model.fingerprint(),
        ]
        return fingerprint([self.finder.fingerprint, self.threshold, words])

    def compare(self, before: ImageLike, after: ImageLike) -> Comparison:
        names = [
            str(x) if is_path(x) else name for x, name in ((before, "before"), (after, "after"))
        ]
        finding = self.finder.find(before, after)
        if not finding.same_place:
            return Comparison(names[0], names[1], None, None, TWO_PLACES)
        changes, caption = self.describe(finding)
        if changes and self.run:
            said = self.run.caption(before, after)[0].caption
            # A run that misses the change must not contradict the verdict and its boxes.
            if words_of(said) not in map(words_of, self.run.model.no_change):
                caption = said
        confidence = round(finding.confidence, 3)
        return Comparison(names[0], names[1], bool(changes), confidence, caption, changes)

    def describe(self, finding: Finding) -> tuple[tuple[Change, ...], str]:
        places = [place for place in finding.places if place.confidence >= self.threshold]
        changes, caption = list[Change](), NOTHING_CHANGED
        for place in places:
            is_named = len(changes) < self.most_named
            named = (
                self.namer.name(finding.photos, place) if is_named else naming.Naming(place.kind)
            )
            if not changes:
                caption = naming.sentence(place, named, finding.photos, len(places) - 1)
            confidence, boxes = round(place.confidence, 3), (place.box_before, place.box_after)
            changes.append(
                Change(named.kind, named.object, confidence, *boxes, place.mask, place.mask_box)
            )
        return tuple(changes), caption


_latest_namer = functools.lru_cache(maxsize=1)(naming.Namer)


def compare(
    before: ImageLike,
    after: ImageLike,
    *,
    sensitivity: float = 0.5,
    model: PathLike | None = None,
    run: "Run | None" = None,
) -> Comparison:
    """Says whether, where and what changed between two photos of one place, with no training.

    Each is a path, a Pillow image, an array or a file's bytes. The models stay loaded for the
    next call.
    """
    return Comparer(sensitivity=sensitivity, model=model, run=run).compare(before, after)
