"""The design, the page's source and the key."""

import collections
import json
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

from jaxcap.study.key import draw_study, read_key
from tests.study.stored import GROUPS, IDS, embedded, number_of, picture, write_answers, write_model


def drawn(models="abc", count=50, seed=0):
    """From overlapping groups of six among 1,000 photos."""
    groups = {str(n): [str((n + step) % 1000) for step in range(1, 6)] for n in range(1000)}
    captions = {model: {id_: f"{model} {id_}" for id_ in groups} for model in models}
    return draw_study(captions, groups, count, seed), groups


def test_every_model_describes_every_target_and_nobody_meets_a_photo_twice():
    key, groups = drawn()
    photos = [id_ for question in key.questions for id_ in question.photos]
    assert len(set(photos)) == len(photos) == 300
    for question in key.questions:
        target = question.photos[question.target - 1]
        assert set(question.photos) == {target, *groups[target]}
        assert sorted(question.models) == ["a", "b", "c"]
        assert question.captions == [f"{model} {target}" for model in question.models]
    for form in range(3):
        met = collections.Counter(question.models[form] for question in key.questions)
        assert sorted(met.values()) == [16, 17, 17]


def test_no_place_favours_the_target_or_a_model():
    keys = [drawn("ab", seed=seed)[0] for seed in range(40)]
    targets = np.array([[question.target for question in key.questions] for key in keys])
    np.testing.assert_allclose(np.bincount(targets.ravel())[1:] / targets.size, 1 / 6, atol=0.03)
    is_a = np.array([[question.models[0] == "a" for question in key.questions] for key in keys])
    assert np.abs(is_a.mean(axis=0) - 0.5).max() < 0.3
    assert (is_a[:, 1:] == is_a[:, :-1]).mean() == pytest.approx(0.5, abs=0.05)


def test_the_page_shows_what_the_key_says_and_names_nothing(study, models, tmp_path):
    output, errors = study(*models, "--out", tmp_path)
    page, key = tmp_path / "study.html", read_key(tmp_path / "key.json")
    assert output == f"{page}\n"
    assert "6 questions, not 50" in errors
    assert key.models == ["plain", "sharp"]
    shown = embedded(page)
    assert set(shown) == {"format_version", "id", "questions"}
    for seen, question in zip(shown["questions"], key.questions, strict=True):
        assert set(seen) == {"captions", "photos"}
        assert seen["captions"] == question.captions
        assert [IDS[number_of(photo)] for photo in seen["photos"]] == question.photos
    assert not [word for word in ("plain", "sharp", "secret", "seed") if word in page.read_text()]


def test_the_seed_decides_the_page_and_the_names_do_not(study, models, tmp_path):
    renamed = [f"{name}={folder}" for name, folder in zip("zy", models, strict=True)]
    commands = {"first": models, "again": models, "named": renamed, "other": [*models, "--seed", 1]}
    for name, words in commands.items():
        study(*words, "--questions", 4, "--out", tmp_path / name)
    pages, keys = (
        {name: (tmp_path / name / file).read_text() for name in commands}
        for file in ("study.html", "key.json")
    )
    assert pages["first"] == pages["again"] == pages["named"] != pages["other"]
    assert keys["first"] == keys["again"]
    assert json.loads(keys["named"])["models"] == ["z", "y"]
    assert len(json.loads(keys["first"])["questions"]) == 4


def test_photos_are_upright_small_and_without_metadata(study, refusal, models, data, tmp_path):
    own = shutil.copytree(data, tmp_path / "data")
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.ImageDescription: "the answer"})
    Image.new("RGB", (800, 200)).save(own / IDS[0], "JPEG", exif=exif)
    study(*models, "--data", own, "--out", tmp_path / "study")
    questions = embedded(tmp_path / "study" / "study.html")["questions"]
    (photo,) = (
        picture(p) for question in questions for p in question["photos"] if not number_of(p)
    )
    assert photo.size == (100, 400)
    assert not photo.getexif()

    (own / IDS[1]).write_bytes((data / IDS[1]).read_bytes()[:45])
    assert IDS[1] in refusal(*models, "--data", own, "--out", tmp_path / "broken")
    assert not (tmp_path / "broken").exists()


