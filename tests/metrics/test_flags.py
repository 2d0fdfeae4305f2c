"""VizWiz's rejected and canned annotations are no references."""

import pytest

from jaxcap.base.errors import InputError
from jaxcap.metrics import score, score_in_detail

CANNED = "Quality issues are too severe to recognize visual content."
SOUND = {1: ["a jar of honey"], 2: ["a blue towel on the floor"]}
ANNOTATIONS = [
    *({"image_id": i, "caption": own[0], "is_rejected": False} for i, own in SOUND.items()),
    {"image_id": 1, "caption": CANNED, "is_precanned": True, "is_rejected": False},
    {"image_id": 2, "caption": "a towel", "is_rejected": 1},
    {"image_id": 3, "caption": CANNED, "is_precanned": True},
]
PREDICTIONS = {1: CANNED, 2: "a towel"}
METRICS = ["bleu_1", "rouge_l", "cider"]


def test_flagged_references_and_the_images_that_have_no_other_are_left_out(notes):
    predictions = PREDICTIONS | {3: CANNED}
    found = score_in_detail(
        predictions,
        {"annotations": ANNOTATIONS},
        metrics=[*METRICS, "cider_btw"],
        groups={1: [2, 3], 2: [1]},
        baseline=predictions,
    )
    expected = score(PREDICTIONS, SOUND, metrics=[*METRICS, "cider_btw"], groups={1: [2], 2: [1]})
    assert (found.total, found.baseline, found.examples) == (expected, expected, 2)
    assert "leaving out 3 captions" in notes.text
    assert "1 images that have no other" in notes.text


def test_flagged_captions_are_not_counted_in_document_frequencies(notes):
    found = score(PREDICTIONS, SOUND, metrics=METRICS, document_frequencies=ANNOTATIONS)
    assert found == score(PREDICTIONS, SOUND, metrics=METRICS)
    assert "document_frequencies: leaving out 3 captions" in notes.text


@pytest.mark.parametrize("references", [ANNOTATIONS, ANNOTATIONS[-1:]])
def test_nothing_but_flagged_references_is_refused(references):
    with pytest.raises(InputError, match=r"every caption .*is flagged"):
        score({3: CANNED}, references, metrics=METRICS)
