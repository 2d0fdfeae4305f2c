"""Sweeps with SigLIP's groups and scores."""

import json
from pathlib import Path

import pytest

from tests.backbones import tiny_siglip
from tests.sweeps.stored import list_jobs, write_sweep


def test_siglips_groups_are_a_method_of_their_own(tmp_path, group_config):
    file = write_sweep(tmp_path, f"dataset: walls\nrows: [{{config: {group_config}}}]")
    (plain,), (judged,) = (list_jobs(file, tmp_path, keys) for keys in ([], ["data.groups=siglip"]))
    assert plain.key != judged.key


def test_judging_pairs_is_refused_before_any_training(sweep, trainer, capsys):
    assert sweep("metrics: [self_retrieval]\nrows: [{config: scenes/vacc}]") == 2
    assert "not pairs" in capsys.readouterr().err
    assert not trainer.configs


@pytest.mark.slow
def test_a_sweep_stores_the_judged_metrics_that_it_names(
    sweep, group_config, tmp_path, monkeypatch, without_reports
):
    judge = tiny_siglip.write(tmp_path / "judge")
    monkeypatch.setattr("jaxcap.inference.judge.DEFAULT_JUDGE", judge)
    text = f"dataset: walls\nmetrics: [cider, self_retrieval]\nrows: [{{config: {group_config}}}]"
    assert sweep(text) == 0
    (file,) = Path("results").glob("*.json")
    assert {"cider", "self_retrieval"} <= json.loads(file.read_text())["splits"]["test"][
        "total"
    ].keys()