@pytest.mark.parametrize("name", ["key.json", "study.html"])
def test_a_key_or_a_page_is_never_replaced(refusal, models, tmp_path, name):
    (tmp_path / name).write_text("precious")
    assert f"{name} exists" in refusal(*models, "--out", tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_a_page_that_cannot_be_written_leaves_no_key(refusal, models, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("No space left")

    monkeypatch.setattr("jaxcap.study.writing.write_text", fail)
    assert "No space left" in refusal(*models, "--out", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_each_refusal_names_a_remedy_that_works(study, refusal, models, tmp_path):
    run, evaluation = models
    assert "Add --data" in refusal(evaluation, "--out", tmp_path / "a")
    study(evaluation, "--data", run, "--out", tmp_path / "a")

    pairs = {id_: others[:1] for id_, others in GROUPS.items()}
    other = write_model(tmp_path / "seed=1" / "plain", groups=pairs)
    assert "both called 'plain'" in refusal(run, other, "--out", tmp_path / "b")
    words = [run, f"other={other}", "--out", tmp_path / "b"]
    assert "hold different groups" in refusal(*words)
    study(*words, "--groups", other / "groups" / "test.json")
    assert len(read_key(tmp_path / "b" / "key.json").questions[0].photos) == 2


def test_other_mistakes_get_one_message(refusal, models, tmp_path):
    run, out = models[0], ("--out", tmp_path / "study")
    moved = write_model(tmp_path / "moved", data=tmp_path / "gone")
    (strangers := tmp_path / "groups.json").write_text(json.dumps({"x": ["y"]}))
    (lacking := tmp_path / "lacking.json").write_text(json.dumps({IDS[0]: ["y"]}))
    for expected, words in {
        "is no folder": [tmp_path / "absent", *out],
        "has no predictions/val.json": [run, "--split", "val", *out],
        "has no groups/test.json": [write_model(tmp_path / "change", groups=None), *out],
        "broken character": [write_model(tmp_path / "broken", "\ud800"), *out],
        "Say where it is with --data": [moved, *out],
        "No photo has both": [run, "--groups", strangers, *out],
        "has no photo 'y'": [run, "--groups", lacking, *out],
        "--questions must be at least 1": [run, "--questions", 0, *out],
        "--seed must be at least 0": [run, "--seed", -1, *out],
        "--json is for scoring": [run, "--json", *out],
        "--seed is for writing": [run, "--seed", 0, "--key", strangers],
        "Name a folder": [run, "--out", tmp_path / "study.html"],
    }.items():
        assert expected in refusal(*words)
    assert not (tmp_path / "study").exists()


def test_everything_may_lie_in_a_bucket(study, models, data, bucket, tmp_path):
    study(bucket.upload(models[0]), "--data", bucket.upload(data), "--out", bucket / "study")
    write_answers(tmp_path / "sent" / "1.json", read_key(bucket.folder / "study" / "key.json"))
    words = [bucket.upload(tmp_path / "sent"), "--key", bucket / "study/key.json", "--json"]
    assert json.loads(study(*words).out)["models"]["plain"]["accuracy"] == 100


def test_photos_are_found_in_a_table_without_splits_by_the_runs_encoding(study, data, tmp_path):
    own = shutil.copytree(data, tmp_path / "data")
    rows = "".join(f"{id_},a wall\n" for id_ in IDS)
    (own / "captions.csv").write_text(f"zdjęcie,caption\n{rows}", encoding="utf-16-le")
    run = write_model(tmp_path / "run", data=own)
    config = {"path": str(own), "encoding": "utf-16-le", "columns": {"image": "zdjęcie"}}
    (run / "config.yaml").write_text(json.dumps({"data": config}))
    study(run, "--out", tmp_path / "study")
    assert len(read_key(tmp_path / "study" / "key.json").questions) == 6
    assert tmp_path.name not in (tmp_path / "study" / "study.html").read_text()
