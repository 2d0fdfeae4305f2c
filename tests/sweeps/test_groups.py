"""A sweep's test groups stay the same when its VSE++ does not."""

import dataclasses
import shutil
import types
from pathlib import Path

import numpy as np
import pytest

from jaxcap import InputError
from jaxcap.base.files import read_json, write_json
from jaxcap.runs.neighbours import KeptGroups
from jaxcap.training import fitting
from tests.training.test_stages import VSEPP


@pytest.mark.slow
def test_rows_share_their_test_groups_with_a_vsepp_that_was_trained_again(
    sweep, group_config, without_reports, monkeypatch
):
    Path("vsepp.yaml").write_text(VSEPP)
    text = f"""
    dataset: toy photos
    overrides: {{data.groups: vsepp.yaml, train.steps: 2}}
    rows:
      - {{name: early, config: {group_config}}}
      - {{name: late, config: {group_config}, seeds: [1]}}
    """

    def groups(split):
        (file,) = Path("runs/sweeps").glob(f"*/groups/{split}.json")
        return read_json(file)

    assert sweep(text, "--row", "early") == 0
    test, val = groups("test"), groups("val")
    shutil.rmtree("runs")

    def on_another_processor(config, folder, fit=fitting.fit, **trust):
        is_vsepp = config.model.name == "vsepp"
        return fit(dataclasses.replace(config, seed=7) if is_vsepp else config, folder, **trust)

    monkeypatch.setattr(fitting, "fit", on_another_processor)
    assert sweep(text) == 0
    assert groups("val") != val
    assert groups("test") == test


def test_larger_groups_begin_with_the_kept_neighbours():
    own = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])
    kept = KeptGroups("same", [[3, 1], [2, 0], [3, 0], [2, 1]])
    similarity = kept.ahead_of(lambda split, count: own[:, :count])
    test = types.SimpleNamespace(name="test")
    assert similarity(test, 1).tolist() == [[3], [2], [3], [2]]
    assert similarity(test, 3).tolist() == [[3, 1, 2], [2, 0, 3], [3, 0, 1], [2, 1, 0]]


@pytest.mark.parametrize("lists", [None, [1, 0], [[1], [2]], [[0], [0]], [["1"], ["0"]]])
def test_damaged_groups_are_refused(tmp_path, lists):
    write_json(tmp_path / "kept.json", {"format_version": 1, "annotations": "a", "test": lists})
    with pytest.raises(InputError, match=r"kept\.json is damaged"):
        KeptGroups.load(tmp_path / "kept.json")
