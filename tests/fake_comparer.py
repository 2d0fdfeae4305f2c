"""A comparer without a model, for which a change is a pixel that differs."""

import numpy as np
import pytest
from PIL import Image

from jaxcap.images.loading import is_path, load_thumbnail
from jaxcap.inference.comparison import Change, Comparison

MARKUP = '=<b>box</b> &amp; "><img src=absent.png> **bold**'


class FakeComparer:
    def __init__(self, *, sensitivity=0.5, model=None, run=None):
        self.sensitivity = sensitivity

    def fingerprint(self):
        return str(self.sensitivity)

    def compare(self, before, after):
        names = [str(image) if is_path(image) else "image" for image in (before, after)]
        old, new = (load_thumbnail(image, 10_000) for image in (before, after))
        if old.shape != new.shape:
            return Comparison(*names, None, None, "These are different places.")
        if not (differs := (old != new).any(-1)).any():
            return Comparison(*names, False, 0.02, "Nothing changed.")
        left, top, right, bottom = box = Image.fromarray(differs).getbbox()
        confidence = round(0.5 + float(np.abs(new.astype(int) - old).max()) / 510, 2)
        mask = differs[top:bottom:2, left:right:2]
        change = Change("added", MARKUP, confidence, box, box, mask, box)
        return Comparison(*names, True, confidence, f"{MARKUP} appeared.", (change,))


@pytest.fixture
def compared(monkeypatch):
    """Puts the fake in place, and lists what it is asked to compare."""
    calls = []

    class Counting(FakeComparer):
        def compare(self, before, after):
            calls.append((before, after))
            return super().compare(before, after)

    monkeypatch.setattr("jaxcap.inference.compare_all.Comparer", Counting)
    monkeypatch.setattr("jaxcap.inference.comparer.Comparer", Counting)
    return calls


def write_photo(file, brightness=0, size=(60, 40)):
    """Black, with an L in the box (10, 4, 30, 24)."""
    picture = Image.new("L", size)
    picture.paste(brightness, (10, 4, 20, 24))
    picture.paste(brightness, (10, 14, 30, 24))
    file.parent.mkdir(parents=True, exist_ok=True)
    picture.save(file)
    return file
