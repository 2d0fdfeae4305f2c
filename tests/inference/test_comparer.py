import json
import re
import types
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import jaxcap
from jaxcap.features.finder import ChangeFinder, Finding
from jaxcap.features.precomputed import Importer
from jaxcap.inference.comparer import Comparer
from jaxcap.inference.comparison import Comparison
from jaxcap.inference.naming import Namer
from jaxcap.matching.photos import Photo
from jaxcap.matching.places import Place

PICTURE = Image.new("RGB", (90, 60), "grey")
LEFT, RIGHT = (0, 20, 20, 40), (70, 0, 90, 10)


def place(kind="added", confidence=0.9, box_after=LEFT):
    vacated = LEFT if kind == "moved" else None
    return Place(kind, confidence, LEFT, box_after, np.array([[True, False]]), vacated)


@pytest.fixture
def finds(monkeypatch):
    def set_places(*places, same_place=True):
        confidence = max((each.confidence for each in places), default=0)
        finding = Finding(same_place, confidence, places, (Photo.open(PICTURE, ""),) * 2)
        monkeypatch.setattr(ChangeFinder, "find", lambda *_: finding)

    return set_places


@pytest.fixture
def named(monkeypatch):
    """The language model sees a red van before and a blue car after. This lists its crops."""
    crops = []

    def candidates(_, *both):
        crops.append(both)
        return [["A red van on a road."] * 2, ["A blue car on a road.", "A blue car."]]

    monkeypatch.setattr(Namer, "candidates", candidates)
    return crops


@pytest.mark.parametrize(
    ("change", "thing", "caption"),
    [
        (place("added"), "a blue car", "A blue car appeared on the left."),
        (place("removed"), "a red van", "A red van disappeared from the left."),
        (place("altered"), "a blue car", "On the left, a red van changed to a blue car."),
        (place("moved", box_after=RIGHT), "a red van", "A red van moved to the right."),
    ],
)
def test_the_kind_decides_which_view_names_the_thing(finds, named, change, thing, caption):
    finds(change)
    result = jaxcap.compare(PICTURE, PICTURE)
    assert (result.changed, result.caption, result.changes[0].object) == (True, caption, thing)


def test_a_move_has_its_own_direction_and_not_the_cameras(finds, named):
    finds(Place("moved", 0.9, LEFT, LEFT, np.ones((1, 2), bool), vacated=RIGHT))
    result = jaxcap.compare(PICTURE, PICTURE)
    assert result.caption == "A red van moved to the left."
    assert result.changes[0].mask_box[::2] == (LEFT[0], RIGHT[2])


def test_a_thing_that_both_views_show_is_not_said_to_have_appeared(finds, monkeypatch):
    monkeypatch.setattr(Namer, "candidates", lambda *_: [["A horse in a field."]] * 2)
    finds(place("added"))
    result = jaxcap.compare(PICTURE, PICTURE)
    assert result.caption == "Something appeared near a horse on the left."


def test_unchanged_pairs_and_two_places_never_reach_the_language_model(finds, named):
    finds(place(confidence=0.3))
    assert jaxcap.compare(PICTURE, PICTURE).to_json() == {
        "before": "before",
        "after": "after",
        "changed": False,
        "confidence": 0.3,
        "caption": "Nothing has changed.",
        "changes": [],
    }
    finds(same_place=False)
    result = jaxcap.compare(PICTURE, PICTURE)
    assert (result.changed, result.confidence, named) == (None, None, [])
    assert "same place" in result.caption


def test_sensitivity_moves_the_threshold_and_only_the_surest_three_are_named(finds, named):
    finds(*(place(confidence=confidence) for confidence in (0.9, 0.7, 0.6, 0.4, 0.01)))
    results = [jaxcap.compare(PICTURE, PICTURE, sensitivity=s) for s in (0, 0.2, 0.5, 1)]
    assert [len(each.changes) for each in results] == [0, 1, 3, 4]
    assert {each.confidence for each in results} == {0.9}
    assert [change.object for change in results[-1].changes] == ["a blue car"] * 3 + ["something"]
    assert results[-1].caption.endswith(", and 3 other places changed.")


def test_a_run_writes_the_sentence_and_must_take_pairs_of_photos(finds, named):
    finds(place())
    module = types.SimpleNamespace(images_per_example=2)
    said = [types.SimpleNamespace(caption="two houses were built")]
    model = types.SimpleNamespace(module=module, source=None, no_change=["No difference."])
    run = types.SimpleNamespace(model=model, path="mine", caption=lambda *_: said)
    assert jaxcap.compare(PICTURE, PICTURE, run=run).caption == "two houses were built"
    said[0].caption = "no difference"
    assert jaxcap.compare(PICTURE, PICTURE, run=run).caption == "A blue car appeared on the left."
    model.source = mock.Mock(Importer)
    with pytest.raises(jaxcap.InputError, match="mine takes precomputed features"):
        Comparer(run=run)
    module.images_per_example = 1
    with pytest.raises(jaxcap.InputError, match="mine describes single photos"):
        Comparer(run=run)


@pytest.mark.parametrize("sensitivity", [-0.1, 1.5, float("nan"), "high"])
def test_a_sensitivity_out_of_range_is_refused(sensitivity):
    with pytest.raises(jaxcap.InputError, match="from 0 to 1"):
        Comparer(sensitivity=sensitivity)


def test_a_stored_result_comes_back_whole(finds, named):
    finds(place())
    result = jaxcap.compare(PICTURE, PICTURE)
    again = Comparison.from_stored(json.loads(json.dumps(result.to_stored())))
    assert again == result
    assert again.changes[0].mask.tolist() == [[True, False]]


@pytest.mark.slow
def test_a_language_model_names_a_place_in_one_sentence(finds, toy_smolvlm):
    finds(place())
    result = jaxcap.compare(PICTURE, PICTURE, model=toy_smolvlm)
    thing = re.escape(result.changes[0].object.lower())
    assert re.fullmatch(rf"{thing} appeared( near [a-z ]+)? on the left\.", result.caption.lower())
