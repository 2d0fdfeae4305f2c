"""Whole runs on toy data: learning, the run folder, resuming and divergence."""

import json
import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from jaxcap import InputError, fit, load_config, load_run, score
from jaxcap.base.errors import DivergenceError
from jaxcap.datasets import read_dataset
from jaxcap.runs.checkpoints import Checkpoints
from jaxcap.training.captioning import CrossEntropyObjective
from tests import toys
from tests.training.trainers import latest_params

pytestmark = pytest.mark.slow


def read(file):
    return json.loads(file.read_text())


def test_vacc_learns_and_writes_the_run_folder(change_run, change_config):
    truth = read(change_config.parent / "data" / "captions.json")
    expected = [{"image_id": id_, "caption": truth[str(id_)][0]} for id_ in range(56, 67)]
    assert read(change_run.path / "predictions" / "test.json") == expected
    assert read(change_run.path / "metrics.json")["test"]["change_type_accuracy"] == 100
    assert read(change_run.path / "run.json")["format_version"] == 2
    lengths = {"data.max_caption_length": 4}  # Of the longest caption.
    assert load_config(change_run.path / "config.yaml") == load_config(change_config, lengths)
    tags = EventAccumulator(str(change_run.path / "tensorboard")).Reload().Tags()
    assert {"train/loss", "train/cycle", "val/cider"} <= {*tags["tensors"], *tags["scalars"]}


def test_gdiscap_learns_and_is_scored_for_distinctiveness(group_run):
    results = read(group_run.path / "predictions" / "test.json")
    colours = list(toys.COLOURS)
    assert [r["caption"] for r in results] == [f"a {colours[i % 4]} wall" for i in range(56, 67)]

    references = {e.id: e.captions for e in read_dataset(group_run.config.data.path).examples}
    groups, stored = group_run.path / "groups" / "test.json", read(group_run.path / "metrics.json")
    assert {"cider", "cider_rank", "cider_btw"} <= set(stored["test"])
    assert score(results, references, groups=groups, metrics=stored["test"]) == stored["test"]


def test_a_folder_without_a_checkpoint_takes_another_config(change_run, change_config, tmp_path):
    run = shutil.copytree(change_run.path, tmp_path / "run")
    shutil.rmtree(run / "checkpoints")
    assert fit(load_config(change_config, ["train.steps=1", "decode.max_length=2"]), run).step == 1


def test_the_latest_two_and_the_best_checkpoint_are_kept_across_restarts(tmp_path):
    for step, merit in enumerate([None, 1.0, 5.0, None, 3.0, None], start=1):
        with Checkpoints(tmp_path) as checkpoints:
            checkpoints.save(step, {"w": np.float32([step])}, {"m": np.zeros(1)}, merit)
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["3", "5", "6"]
    with Checkpoints(tmp_path, read_only=True) as checkpoints:
        np.testing.assert_equal(checkpoints.restore_best(), (3, {"w": [3]}))


def test_validations_without_a_rise_are_counted_across_restarts(tmp_path):
    counts = []
    for step, merit in enumerate([None, 1.0, 1.0, None, 0.5, 2.0], start=1):
        with Checkpoints(tmp_path) as checkpoints:
            checkpoints.save(step, {"w": np.float32([step])}, {"m": np.zeros(1)}, merit)
            counts.append(checkpoints.stale)
    assert counts == [0, 0, 1, 1, 2, 0]


def test_a_non_finite_loss_stops_training_and_keeps_the_last_good_checkpoint(
    change_config, tmp_path, monkeypatch
):
    healthy = CrossEntropyObjective.batches

    def poisoned(self, first_step):
        for step, batch in enumerate(healthy(self, first_step), start=first_step + 1):
            features = batch.features._replace(values=batch.features.values * np.nan)
            yield batch._replace(features=features) if step == 35 else batch

    monkeypatch.setattr(CrossEntropyObjective, "batches", poisoned)
    with pytest.raises(DivergenceError, match=r"at step 35\. The checkpoint of step 30 is kept"):
        fit(load_config(change_config), tmp_path)
    step, params = latest_params(tmp_path)
    assert step == load_run(tmp_path).step == 30
    assert np.isfinite(params["speaker"]["logits"]["kernel"]).all()


def test_a_run_follows_its_data_to_another_folder_but_refuses_other_data(
    change_run, change_config, tmp_path
):
    run = shutil.copytree(change_run.path, tmp_path / "run")
    data = shutil.copytree(change_config.parent / "data", tmp_path / "data")
    config = load_config(change_config, {"data.path": data})
    assert fit(config, run).step == change_run.step
    assert load_run(run).config.data.path == str(data)

    (data / "captions.json").write_text(json.dumps(read(data / "captions.json") | {"0": ["new"]}))
    with pytest.raises(InputError, match="other examples or captions"):
        fit(config, run)


def test_a_copied_run_captions_without_its_data_and_only_with_its_own_backbone(
    change_run, change_config, tmp_path
):
    run = shutil.copytree(change_run.path, tmp_path / "run")
    images = [change_config.parent / "data" / side / "57.png" for side in ("bef", "aft")]
    (caption,) = load_run(run, {"data.path": tmp_path / "gone"}).caption(*images)
    assert caption.caption == "the cube turned green"

    other = toys.write_backbone(tmp_path / "other", toys.resnet_tensors([1], False, seed=1))
    with pytest.raises(InputError, match="these weights differ"):
        load_run(run, {"features.backbone": other}).caption(*images)


def test_a_newer_or_damaged_run_is_refused(change_run, tmp_path):
    run = shutil.copytree(change_run.path, tmp_path / "run")
    for params in run.glob("checkpoints/*/params/manifest.ocdbt"):
        params.write_bytes(b"")
    with pytest.raises(InputError, match="damaged or incomplete"):
        load_run(run)
    (run / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="Upgrade jaxcap"):
        load_run(run)
