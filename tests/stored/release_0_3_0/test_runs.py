"""What jaxcap 0.3.0 wrote must always open, and give what it gave then."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from jaxcap import InputError, fit, load_config, load_run
from jaxcap.cli import main
from jaxcap.features.opening import open_data
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.precedent import RunSplit
from tests.stored.release_0_3_0.inputs import write_inputs

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch, without_reports):
    """The inputs and the stored folders side by side, as their relative paths expect."""
    write_inputs(tmp_path)
    for name in ("change", "gdiscap", "chinese", "polish", "regions", "prepared_regions"):
        shutil.copytree(STORED / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)


def predictions(run, split="test"):
    results = json.loads(Path(run, "predictions", f"{split}.json").read_text())
    return {result["image_id"]: result["caption"] for result in results}


def held_out(run, *overrides):
    """The test ids of the data, as `evaluate` would divide it."""
    config = load_config(f"{run}/config.yaml", overrides)
    source = open_data(config, recall=RunSplit(RunFolder(run), config, is_own=True)).source
    return [example.id for example in source.examples if example.split == "test"]


@pytest.mark.parametrize("name", ["change", "gdiscap", "chinese", "polish"])
def test_a_run_captions_as_recorded(name):
    run, expected = load_run(name), predictions(name)
    if name == "change":
        pairs = [[f"pairs/{image}" for image in id_.split(" | ")] for id_ in expected]
        results = [result for pair in pairs for result in run.caption(*pair)]
    else:
        results = run.caption(*(f"shop/{id_}" for id_ in expected))
    assert [result.caption for result in results] == list(expected.values())
    assert len(set(expected.values())) > 1


@pytest.mark.parametrize("name", ["change", "gdiscap", "chinese"])
def test_the_same_command_resumes_a_run_in_its_split_and_its_words(name, log):
    run = fit(load_config(f"{name}.yaml", {"train.steps": 42}), name)
    assert "Resuming from step 40." in log.text
    for split in ("val", "test"):
        assert predictions(name, split) == predictions(STORED / name, split)
    assert (run.config.decode.max_length, run.config.train.decay_steps) == (24, 40)
    assert not run.config.decode.no_change_threshold
    assert not RunFolder(run.path).read_vocabulary().by_characters
    assert held_out(name) == list(predictions(STORED / name))
    if name == "gdiscap":  # Its split parted photos from their copies.
        assert json.loads((run.path / "scores/test.json").read_text())["shared_images"] == 8


def test_a_run_on_misread_captions_goes_on_in_a_new_run_with_its_split():
    with pytest.raises(InputError, match=r"train\.init_from=polish"):
        fit(load_config("polish.yaml", {"train.steps": 42}), "polish")
    new = fit(load_config("polish.yaml", {"train.init_from": "polish", "train.steps": 2}), "new")
    assert "błękitna" in RunFolder(new.path).read_vocabulary().words
    assert predictions("new").keys() == predictions("polish").keys()


@pytest.mark.parametrize("name", ["change", "gdiscap", "polish"])
def test_a_run_that_never_finished_keeps_its_split_too(name):
    shutil.rmtree(f"{name}/predictions")
    assert held_out(name) == list(predictions(STORED / name))


def test_a_run_keeps_its_split_after_its_photos_folder_is_renamed():
    Path("shop/photos").rename("shop/all")
    table = Path("shop/photos.csv")
    table.write_text(table.read_text().replace("photos/", "all/"))
    assert held_out("gdiscap") == [id_.replace("photos/", "all/") for id_ in predictions("gdiscap")]


def test_a_run_keeps_its_split_for_copies_of_its_photos_under_other_names():
    lines = ["image,caption"]
    for number in range(40):
        shutil.copy(f"shop/photos/{number}.png", f"IMG_{number}.png")
        lines.append(f"IMG_{number}.png,x")
    Path("other.csv").write_text("\n".join(lines))
    expected = [id_.replace("photos/", "IMG_") for id_ in predictions("chinese")]
    assert held_out("chinese", "data.path=other.csv") == expected


@pytest.mark.parametrize("overrides", [[], ["data.path=null"]], ids=["with a table", "alone"])
def test_the_prepared_regions_serve_without_the_feature_files(overrides):
    shutil.rmtree("features")
    run = load_run("regions", [*overrides, "data.prepared=prepared_regions"])
    scores = run.evaluate(out="again", metrics=["cider"])
    assert scores["cider"] == json.loads(Path("regions/metrics.json").read_text())["test"]["cider"]
    assert predictions("again") == predictions("regions")


def test_a_new_run_on_the_prepared_regions_keeps_copies_together_where_it_has_the_photos():
    shutil.rmtree("features")
    opened = open_data(load_config("regions.yaml", "data.prepared=prepared_regions"))
    test = opened.prepare().split("test")
    assert [e.id.replace("copy", "") for e in test.examples[1::2]] == [
        e.id for e in test.examples[::2]
    ]
    np.testing.assert_array_equal(test.pooled[::2], test.pooled[1::2])
    assert len(test.examples) == 8

    shutil.rmtree("shop/photos")
    source = open_data(load_config("regions.yaml", "data.prepared=prepared_regions")).source
    assert [e.id for e in source.examples if e.split == "test"] == list(predictions("regions"))


def test_a_study_key_scores_its_answers_as_it_did(capsys):
    study = STORED / "study"
    assert main(["study", f"{study}/answers.json", "--key", f"{study}/key.json", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((study / "scores.json").read_text())


def test_files_in_a_run_shadow_no_library_when_python_is_started_there():
    for name in ("filelock", "typing", "argparse", "json"):
        Path("change", f"{name}.py").write_text("raise SystemExit('shadowed')")
    for module in (["jaxcap", "train"], ["jaxcap.train"]):
        command = [sys.executable, "-m", *module, "--help"]
        assert "--workdir" in subprocess.check_output(command, cwd="change", text=True)


def test_a_split_that_can_only_be_guessed_is_reported_and_not_recorded(log):
    shutil.rmtree("polish/predictions")
    load_run("polish").evaluate(metrics=["cider"])
    assert "has no record of its split" in log.text
    (scores,) = Path("polish").glob("evaluations/*/scores/test.json")
    assert json.loads(scores.read_text())["shared_images"] is None
    assert not Path("polish/split.json").exists()


def test_other_data_keeps_its_stated_split_although_it_has_the_runs_ids():
    Path("shop/chinese.csv").unlink()
    Path("shop/test.csv").write_text(
        "image,caption\n" + "".join(f"photos/{n}.png,x\n" for n in range(40))
    )
    assert len(held_out("chinese", "data.path=shop/test.csv")) == 40
