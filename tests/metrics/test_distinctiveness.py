import math

import pytest

from jaxcap.metrics import score, score_in_detail

# Each word but "a" belongs to one image, so all have the same weight and "a" has none.
REFERENCES = {"x": ["a cat"], "y": ["a dog"], "z": ["a cow"]}
GROUPS = {"x": ["y", "z"], "y": ["x", "z"], "z": ["x", "y"]}


def per_example(metric, predictions, references=REFERENCES, groups=GROUPS):
    scores = score_in_detail(
        predictions, references, groups=groups, metrics=[metric], per_example=True
    )
    return [own.get(metric) for own in scores.per_example.values()]


def test_cider_btw_is_the_mean_cider_against_the_similar_images():
    # A copy of a two-word reference has cosine 1 for two of the four n: CIDEr 500.
    # "dog cow" has cosine 1/√2 with either for single words, and shares no bigram.
    found = per_example("cider_btw", {"x": "dog cow", "y": "a cat", "z": "a cow"})
    assert found == pytest.approx([1000 / 4 / math.sqrt(2), (500 + 0) / 2, 0])


def test_cider_rank_gives_ties_their_mean_rank():
    # Behind both others; behind one and tied with the other; ahead of both.
    assert per_example("cider_rank", {"x": "dog cow", "y": "a cat", "z": "a cow"}) == [3, 2.5, 1]
    assert per_example("cider_rank", {"x": "", "y": "", "z": ""}) == [2, 2, 2]


def test_groups_may_differ_in_size():
    predictions = {"x": "a dog", "y": "a cat", "z": "a cat"}
    groups = {"x": ["y"], "y": ["x", "z"], "z": []}
    assert per_example("cider_btw", predictions, groups=groups) == pytest.approx([500, 250, None])
    assert per_example("cider_rank", predictions, groups=groups) == [2, 2.5, None]
    assert per_example("dis_word_rate", predictions, groups=groups) == [0, 0, None]


def test_dis_word_rate_takes_the_best_reference_and_skips_those_without_distinctive_words(notes):
    references = {
        "x": ["a dog", "a big red spotted dog", "a red red dog jumps"],
        "y": ["a dog"],
    }
    groups = {"x": ["y"], "y": ["x"]}
    predictions = {"x": "a red red cat", "y": "a dog"}
    # One of {big, red, spotted}, and one of {red, jumps}. Image y has no word of its own.
    scores = score_in_detail(predictions, references, groups=groups, metrics=["dis_word_rate"])
    assert scores.total == {"dis_word_rate": 50}
    assert scores.counted == {"dis_word_rate": 1}
    assert "leaves out 1 of 2 images" in notes.text


def test_a_similar_image_needs_references_but_no_prediction():
    found = score({"x": "a dog", "z": "a cow"}, REFERENCES, groups=GROUPS, metrics=["cider_btw"])
    assert found == pytest.approx({"cider_btw": (500 / 2 + 0) / 2})


def test_groups_add_their_metrics_and_the_caption_length_to_the_defaults(no_java):
    found = score({"x": "a cat", "y": "dog", "z": ""}, REFERENCES, groups=GROUPS)
    assert list(found)[-4:] == ["cider_btw", "cider_rank", "dis_word_rate", "caption_length"]
    assert found["caption_length"] == 1
