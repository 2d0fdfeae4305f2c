"""Kills, signals, damage and a full disk cost at most the steps since the last good checkpoint."""

import errno
import logging
import os
import random
import shutil
import signal
import time

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

from jaxcap import InputError, fit, load_config, load_run
from jaxcap.cli import main
from jaxcap.runs.checkpoints import Checkpoints
from jaxcap.training.monitor import Monitor
from tests.training.trainers import PATIENCE_SECONDS, latest_params, start_trainer, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_reports")]

KILLS = int(os.environ.get("JAXCAP_TEST_KILLS", "3"))
STEPS = 24 * -(-KILLS // 3)


@pytest.fixture(scope="module")
def unbroken(change_config, tmp_path_factory):
    short = {"train.steps": STEPS, "train.validate_every": 8, "train.checkpoint_every": 6}
    config = load_config(change_config, short | {"train.log_every": 12})
    return fit(config, tmp_path_factory.mktemp("unbroken"))


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr("jaxcap.runs.checkpoints._SECONDS_BEFORE_RETRY", 0)


def assert_same_run(first, second):
    for item in ("params", "optimizer"):
        np.testing.assert_equal(latest_params(first, item), latest_params(second, item))
    assert load_run(first).step == load_run(second).step
    for name in ("predictions/test.json", "metrics.json"):
        assert (first / name).read_text() == (second / name).read_text()


def test_a_run_killed_again_and_again_ends_with_the_same_bits(unbroken, tmp_path):
    run, cache, log = tmp_path / "run", tmp_path / "cache", tmp_path / "log"
    arguments = ["--config", unbroken.path / "config.yaml", "--workdir", run]
    # What appears when a phase begins, and the seconds within which the kill then falls.
    phases = {
        "preparing": (lambda: cache.glob("features/*/*.npy"), 0.3),
        "saving": (lambda: run.glob("checkpoints/*tmp*/params*"), 0.1),
        "training": (lambda: run.glob("checkpoints/*[0-9]/params"), 0.5),
    }
    rng, hit = random.Random(0), set()
    plan = ["preparing"] * max(KILLS // 4, 1) + ["saving", "training"] * KILLS
    for phase in plan[:KILLS]:
        traces, seconds = phases[phase]
        if phase == "preparing" and list(cache.glob("prepared/*/prepared.json")):
            shutil.rmtree(cache)
        old = {(path, path.stat().st_ctime_ns) for path in traces()}
        trainer = start_trainer(arguments, cache, log)

        def has_begun(traces=traces, old=old):
            try:
                return {(path, path.stat().st_ctime_ns) for path in traces()} - old
            except FileNotFoundError:
                return False

        assert wait_until(has_begun, trainer.is_alive), log.read_text()
        time.sleep(rng.uniform(0, seconds) if phase in hit else 0)
        trainer.kill()
        trainer.join()
        hit |= {phase} if list(traces()) else set()
    assert hit == set(phases)

    trainer = start_trainer(arguments, cache, log)
    trainer.join(PATIENCE_SECONDS)
    assert trainer.exitcode == 0, log.read_text()
    assert_same_run(run, unbroken.path)
    assert "still alive" not in log.read_text()
    assert "is damaged" not in log.read_text()


def test_an_extended_run_reaches_the_same_bits(unbroken, tmp_path):
    short = load_config(unbroken.path / "config.yaml", ["train.steps=10"])
    fit(short, tmp_path)
    fit(unbroken.config, tmp_path)
    np.testing.assert_equal(latest_params(tmp_path), latest_params(unbroken.path))
    assert fit(short, tmp_path).config.train.steps == STEPS


def test_signals_save_at_once_and_nothing_compiles_twice(unbroken, tmp_path, monkeypatch, capsys):
    signals, trained = {2: signal.SIGTERM, 9: signal.SIGINT}, Monitor.trained
    steps, compiled = [], []
    handlers = list(map(signal.getsignal, signals.values()))  # A background job ignores SIGINT.

    def signalling(self, step, metrics):
        trained(self, step, metrics)
        steps.append(step)
        if step in signals:
            signal.raise_signal(signals[step])

    def note_compilation(event, *_, **__):
        if event.endswith("jaxpr_to_mlir_module_duration") and steps:
            compiled.append(steps[-1])

    monkeypatch.setattr(Monitor, "trained", signalling)
    command = ["train", "--config", str(unbroken.path / "config.yaml"), "--workdir", str(tmp_path)]
    for status, step in [(143, 3), (130, 10)]:
        assert main(command) == status
        assert latest_params(tmp_path)[0] == step
        assert f"Stopping at step {step}." in capsys.readouterr().err
        assert not (tmp_path / ".trainer.json").exists()
    assert list(map(signal.getsignal, signals.values())) == handlers

    jax.monitoring.register_event_duration_secs_listener(note_compilation)
    try:
        assert main(command) == 0
    finally:
        jax.monitoring.unregister_event_duration_listener(note_compilation)
    assert_same_run(tmp_path, unbroken.path)
    assert steps == list(range(1, STEPS + 1))
    # The train step, the first logged rate and the first validation; then the final scoring.
    assert {10, 16} <= set(compiled) <= {10, 11, 16, STEPS}


def test_a_full_disk_keeps_the_last_checkpoint_and_groups_resume_exactly(
    group_run, group_config, tmp_path, monkeypatch
):
    config = load_config(group_config, ["train.checkpoint_every=18"])
    save = ocp.JsonCheckpointHandler.async_save

    async def until_full(self, directory, *arguments, **options):
        if "/36" in str(directory):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return await save(self, directory, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(ocp.JsonCheckpointHandler, "async_save", until_full)
        with pytest.raises(OSError, match=r"the disk is full\. The checkpoint of step 18 is kept"):
            fit(config, tmp_path)
    assert_same_run(fit(config, tmp_path).path, group_run.path)


def test_a_damaged_newest_checkpoint_is_set_aside_and_its_steps_are_taken_again(
    unbroken, tmp_path, capsys
):
    run = shutil.copytree(unbroken.path, tmp_path / "run")
    (run / f"checkpoints/{STEPS}/optimizer/manifest.ocdbt").write_bytes(b"")
    assert (
        main(["train", "--config", str(unbroken.path / "config.yaml"), "--workdir", str(run)]) == 0
    )
    said = capsys.readouterr().err
    assert f"step {STEPS} is damaged" in said
    assert f"The steps after {STEPS - 6} will be taken again" in said
    assert_same_run(run, unbroken.path)
    assert len(list(run.glob(f"damaged/{STEPS}-*/params"))) == 1


def flip_a_bit_in_the_largest_file(folder):
    file = max(folder.rglob("d/*"), key=lambda file: file.stat().st_size)
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [
        lambda step: flip_a_bit_in_the_largest_file(step / "params"),
        lambda step: flip_a_bit_in_the_largest_file(step / "optimizer"),
        lambda step: shutil.rmtree(step / "params"),
        lambda step: (step / "metrics/metrics").write_text("{"),
        lambda step: (step / "_CHECKPOINT_METADATA").write_bytes(b"\0" * 9),
    ],
)
def test_every_kind_of_damage_is_found(damage, tmp_path):
    tree = {"w": np.random.default_rng(0).random(9999, np.float32)}
    with Checkpoints(tmp_path / "checkpoints") as checkpoints:
        for step in (1, 2):
            checkpoints.save(step, tree, tree, merit=step)
    damage(tmp_path / "checkpoints/2")
    Checkpoints(tmp_path / "checkpoints", read_only=True).set_aside_damaged(tmp_path / "damaged")
    with Checkpoints(tmp_path / "checkpoints") as checkpoints:
        np.testing.assert_equal(checkpoints.restore_best(), (1, tree))


def test_a_deletion_that_a_kill_cut_short_is_finished_but_a_damaged_best_is_kept(tmp_path):
    folder, tree = tmp_path / "checkpoints", {"w": np.zeros(1)}
    with Checkpoints(folder) as checkpoints:
        for step, merit in enumerate([9, 1, 1, 1], start=1):
            checkpoints.save(step, tree, tree, merit)
    (folder / "2/params").mkdir(parents=True)
    shutil.rmtree(folder / "1/metrics")
    Checkpoints(folder, read_only=True).set_aside_damaged(tmp_path / "damaged")
    assert sorted(entry.name for entry in folder.iterdir()) == ["3", "4"]
    assert [entry.name[:2] for entry in (tmp_path / "damaged").iterdir()] == ["1-"]


def test_a_disk_that_cannot_be_read_is_not_taken_for_damage(unbroken, tmp_path, monkeypatch):
    def failing(*_, **__):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    run = shutil.copytree(unbroken.path, tmp_path / "run")
    before = sorted(run.rglob("*"))
    monkeypatch.setattr(ocp.StandardCheckpointHandler, "restore", failing)
    with pytest.raises(InputError, match=r"No checkpoint in .* can be read"):
        fit(unbroken.config, run)
    assert sorted(run.rglob("*")) == before


def test_the_next_best_checkpoint_captions_in_place_of_a_damaged_one(
    unbroken, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("jaxcap"), "propagate", True)
    run = shutil.copytree(unbroken.path, tmp_path / "run")
    shutil.rmtree(run / "checkpoints" / str(unbroken.step) / "params")
    assert load_run(run).step != unbroken.step
    assert "stands in for it" in caplog.text
