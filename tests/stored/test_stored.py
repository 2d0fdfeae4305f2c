"""Folders that jaxcap 0.1.0 wrote must always open, and give what they gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxcap import InputError, fit, load_config, load_run, report
from jaxcap.features.sharing import SharedCopy
from jaxcap.report.record import read_curves
from tests.stored.inputs import write_inputs

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent
RUNS = pytest.mark.parametrize("name", ["vacc", "gdiscap"])


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@pytest.fixture
def copy(name, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(inputs)  # The stored configs' paths are relative.
    return shutil.copytree(STORED / name, tmp_path / name)


def read(file):
    return json.loads(file.read_text())


def recorded_captions(name):
    return {
        row["image_id"]: row["caption"] for row in read(STORED / name / "predictions/test.json")
    }


@RUNS
def test_a_stored_run_captions_as_recorded(name, copy):
    run, expected = load_run(copy), recorded_captions(name)
    if name == "vacc":
        pairs = [(f"pairs/bef/{id_}.png", f"pairs/aft/{id_}.png") for id_ in expected]
        results = [result for pair in pairs for result in run.caption(*pair)]
    else:
        results = run.caption(*(f"photos/images/{id_}" for id_ in expected))
    assert [result.caption for result in results] == list(expected.values())
    assert len(set(expected.values())) > 1


@RUNS
def test_a_stored_run_has_a_report(name, copy):
    page = report.write_report(copy).read_text()
    assert f"{read(copy / 'metrics.json')['test']['cider']:.1f}" in page
    assert next(iter(recorded_captions(name).values())) in page


@RUNS
def test_a_stored_run_resumes(name, copy, monkeypatch):
    monkeypatch.setattr(report, "write_report", lambda run: None)  # Slow, and tested above.
    stored = load_config(copy / "config.yaml").train.steps
    overrides = {"train.steps": stored + 2}
    if name == "vacc":  # From the stored features alone.
        prepared = shutil.copytree(STORED / "prepared", copy.parent / "prepared")
        overrides |= {"data.path": None, "data.prepared": prepared}
    fit(load_config(copy / "config.yaml", overrides), copy)

    assert (copy / "checkpoints" / str(stored + 2)).is_dir()
    before, after = (read_curves(run / "tensorboard") for run in (STORED / name, copy))
    assert after["train/loss"].items() > before["train/loss"].items()
    assert after["train/loss"][stored + 2] < 1.5 * before["train/loss"][stored]  # No fresh start.
    assert read(copy / "predictions/test.json") == read(STORED / name / "predictions/test.json")


def test_the_stored_prepared_dataset_opens():
    dataset = SharedCopy(STORED / "prepared").fetch()
    test = dataset.split("test")
    assert [(example.id, example.captions) for example in test.examples] == [
        ("6", ("the cube turned blue",)),
        ("7", ("nothing has changed",)),
    ]
    grids = dataset.features.take(np.arange(16)).values
    assert grids.shape == (16, 8, 8, 64)
    means = grids.mean((1, 2), dtype=np.float32)
    np.testing.assert_allclose(means, dataset.pooled.values[:, 0, 0], rtol=1e-5)


@pytest.mark.parametrize("name", ["vacc"])
@pytest.mark.parametrize("manifest", ["vacc/run.json", "prepared/prepared.json"])
def test_training_refuses_a_newer_format_and_leaves_it_alone(copy, manifest):
    prepared = shutil.copytree(STORED / "prepared", copy.parent / "prepared")
    file = copy.parent / manifest
    file.write_text(json.dumps(read(file) | {"format_version": 99}))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade jaxcap"):
        fit(load_config(copy / "config.yaml", {"data.prepared": prepared}), copy)
    assert read(file)["format_version"] == 99
