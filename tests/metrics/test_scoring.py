import json
import random

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from jaxcap.base.errors import InputError
from jaxcap.metrics import LOWER_IS_BETTER, METRICS, default_metrics, score, score_in_detail

OVERLAP = ["bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l", "cider"]


def sentences(count, seed):
    generator = random.Random(seed)
    words = ["a", "red", "cube", "ball", "moved", "1\xa01/2", "big", "is"]
    return [" ".join(generator.choices(words, k=generator.randrange(14))) for _ in range(count)]


PREDICTIONS = {str(i): text for i, text in enumerate(sentences(120, seed=0))}
REFERENCES = {str(i): sentences(1 + i % 4, seed=1 + i) for i in range(120)}


def only(ids, captions=PREDICTIONS):
    return {image: captions[image] for image in ids}


@pytest.mark.parametrize(
    ("predictions", "references", "known"),
    [
        (
            "spot_the_diff/predictions/ddla_rerun_predfile.json",
            "spot_the_diff/predictions/ddla_rerun_gtfile.json",
            {"bleu_1": 29.6298, "bleu_4": 7.5705, "rouge_l": 27.9675, "cider": 35.0620},
        ),
        (
            "coco/captions_val2014_fakecap_results.json",
            "coco/fakecap_references.json",
            {"bleu_1": 57.9400, "bleu_4": 19.0829, "rouge_l": 39.6253, "cider": 59.9791},
        ),
    ],
)
def test_published_scores_without_java(shared_data, no_java, predictions, references, known):
    # With Java, METEOR is 10.91 and 19.53, where pycocoevalcap 1.2 gives 10.91 and 19.5.
    found = score(shared_data / predictions, shared_data / references)
    assert only(known, found) == pytest.approx(known, abs=1e-4)


def test_totals_and_examples_equal_pycocoevalcap():
    captions = {image: [text] for image, text in PREDICTIONS.items()}
    expected = [
        *zip(*Bleu(4).compute_score(REFERENCES, captions), strict=True),
        Rouge().compute_score(REFERENCES, captions),
        Cider().compute_score(REFERENCES, captions),
    ]
    scores = score_in_detail(PREDICTIONS, REFERENCES, metrics=OVERLAP, per_example=True)
    for name, (total, each) in zip(OVERLAP, expected, strict=True):
        assert scores.total[name] == pytest.approx(100 * total)
        found = [own[name] for own in scores.per_example.values()]
        np.testing.assert_allclose(found, 100 * np.array(each), atol=1e-9)


def test_a_subset_is_scored_alone_with_one_note(notes):
    ids = list(PREDICTIONS)[:80]
    scores = score_in_detail(only(ids), REFERENCES, metrics=OVERLAP)
    assert scores.total == score(only(ids), only(ids, REFERENCES), metrics=OVERLAP)
    assert (scores.examples, scores.unpredicted) == (80, 40)
    score(only(ids), REFERENCES, metrics=OVERLAP)
    (note,) = notes.messages
    assert "leaving out 40" in note


def test_a_handful_of_images_warns_unless_frequencies_come_from_more(notes):
    ids = ["3", "5", "7"]
    few = only(ids), only(ids, REFERENCES)
    whole = score_in_detail(PREDICTIONS, REFERENCES, metrics=["cider"], per_example=True)
    borrowed = score(*few, metrics=["cider"], document_frequencies=REFERENCES)
    assert borrowed["cider"] == pytest.approx(np.mean([whole.per_example[i]["cider"] for i in ids]))
    assert not notes.messages

    assert score(*few, metrics=["cider"]) != pytest.approx(borrowed)
    assert "document frequencies mean little" in notes.text


def test_each_kind_of_pair_gets_a_fresh_corpus_score():
    changes = {i: ["color", "distractor", "move"][int(i) % 3] for i in PREDICTIONS}
    kinds = {"changed": ["color", "move"], "distractor": ["distractor"]}
    kinds |= {"color": ["color"], "move": ["move"]}
    scores = score_in_detail(PREDICTIONS, REFERENCES, metrics=OVERLAP, changes=changes)
    assert scores.total == score(PREDICTIONS, REFERENCES, metrics=OVERLAP)
    assert list(scores.subsets) == list(kinds)
    for name, subset in scores.subsets.items():
        ids = [i for i in changes if changes[i] in kinds[name]]
        assert subset.examples == len(ids)
        assert subset.total == pytest.approx(score(only(ids), REFERENCES, metrics=OVERLAP))


