"""Results and runs meet changed defaults and changed data."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxcap.base.files import read_json
from tests import toys
from tests.stored.release_0_3_0.inputs import SWEEP, write_inputs
from tests.sweeps.stored import write_version_1

STORED = Path(__file__).parents[1] / "stored" / "release_0_3_0"
TABLES = Path("runs/sweeps/tables")
PLAIN = "dataset: walls\nrows: [{name: plain, config: %s.yaml}]"


@pytest.fixture
def inputs(tmp_path):
    write_inputs(tmp_path)


@pytest.fixture
def release(inputs, tmp_path):
    shutil.copytree(STORED / "sweep" / "results", tmp_path / "results")


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).glob("*.*")}


def table():
    return (TABLES / "sweep.md").read_text(encoding="utf-8")


def replace_a_photo():
    toys.write_image(Path("shop/photos/3.png"), "red", np.random.RandomState(9))


@pytest.mark.parametrize("flags", [["--no-train"], []])
def test_the_sweep_of_release_0_3_0_gives_its_tables_from_the_same_file(
    sweep, release, trainer, flags
):
    assert sweep(SWEEP, *flags) == 0
    assert contents(TABLES).items() > contents(STORED / "sweep").items()
    assert contents("results") == contents(STORED / "sweep" / "results")
    assert not trainer.configs


def test_no_new_row_joins_results_on_a_split_that_is_no_longer_drawn(
    sweep, release, trainer, capsys
):
    assert sweep(SWEEP + "  - {name: new, config: gdiscap.yaml}") == 2
    said = capsys.readouterr().err
    assert "'plain', 'contrast' have a split that an earlier release drew" in said
    assert "were left out: new, seed 0" in said
    assert not trainer.configs


def test_results_of_release_0_3_0_on_other_captions_are_only_shown(sweep, release, capsys):
    pins = ["data.max_caption_length=24", "decode.max_length=24"]
    photos = Path("shop/photos.csv")
    photos.write_text(photos.read_text().replace("wall", "door"))
    assert sweep(SWEEP, *pins) == 2
    assert "on other examples or captions" in capsys.readouterr().err
    assert sweep(SWEEP, "--no-train", *pins) == 0
    assert "| plain | 1 |" in table()
    assert "on other examples or captions" in table()


def test_results_of_release_0_3_0_do_not_outlive_their_photos(sweep, release, capsys):
    assert sweep(SWEEP, "--no-train") == 0
    replace_a_photo()
    assert sweep(SWEEP, "--no-train") == 2
    assert "is a result on other examples, captions or images" in capsys.readouterr().err


@pytest.mark.parametrize("data", ["absent", "longer", "unspaced"])
def test_the_former_length_is_not_taken_for_an_open_one_without_proof(sweep, release, data):
    photos = Path("shop/photos.csv")
    wall = "墙" if data == "unspaced" else "very " * 30
    photos.write_text(photos.read_text().replace("wall", wall), encoding="utf-8")
    if data == "absent":
        photos.unlink()
    assert sweep(SWEEP, "--no-train") == 0
    assert "| plain | 0 of 1 |" in table()
    pins = ["data.max_caption_length=24", "decode.max_length=24"]
    assert f"To use them, set {' '.join(pins)} in the overrides" in table().replace("\\", "")
    assert sweep(SWEEP, "--no-train", *pins) == 0
    assert "| contrast | 1 |" in table()
    assert "To use them" not in table()
    assert ("for one word" in table()) == (data == "unspaced")


def test_a_half_finished_run_of_release_0_3_0_is_resumed_in_its_folder(sweep, inputs, trainer):
    method = read_json(STORED / "sweep/results/transformer-6f4c25355b2c771c-seed0.json")["method"]
    key = write_version_1(Path("gone"), "transformer", method | {"decode.distinctiveness": 0.5})
    run = shutil.copytree(STORED / "gdiscap", Path("runs/sweeps", key))
    (run / "metrics.json").unlink()
    assert sweep(PLAIN % "gdiscap") == sweep(PLAIN % "gdiscap") == 0
    assert [config.data.max_caption_length for config in trainer.configs] == [24]
    assert list(contents("results")) == [f"{key}.json"]


def test_the_user_is_told_what_to_pin_for_a_row_and_for_its_stage(sweep, capsys):
    common = {"dataset": "photos", "features": "timm/resnet50.a1_in1k"}
    stage = write_version_1(
        Path("results"),
        "vsepp",
        common | {"model.name": "vsepp", "train.best_metric": "recall_sum"},
    )
    method = common | {"model.name": "m2", "data.groups": stage, "data.max_caption_length": 15}
    write_version_1(Path("results"), "m2", method)
    Path("stage.yaml").write_text("model.name: vsepp\ntrain.best_metric: recall_sum\n")
    Path("m2.yaml").write_text("model.name: m2\ndata.groups: stage.yaml\n")
    text = "dataset: photos\nrows: [{name: a, config: m2.yaml}]"
    assert sweep(text, "--no-train") == 0
    of_stage, of_row = capsys.readouterr().out.splitlines()[-2:]
    assert "'stage.yaml'" in of_stage
    assert "set data.max_caption_length=24 decode.max_length=24 in a config" in of_stage
    assert "set data.max_caption_length=15 decode.max_length=24 in the overrides" in of_row

    with Path("stage.yaml").open("a") as file:
        file.write("data.max_caption_length: 24\ndecode.max_length: 24")
    assert sweep(text, "--no-train", "data.max_caption_length=15", "decode.max_length=24") == 0
    assert "| a | 1 | 33.0 |" in table()


def test_a_result_under_other_defaults_for_pairs_is_named_and_not_reused(sweep, trainer, capsys):
    text = "rows: [{config: scenes/vacc}]"
    pins = ["train.decay_steps=8000", "train.identical_pairs=0.77"]
    assert sweep(text, "train.steps=50", *pins) == 0
    assert sweep(text, "train.steps=50") == 0
    assert f"set {' '.join(pins)} in the overrides" in capsys.readouterr().err
    assert len(trainer.configs) == len(contents("results")) == 2


@pytest.mark.parametrize("hiding", [[], ["data.skip_broken=true"], ["data.prepared=kept"]])
def test_a_result_does_not_outlive_its_photos(sweep, inputs, trainer, capsys, hiding):
    assert sweep(PLAIN % "gdiscap", *hiding) == 0
    moved = shutil.copytree("shop", "moved") + "/photos.csv"
    replace_a_photo()
    assert sweep(PLAIN % "gdiscap", *hiding, f"data.path={moved}") == 0
    for flags in ([], ["--no-train"]):
        assert sweep(PLAIN % "gdiscap", *flags, *hiding) == 2
        assert "is a result on other examples, captions or images" in capsys.readouterr().err
    assert len(trainer.configs) == 1


@pytest.mark.parametrize("work", ["result", "run"])
def test_no_work_outlives_its_precomputed_features(sweep, inputs, trainer, capsys, work):
    trainer.interrupt_at = 1 if work == "run" else None
    sweep(PLAIN % "regions")
    moved = shutil.copytree("features", "moved")
    assert sweep(PLAIN % "regions", "--no-train", f"features.path={moved}") == 0
    np.savez("features/3.npz", feat=np.load("features/3.npz")["feat"] + 1)
    assert sweep(PLAIN % "regions") == 2
    assert f"is a {work} on other examples, captions or features" in capsys.readouterr().err
