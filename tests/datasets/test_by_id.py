import json

import numpy as np
import pytest

from jaxcap.base.errors import InputError
from jaxcap.metrics import score

PREDICTIONS = {1: "a red cat", 2: "a dog runs"}
REFERENCES = {1: ["a red cat sits", "a cat"], 2: ["the dog runs"]}
METRICS = ["bleu_2", "cider"]


def records(captions, as_id):
    return [{"image_id": as_id(i), "caption": text} for i, own in captions.items() for text in own]


@pytest.mark.parametrize(
    "predictions",
    [
        {"2": "a dog runs", "1": "a red cat"},
        {np.int64(1): ["a red cat"], 2.0: ("a dog runs",)},
        {1: [{"caption": "a red cat"}], 2: [{"caption": "a dog runs"}]},
        [
            {"image_id": "1", "caption": "A red\ncat."},
            {"image_id": 2, "caption": "a dog\truns\r\n"},
        ],
    ],
)
@pytest.mark.parametrize(
    "references",
    [REFERENCES, records(REFERENCES, int), {"images": [], "annotations": records(REFERENCES, str)}],
)
def test_every_format_gives_the_same_scores(predictions, references):
    expected = score(PREDICTIONS, REFERENCES, metrics=METRICS)
    assert min(expected.values()) > 0
    assert score(predictions, references, metrics=METRICS) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_in_common_encodings(tmp_path, encoding):
    path = tmp_path / "my predictions.json"
    path.write_text(json.dumps({1: "un café"}, ensure_ascii=False), encoding=encoding)
    assert score(path, {1: ["un café"]}, metrics=["rouge_l"]) == {"rouge_l": 100}


def test_an_accent_matches_however_it_is_saved():
    assert score({1: "cafe\u0301"}, {1: ["caf\xe9"]}, metrics=["rouge_l"]) == {"rouge_l": 100}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"predictions": {1: "a", 7: "b"}}, "predictions: no references for the id '7'"),
        ({"predictions": dict.fromkeys(range(3, 9), "")}, "ids '3', '4', '5' and 3 more"),
        ({"predictions": records({1: ["a", "b"]}, int)}, "id '1' has 2 predictions"),
        ({"predictions": {1: "a", "1": "b"}}, "id '1' appears twice"),
        ({"predictions": {1: None}}, "id '1' has None in place of a caption"),
        ({"predictions": {1: "a", 2: []}}, "id '2' has 0 predictions"),
        ({"predictions": {1: ["a", "red", "cat"]}}, "id '1' has 3 predictions"),
        ({"predictions": [{"image_id": 1, "text": "a"}]}, "id '1' has .* in place of a caption"),
        ({"predictions": [{"image_id": 1.5, "caption": "a"}]}, "1.5 is not an id"),
        ({"predictions": [{"image_id": True, "caption": "a"}]}, "True is not an id"),
        ({"predictions": ["a red cat"]}, 'entry 1 has no "image_id"'),
        ({"predictions": []}, "found no captions"),
        ({"predictions": "absent.json"}, "absent.json does not exist"),
        ({"references": {1: ["a"], 2: []}}, "no references for the id '2'"),
        ({"references": {1: [["a", "cat"]], 2: ["a"]}}, "references: the id '1' has"),
        ({"groups": {1: [2], 2: [9]}}, "group of '2' holds the id '9', without references"),
        ({"groups": {1: [2]}}, "no group for the id '2'"),
        ({"groups": {1: [2, "2"], 2: [1]}}, "group of '1' repeats the id '2'"),
        ({"groups": {1: [1], 2: [1]}}, "group of '1' holds that id itself"),
        ({"groups": {1: "2", 2: [1]}}, "group of '1' is '2'"),
        ({"groups": [[1, 2]]}, "must be a map"),
        ({"changes": {1: "add"}}, "no change for the id '2'"),
        ({"changes": {1: "colour", 2: "add"}}, "unknown type 'colour'. Did you mean 'color'"),
        ({"changes": {"add": [1, 2], "drop": [1]}}, "id '1' is under 'add' and 'drop'"),
        ({"changes": {1: {"type": "add", "object": "cube"}}}, "\"object\" of '1'"),
        ({"changes": {"format_version": 2, "pairs": {}}}, "Upgrade jaxcap"),
        ({"metrics": ["bleu4"]}, "Did you mean 'bleu_4'"),
        ({"metrics": []}, "No metric"),
        ({"metrics": ["cider_rank"]}, "--groups"),
        ({"metrics": ["change_type_accuracy"]}, "--changes"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(InputError, match=message):
        score(
            **{"predictions": PREDICTIONS, "references": REFERENCES, "metrics": METRICS} | mistake
        )
