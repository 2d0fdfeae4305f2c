"""`train`, `caption`, `evaluate` and `prepare`, as a user types them."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jaxcap.cli import COMMANDS, main


@pytest.fixture
def jaxcap(capsys):
    def run(*words):
        capsys.readouterr()
        assert main(list(map(str, words))) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def refusal(capsys):
    """Runs a command that must give status 2 and one message, and returns that message."""

    def run(*words):
        capsys.readouterr()
        assert main(list(map(str, words))) == 2
        output, errors = capsys.readouterr()
        assert output == ""
        assert errors.count("error:") == 1
        assert "Traceback" not in errors
        return errors.splitlines()[-1]

    return run


def python(*words):
    command = [sys.executable, *map(str, words)]
    root = Path(__file__).parents[2]
    return subprocess.run(command, capture_output=True, text=True, cwd=root, timeout=300)


@pytest.mark.slow
def test_quickstart_runs_from_nothing_and_suggests_a_command_that_works(
    toy_backbone, tmp_path, jaxcap
):
    small = [
        *("data.scenes.pairs=24", "data.scenes.image_width=48", "data.scenes.image_height=32"),
        *(f"features.backbone={toy_backbone}", "features.stage=2"),
        *("features.image_height=32", "features.image_width=32"),
        *("model.width=8", "train.steps=2", "train.batch_size=8"),
    ]
    trained = python("-m", "jaxcap.train", "--config", "quickstart", "--workdir", tmp_path, *small)
    assert trained.returncode == 0, trained.stderr
    for part in ("model:", "truth:", "not CLEVR-DC", "change_object_accuracy"):
        assert part in trained.stdout
    assert "tensorflow" not in trained.stderr.lower()

    suggested = shlex.split(trained.stdout.splitlines()[-1])
    first = json.loads((tmp_path / "predictions" / "test.json").read_text())[0]
    assert jaxcap(*suggested[suggested.index("caption") :]) == first["caption"] + "\n"


def test_a_group_run_captions_one_photo_or_many(group_run, group_config, jaxcap):
    photos = [str(group_config.parent / "data" / "images" / f"{id_}.jpg") for id_ in range(56, 62)]
    assert jaxcap("caption", "--run", group_run.path, photos[0]) == "a red wall\n"
    colours = ["red", "green", "blue", "grey", "red", "green"]
    output = jaxcap("caption", "--run", group_run.path, *photos, "decode.method=greedy", "--json")
    assert json.loads(output) == [
        {"images": [photo], "caption": f"a {colour} wall"}
        for photo, colour in zip(photos, colours, strict=True)
    ]


def test_evaluate_repeats_the_runs_scores_and_keeps_other_decoding_apart(
    change_run, tmp_path, jaxcap
):
    run = shutil.copytree(change_run.path, tmp_path / "run")
    stored = (run / "metrics.json").read_text()
    evaluate = ("evaluate", "--run", run, "--metrics", "cider", "--json")
    cider = json.loads(stored)["test"]["cider"]
    assert json.loads(jaxcap(*evaluate)) == {"cider": cider}
    assert json.loads(jaxcap(*evaluate, "--out", tmp_path, "decode.batch_size=3"))["cider"] == cider
    assert (tmp_path / "predictions" / "test.json").exists()

    hot = jaxcap(*evaluate, "decode.method=sample", "decode.temperature=50")
    assert json.loads(hot)["cider"] < cider
    assert json.loads((run / "metrics.json").read_text()) == json.loads(stored)
    assert len(list(run.glob("evaluations/*/metrics.json"))) == 1


def test_evaluate_refuses_a_metric_that_does_not_apply(change_run, refusal):
    evaluate = ("evaluate", "--run", change_run.path, "--metrics")
    assert "Did you mean 'cider'" in refusal(*evaluate, "cidre")
    assert "does not apply" in refusal(*evaluate, "dis_word_rate")


def test_prepare_prints_the_prepared_folder(group_config, jaxcap):
    folder = Path(jaxcap("prepare", "--config", group_config).strip())
    assert json.loads((folder / "prepared.json").read_text())["splits"]["val"]["examples"] == 8


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.path=nowhere", "nowhere does not exist"),
        ("data.path=", "Add data.path=FOLDER"),
        ("train.stesp=3", "Did you mean 'train.steps'?"),
        ("train.steps", "Write section.key=value"),
        ("train.batch_size=12", "does not divide among 8 devices"),
        ("train.best_metric=cider_rank", "does not compute"),
        ("data.min_word_count=999", "Lower data.min_word_count"),
        ("features.backbone=example/absent", "example/absent has not been downloaded yet"),
    ],
)
def test_train_refuses_a_mistake_and_leaves_no_folder(
    change_config, tmp_path, refusal, override, message
):
    run = tmp_path / "run"
    assert message in refusal("train", "--config", change_config, "--workdir", run, override)
    assert not run.exists()


def test_train_refuses_broken_or_unfitting_data(change_config, group_config, tmp_path, refusal):
    data = shutil.copytree(change_config.parent / "data", tmp_path / "data")
    (data / "aft" / "5.png").write_text("not an image")
    rest = ("--workdir", tmp_path / "run", f"data.path={data}")
    assert "aft/5.png" in refusal("train", "--config", change_config, *rest)
    assert "describes single photos" in refusal("train", "--config", group_config, *rest)


def test_train_leaves_a_folder_that_is_not_its_own_untouched(change_run, change_config, refusal):
    stored = (change_run.path / "config.yaml").read_text()
    train = ("train", "--config", change_config, "--workdir")
    assert "model.width is 16 there and 8 here" in refusal(*train, change_run.path, "model.width=8")
    assert (change_run.path / "config.yaml").read_text() == stored
    assert "is not a run" in refusal(*train, change_config.parent / "data")


def test_caption_refuses_mistakes(change_run, change_config, tmp_path, refusal):
    image = change_config.parent / "data" / "bef" / "0.png"
    caption = ("caption", "--run", change_run.path, image)
    assert "takes two images" in refusal(*caption)
    assert "absent.png does not exist" in refusal(*caption, "absent.png")
    assert "Cannot read the image" in refusal(*caption, change_config)
    assert "model.width was fixed" in refusal(*caption, image, "model.width=4")
    assert "has no run.json" in refusal("caption", "--run", tmp_path, image)


@pytest.mark.slow
def test_heavy_libraries_are_imported_only_where_they_are_needed():
    script = f"""
import contextlib, sys
from jaxcap.cli import main
for command in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
assert not {{"jax", "tensorflow"}} & set(sys.modules)
import jaxcap.decoding, jaxcap.losses, jaxcap.models, jaxcap.inference.run
import jaxcap.training.captioning, jaxcap.training.step
assert "tensorflow" not in sys.modules
"""
    result = python("-c", script)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("usage: jaxcap") == len(COMMANDS)