def test_clevr_change_type_mapping_implies_the_distractors(no_java):
    references = {"1.png": ["the cube moved"], "1.png_n": ["no change"], "2.png": ["it is gone"]}
    predictions = dict.fromkeys(references, "the cube moved")
    mapping = {"move": ["1.png"], "drop": ["2.png"], "add": ["unscored.png"]}
    scores = score_in_detail(predictions, references, changes=mapping)
    accuracies = {name: own.total["change_type_accuracy"] for name, own in scores.subsets.items()}
    assert accuracies == {"changed": 50, "distractor": 0, "drop": 0, "move": 100}
    assert "change_object_accuracy" not in scores.total


def test_object_accuracy_counts_only_pairs_with_a_changed_object(no_java):
    cube = {"shape": "cube", "color": "red", "size": "large", "material": "metal"}
    moved = {"type": "move", "object": {"before": cube, "after": cube}}
    scenes = {"format_version": 1, "pairs": {"0": moved, "1": moved, "2": {"type": "distractor"}}}
    predictions = {0: "The red cube moved.", 1: "The blue cube moved.", 2: "No change."}
    scores = score_in_detail(predictions, predictions, changes=scenes, intervals=True)
    assert scores.total["change_type_accuracy"] == 100
    assert scores.total["change_object_accuracy"] == 50
    assert scores.counted["change_object_accuracy"] == 2
    assert "change_object_accuracy" not in scores.subsets["distractor"].total
    stored = json.loads(json.dumps(scores.to_json(), allow_nan=False))
    assert stored["format_version"] == 1
    assert stored["total"] == scores.total
    assert stored["subsets"]["move"]["intervals"]["change_object_accuracy"] == [0, 100]


def test_intervals_have_the_width_that_the_standard_error_predicts():
    scores = score_in_detail(
        PREDICTIONS, REFERENCES, metrics=OVERLAP, intervals=True, per_example=True
    )
    assert all(low < scores.total[name] < high for name, (low, high) in scores.intervals.items())
    rouges = [own["rouge_l"] for own in scores.per_example.values()]
    low, high = scores.intervals["rouge_l"]
    assert high - low == pytest.approx(2 * 1.96 * np.std(rouges) / len(rouges) ** 0.5, rel=0.1)
    again = score_in_detail(PREDICTIONS, REFERENCES, metrics=["cider"], intervals=True)
    assert again.intervals["cider"] == pytest.approx(scores.intervals["cider"])


def test_pairing_finds_a_difference_that_separate_intervals_would_hide():
    longer = {i: text + " big" * (int(i) % 4 == 0) for i, text in reversed(PREDICTIONS.items())}
    scores = score_in_detail(
        longer, REFERENCES, metrics=["caption_length"], baseline=PREDICTIONS, intervals=True
    )
    baseline = scores.baseline["caption_length"]
    assert scores.total["caption_length"] - baseline == pytest.approx(0.25)
    assert scores.intervals["caption_length"][0] < baseline
    margin = 1.96 * (0.25 * 0.75 / 120) ** 0.5
    expected = (0.25 - margin, 0.25 + margin)
    assert scores.difference_intervals["caption_length"] == pytest.approx(expected, abs=0.015)


def test_predictions_do_not_differ_from_themselves_in_any_subset():
    changes = {i: ["add", "distractor"][int(i) % 2] for i in PREDICTIONS}
    scores = score_in_detail(
        PREDICTIONS, REFERENCES, metrics=OVERLAP, changes=changes, baseline=PREDICTIONS
    )
    for own in [scores, *scores.subsets.values()]:
        assert own.baseline == own.total
        assert own.difference_intervals == dict.fromkeys(OVERLAP, (0, 0))


@pytest.mark.parametrize(("ours", "theirs"), [("12", "1"), ("1", "12")])
def test_a_comparison_needs_the_same_ids(ours, theirs):
    with pytest.raises(InputError, match="no caption for the id '2'"):
        score_in_detail(only(ours), REFERENCES, metrics=["cider"], baseline=only(theirs))


def test_the_quick_metrics_start_no_java_and_say_nothing(notes, no_java):
    quick = default_metrics(groups=True, changes=True, java=False)
    assert set(METRICS) - set(quick) == {"meteor", "spice", "self_retrieval", "image_text_score"}
    assert set(quick) > LOWER_IS_BETTER
    assert not notes.messages
