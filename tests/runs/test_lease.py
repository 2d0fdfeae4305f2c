"""A live trainer keeps others out of its folder, and a dead one does not."""

import json
import tempfile
import time

import pytest

from jaxcap import InputError, fit, load_config
from jaxcap.runs import lease
from jaxcap.runs.lease import Lease


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.05)


def move_to_another_machine(monkeypatch, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "elsewhere"))


def test_a_second_trainer_on_this_machine_is_refused(change_config, tmp_path):
    with (
        Lease(tmp_path).held(),
        pytest.raises(InputError, match="Another trainer, on this machine"),
    ):
        fit(load_config(change_config), tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("in_bucket", [False, True])
def test_a_second_trainer_on_another_machine_is_refused(in_bucket, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "_BEATS_MISSED", 1000)
    folder = (bucket if in_bucket else tmp_path) / "run"
    with Lease(folder).held():
        move_to_another_machine(monkeypatch, tmp_path)
        with pytest.raises(InputError, match="Another trainer"), Lease(folder).held():
            pass
    with (second := Lease(folder)).held():
        assert second.is_visible()


@pytest.mark.parametrize("ahead", [0, 10**6, -(10**6)])
def test_a_dead_machines_lease_blocks_nothing_whatever_its_clock_said(ahead, tmp_path):
    left = {"token": "dead", "host": "node7", "time": time.time() + ahead}
    (tmp_path / lease.FILE).write_text(json.dumps(left))
    with (new := Lease(tmp_path)).held():
        assert new.is_visible()


@pytest.mark.parametrize("content", ["", "[]", '{"token": 1}', "\0\0"])
def test_a_broken_lease_blocks_nothing(content, tmp_path):
    (tmp_path / lease.FILE).write_text(content)
    with (new := Lease(tmp_path)).held():
        assert new.is_visible()


def test_a_trainer_that_slept_through_a_takeover_gives_way(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 1000)
    with (sleeper := Lease(tmp_path)).held():
        (tmp_path / lease.FILE).write_text('{"token": "new", "host": "node7", "time": 0}')
        with pytest.raises(InputError, match="on node7"):
            sleeper.check()
    assert "node7" in (tmp_path / lease.FILE).read_text()


def test_a_refused_command_leaves_no_folder(change_config, tmp_path):
    with pytest.raises(InputError, match="and 3 micro-batches"):
        fit(load_config(change_config, ["train.micro_batches=3"]), tmp_path / "runs" / "new")
    assert list(tmp_path.iterdir()) == []
