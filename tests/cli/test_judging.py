"""`score`, `evaluate` and `data.groups=siglip` with a tiny judge."""

import json
import shutil

import numpy as np
import pytest

import jaxcap
from jaxcap.cli import main
from jaxcap.inference.judge import Judge
from tests import toys
from tests.backbones import tiny_siglip

BOTH = "self_retrieval,image_text_score"
# Each id is as `jaxcap caption --out FILE.json` would give it.
NAMES = {
    12: "images/12.jpg",
    42: "COCO_val2014_000000000042.jpg",
    "shop/red.png": "shop/red.png",
    "007": "007.png",
}


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    return Judge(tiny_siglip.write(tmp_path_factory.mktemp("siglip")))


@pytest.fixture
def command(capsys):
    """Gives the printed JSON, or the one message of a refusal."""

    def run(*words, status=0):
        capsys.readouterr()
        assert main([*map(str, words), "--json"]) == status
        output, errors = capsys.readouterr()
        return errors if status else json.loads(output)

    return run


@pytest.fixture
def photos(tmp_path):
    for name, colour in zip(NAMES.values(), toys.COLOURS, strict=True):
        toys.write_image(tmp_path / "photos" / name, colour, np.random.default_rng(0))
    return tmp_path / "photos"


def write(file, value):
    file.write_text(json.dumps(value))
    return file


def expected(judge, files, captions, groups):
    cosines = judge.captions(captions) @ judge.photos(files).T
    wins = [row[own] > row[groups[own]].max() for own, row in enumerate(cosines)]
    scores = {"self_retrieval": np.mean(wins), "image_text_score": cosines.diagonal().mean()}
    return pytest.approx({name: 100 * value for name, value in scores.items()}, abs=1e-3)


def test_score_finds_the_photos_of_its_ids_and_needs_no_references(command, judge, photos):
    captions = {id_: f"A {colour} wall." for id_, colour in zip(NAMES, toys.COLOURS, strict=True)}
    results = [{"image_id": id_, "caption": caption} for id_, caption in captions.items()]
    words = ["score", "--predictions", write(photos.parent / "out.json", results)]
    words += ["--images", photos, "--judge", judge.name, "--metrics", BOTH]
    inputs = judge, [photos / name for name in NAMES.values()], list(captions.values())

    scores = command(*words)
    assert scores == expected(*inputs, [[n for n in range(4) if n != own] for own in range(4)])
    assert scores == jaxcap.score(captions, images=photos, judge=judge.name, metrics=BOTH)

    names = list(NAMES.values())  # A dataset's groups name photos by their paths.
    groups = write(photos.parent / "groups.json", {n: [names[i - 1]] for i, n in enumerate(names)})
    details = photos.parent / "details.json"
    scores = command(*words, "--groups", groups, "--intervals", "--details", details)
    assert scores == expected(*inputs, [[3], [0], [1], [2]])
    stored = json.loads(details.read_text())
    assert stored["intervals"].keys() == stored["per_example"]["12"].keys() == scores.keys()


def test_score_refuses_before_it_downloads_the_judge(command, photos):
    def refusal(id_, *words):
        file = write(photos.parent / "out.json", {id_: "a wall"})
        return command("score", "--predictions", file, *words, status=2)

    assert "no photo for the id '13'" in refusal(13, "--images", photos, "--metrics", BOTH)
    assert "is no folder" in refusal(12, "--images", photos / "absent", "--metrics", BOTH)
    assert "--images FOLDER --metrics" in refusal(12)
    assert "A judge needs the photos" in refusal(12, "--judge", "example/judge")
    shutil.copy(photos / "007.png", photos / "shop" / "12.png")
    assert "fits both" in refusal(12, "--images", photos, "--metrics", BOTH)


def evaluated(judge, out, images):
    """What the stored captions of a test split score, in its stored groups."""
    results = json.loads((out / "predictions/test.json").read_text())
    groups = json.loads((out / "groups/test.json").read_text())
    ids = [str(result["image_id"]) for result in results]
    places = [list(map(ids.index, groups[id_])) for id_ in ids]
    return expected(judge, [images / id_ for id_ in ids], [r["caption"] for r in results], places)


