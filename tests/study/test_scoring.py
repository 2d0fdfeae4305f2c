"""Accuracies, the z-test, and answer files as people return them."""

import json
import shutil

import numpy as np
import pytest
from scipy import stats

from jaxcap.study.key import Key, Question
from jaxcap.study.scoring import z_test
from tests.study.stored import write_answers

# The target is photo 1. Participant 1 meets a, b, a, b, and participant 2 meets b, a, b, a.
KEY = Key(
    ["a", "b"],
    [
        Question([f"{n}{letter}" for letter in "wxyz"], 1, list(order), ["café", "two"])
        for n, order in enumerate(["ab", "ba", "ab", "ba"])
    ],
)


@pytest.fixture
def key(tmp_path):
    KEY.save(tmp_path / "key.json")
    return "--key", tmp_path / "key.json"


@pytest.mark.parametrize("counts", [(682, 1000, 619, 1000), (3, 40, 11, 25), (0, 7, 9, 9)])
def test_the_z_test_is_the_root_of_pearsons_chi_square(counts):
    hits, totals = np.array(counts[::2]), np.array(counts[1::2])
    expected = stats.chi2_contingency([hits, totals - hits], correction=False)
    z, p = z_test(*counts)
    assert z == pytest.approx(-np.sign(np.diff(hits / totals)[0]) * np.sqrt(expected.statistic))
    assert p == pytest.approx(expected.pvalue)


def test_the_z_test_gives_the_papers_verdict_and_survives_no_variance():
    assert z_test(682, 1000, 619, 1000)[1] < 0.01
    assert z_test(5, 5, 3, 3) == z_test(0, 5, 0, 3) == (0, 1)


def test_accuracy_is_the_mean_over_participants(study, key, tmp_path):
    write_answers(tmp_path / "1.json", KEY, 1, {1: 1, 2: 2, 3: 1, 4: 1})  # a 2/2, b 1/2
    write_answers(tmp_path / "2.json", KEY, 2, {1: 3, 2: 1, 3: 4, 4: 2})  # a 1/2, b 0/2
    write_answers(tmp_path / "3.json", KEY, 3, {1: 2})  # a 0/1
    output, errors = study(tmp_path, *key, "--json")
    z, p = z_test(3, 5, 1, 4)
    assert json.loads(output) == {
        "format_version": 1,
        "study": KEY.study,
        "participants": 3,
        "questions": 4,
        "chance": 25,
        "models": {
            "a": {"accuracy": 50, "hits": 3, "answers": 5, "participants": 3},
            "b": {"accuracy": 25, "hits": 1, "answers": 4, "participants": 2},
        },
        "comparisons": [{"first": "a", "second": "b", "z": z, "p": p}],
    }
    assert errors == f"{tmp_path / '3.json'} answers 1 of 4 questions.\n"
    assert study(tmp_path, *key).out.splitlines() == [
        "model     accuracy  hits  answers  participants",
        "a             50.0     3        5             3",
        "b             25.0     1        4             2",
        "(chance)      25.0",
        "",
        "two-sample z-test      z     p",
        "a against b        +1.05  0.29",
    ]


def test_a_model_that_nobody_met_has_no_accuracy(study, key, tmp_path):
    file = write_answers(tmp_path / "1.json", KEY, 1, {1: 1})
    results = json.loads(study(file, *key, "--json").out)
    assert (results["models"]["b"]["accuracy"], results["comparisons"]) == (None, [])
    assert study(file, *key).out.splitlines()[2].split() == ["b", "-", "0", "0", "0"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_may_be_renamed_and_saved_again(study, key, tmp_path, encoding):
    file = write_answers(tmp_path / "1.json", KEY)
    expected = study(file, *key)
    for own in (file, key[1]):
        text = json.dumps(json.loads(own.read_text()), indent=4, sort_keys=True, ensure_ascii=False)
        own.write_text(text, encoding, newline="\r\n")
    (tmp_path / "mail").mkdir()
    file.rename(tmp_path / "mail" / "Zoë's answers (1).txt")
    for litter in (".DS_Store", "Thumbs.db", "study.html"):
        (tmp_path / litter).write_bytes(b"\0")
    assert study(tmp_path, *key) == expected


def test_each_sitting_counts_once_with_its_last_save(study, refusal, key, tmp_path):
    last = write_answers(tmp_path / "last.json", KEY, revision=9)
    copy = shutil.copy(last, tmp_path / "copy.json")
    early = write_answers(tmp_path / "early.json", KEY, answers=dict.fromkeys(range(1, 5), 2))
    output, errors = study(early, last, copy, last, *key)
    assert output == study(last, *key).out
    assert f"{copy}: it is a copy of {last}" in errors
    assert f"{early}: it is an earlier save of {last}" in errors

    rival = write_answers(tmp_path / "rival.json", KEY, answers={1: 2}, revision=9)
    assert "disagree" in refusal(last, rival, *key)

    other = write_answers(tmp_path / "other.json", KEY, sitting="another")
    output, errors = study(last, other, *key, "--json")
    assert json.loads(output)["participants"] == 2
    assert "separate sittings of participant 1" in errors


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"study": "0123"}, "answers another study"),
        ({"format_version": 2}, "Upgrade jaxcap"),
        ({"kind": "key"}, "is a study's key, not an answer file"),
        ({"kind": []}, "is not an answer file"),
        ({"participant": 0}, '"participant" is missing, or not as'),
        ({"answers": [1, 2]}, '"answers" is missing, or not as'),
        ({"answers": {"5": 1}}, "no question '5'"),
        ({"answers": {"2": 5}}, "question 2 is 5, not a number from 1 to 4"),
        ({"answers": {"2": True}}, "question 2 is True"),
        (b"[1]", "is not an answer file"),
        (b"", "not valid JSON"),
        (b'{"format_version": 1, "kind": "ans', "not valid JSON"),
        (b"PK\3\4\0\0", "is not text"),
        pytest.param(b" " * 2**21, "too large", id="huge"),
    ],
)
def test_a_bad_answer_file_gets_one_message(refusal, key, tmp_path, content, expected):
    write_answers(tmp_path / "good.json", KEY, 2)
    file = tmp_path / "bad.json"
    if isinstance(content, bytes):
        file.write_bytes(content)
    else:
        write_answers(file, KEY, **content)
    message = refusal(tmp_path, *key)
    assert str(file) in message
    assert expected in message


def test_no_answers_are_no_result(refusal, key, tmp_path):
    assert "Found no answers" in refusal(tmp_path, *key)
    assert "absent.json does not exist" in refusal(tmp_path / "absent.json", *key)


def test_a_bad_key_gets_one_message(refusal, key, tmp_path):
    answers, stored = write_answers(tmp_path / "1.json", KEY), json.loads(key[1].read_text())
    assert "is an answer file, not a study's key" in refusal(key[1], "--key", answers)
    first, *others = stored["questions"]
    for change in (
        {"questions": others},
        {"questions": [*others, first]},
        {"questions": [first | {"target": 5}, *others]},
        {"questions": [first | {"models": ["a", "a"]}, *others]},
        {"questions": [None]},
        {"models": ["a", 1]},
        {"models": "ab"},
    ):
        key[1].write_text(json.dumps(stored | change))
        assert "edited or damaged" in refusal(answers, *key)
    key[1].write_text(json.dumps(stored | {"format_version": 2}))
    assert "Upgrade jaxcap" in refusal(answers, *key)
