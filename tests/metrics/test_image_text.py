"""The scores without references, on vectors in a plane whose cosines are known."""

import numpy as np
import pytest

from jaxcap import InputError
from jaxcap.metrics import default_metrics, image_text, score_in_detail
from jaxcap.metrics.image_text import Embedders, nearest_groups, self_retrieval

BOTH = ["self_retrieval", "image_text_score"]
ANGLES = {"a": 0, "b": 60, "c": 90, "copy of a": 0, "far": 180}


def at(degrees):
    radians = np.radians(np.array(degrees, float))
    return np.stack([np.cos(radians), np.sin(radians)], axis=1)


# A caption states its own angle, in a form that tokenizing would destroy.
JUDGE = Embedders(
    lambda ids: at([ANGLES[id_] for id_ in ids]),
    lambda texts: at([text.removeprefix("At:") for text in texts]),
)


def scored(angles, references=None, metrics=BOTH, **options):
    captions = {id_: f"At:{angle}" for id_, angle in angles.items()}
    return score_in_detail(
        captions, references, metrics=metrics, embedders=JUDGE, per_example=True, **options
    )


def test_a_caption_wins_loses_or_shares_its_point():
    points = self_retrieval(at([10, 20, 75]), at([0, 60, 90]), [[1, 2], [0, 2], [0, 1]])
    assert points.tolist() == [1, 0, 0.5]


def test_a_copy_is_no_rival_and_a_photo_without_rivals_is_not_counted():
    points = self_retrieval(at([0, 0, 60]), at([0, 0, 60]), [[1, 2], [0], []])
    np.testing.assert_equal(points, [1, np.nan, np.nan])


def test_one_caption_for_a_whole_group_scores_as_chance_does():
    assert scored(dict.fromkeys("abc", 50)).total["self_retrieval"] == pytest.approx(100 / 3)


def test_totals_examples_intervals_and_a_baseline():
    baseline = {"a": "At:0", "b": "At:60", "c": "At:90"}
    scores = scored({"a": 0, "b": 0, "c": 180}, intervals=True, baseline=baseline)
    assert scores.total == pytest.approx({"self_retrieval": 200 / 3, "image_text_score": 50})
    assert scores.per_example["b"] == pytest.approx({"self_retrieval": 0, "image_text_score": 50})
    assert scores.baseline == pytest.approx(dict.fromkeys(BOTH, 100))
    assert scores.intervals["image_text_score"] == pytest.approx((0, 100), abs=17)
    assert scores.difference_intervals["image_text_score"] == pytest.approx((-100, 0), abs=17)


def test_given_groups_decide_and_may_hold_photos_without_predictions(log):
    groups = {"a": ["far"], "b": ["c"], "copy of a": ["a"]}
    scores = scored({"a": 60, "b": 90, "copy of a": 0}, groups=groups)
    assert scores.total["self_retrieval"] == 50
    assert scores.counted == {"self_retrieval": 2, "image_text_score": 3}
    assert "self_retrieval leaves out 1 of 3 images" in log.text


@pytest.mark.parametrize("block", [1, 2**24])
def test_nearest_groups_hold_each_other_photo_once(monkeypatch, block):
    monkeypatch.setattr(image_text, "_COSINES_PER_BLOCK", block)
    groups = nearest_groups(list(ANGLES), at(list(ANGLES.values())), 2)
    near_a = ["b", "c"]
    assert groups.pop("c") in (["b", "a"], ["b", "far"])
    assert groups == {"a": near_a, "copy of a": near_a, "b": ["c", "a"], "far": ["c", "b"]}
    assert nearest_groups(["a", "copy"], at([0, 0]), 5) == {"a": [], "copy": []}


def test_the_judges_groups_serve_the_metrics_with_references_too():
    references = {"a": ["at 0 x"], "b": ["at 60 x"]}
    ours = scored({"a": 0, "b": 0}, references, ["image_text_score", "cider_rank"]).total
    given = scored({"a": 0, "b": 0}, references, list(ours), groups={"a": ["b"], "b": ["a"]})
    assert list(ours) == ["image_text_score", "cider_rank"]
    assert ours == given.total


def test_they_are_computed_only_when_named():
    assert not set(BOTH) & set(default_metrics(groups=True, changes=True, java=False))
    with pytest.raises(InputError, match="only on request"):
        scored({"a": 0}, {"a": ["at 0"]}, metrics=None)
    with pytest.raises(InputError, match="--images FOLDER --metrics self_retrieval"):
        score_in_detail({"a": "a wall"})
    with pytest.raises(InputError, match=r"Cannot compute self_retrieval\. It needs the photos"):
        score_in_detail({"a": "a wall"}, metrics=BOTH)
    with pytest.raises(InputError, match=r"Cannot compute cider\. It needs reference"):
        scored({"a": 0}, metrics=["cider", *BOTH])