def test_evaluate_judges_in_the_runs_groups_beside_other_metrics(
    command, judge, group_run, tmp_path
):
    assert "self_retrieval" not in (group_run.path / "metrics.json").read_text()
    words = ["evaluate", "--run", group_run.path, "--out", tmp_path, "--judge", judge.name]
    scores = command(*words, "--metrics", f"cider,{BOTH}")
    assert scores.pop("cider") > 0
    assert scores == evaluated(judge, tmp_path, group_run.path.parent / "data/images")
    stored = json.loads((tmp_path / "scores/test.json").read_text())
    assert stored["intervals"].keys() == {"cider", *scores}
    assert stored["judge"] == judge.name
    assert "A judge is only for" in command(*words, status=2)


@pytest.mark.parametrize("captioned", [0, 3, 7])
def test_evaluate_judges_photos_without_captions(command, judge, group_run, tmp_path, captioned):
    rows, rng = [], np.random.default_rng(1)
    for number, colour in enumerate([*toys.COLOURS] * 3):
        toys.write_image(tmp_path / f"{number}.png", colour, rng)
        split = "train" if number == 11 else "test"
        sentences = [{"raw": "a wall"}] * (number < captioned or split == "train")
        rows.append({"filename": f"{number}.png", "split": split, "sentences": sentences})
    data = write(tmp_path / "dataset.json", {"images": rows})
    out = tmp_path / "out"
    words = ["evaluate", "--run", group_run.path, "--out", out, f"data.path={data}"]
    scores = command(*words, "--judge", judge.name, "--metrics", BOTH)
    assert json.loads((out / "scores/test.json").read_text())["counted"] == dict.fromkeys(
        scores, 11
    )
    if not captioned:
        assert scores == evaluated(judge, out, tmp_path)
        assert f"or use --metrics {BOTH}" in command(*words, status=2)
        assert "has no captions" in command(*words, "--metrics", "cider", status=2)


def test_evaluate_refuses_to_judge_pairs(command, change_run):
    message = command("evaluate", "--run", change_run.path, "--metrics", BOTH, status=2)
    assert "not of pairs" in message


@pytest.mark.slow
def test_siglip_groups_a_run_which_then_needs_no_judge(
    command, judge, group_config, group_run, tmp_path, monkeypatch, without_reports
):
    monkeypatch.setattr("jaxcap.inference.judge.DEFAULT_JUDGE", judge.name)
    config = jaxcap.load_config(group_config, ["data.groups=siglip"])
    run = jaxcap.fit(config, tmp_path / "run")
    groups = json.loads((run.path / "groups/test.json").read_text())
    vectors = judge.photos([group_config.parent / "data/images" / id_ for id_ in groups])
    nearest = np.argsort(-vectors @ vectors.T)[:, 1:6]
    assert list(map(set, groups.values())) == [{list(groups)[n] for n in row} for row in nearest]

    command(
        "evaluate",
        "--run",
        group_run.path,
        "--out",
        tmp_path / "other",
        "--metrics",
        "cider",
        "data.groups=siglip",
    )
    assert json.loads((tmp_path / "other/groups/test.json").read_text()) == groups
    monkeypatch.undo()
    monkeypatch.setattr("jaxcap.inference.retriever.Judge", lambda: pytest.fail("It judged."))
    assert command("evaluate", "--run", run.path, "--metrics", "cider_rank")


@pytest.mark.slow
def test_features_without_their_photos_cannot_be_judged(
    command, group_config, tmp_path, without_reports
):
    data = shutil.copytree(group_config.parent / "data", tmp_path / "data")
    (tmp_path / "features").mkdir()
    for number, photo in enumerate(sorted((data / "images").iterdir())):
        grid = np.random.default_rng(number).normal(size=(64, 8, 8)).astype(np.float32)
        np.save(tmp_path / "features" / f"{photo.name}.npy", grid)
        photo.unlink()
    keys = [f"data.path={data}", f"features.path={tmp_path / 'features'}", "train.steps=1"]
    with pytest.raises(jaxcap.InputError, match="SigLIP needs photos"):
        jaxcap.fit(jaxcap.load_config(group_config, [*keys, "data.groups=siglip"]), tmp_path / "a")
    run = jaxcap.fit(jaxcap.load_config(group_config, keys), tmp_path / "run")
    message = command("evaluate", "--run", run.path, "--metrics", BOTH, status=2)
    assert "SigLIP needs photos" in message
