"""Two real processes on loopback, each with two devices and a cache of its own."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxcap import InputError, fit, load_config
from jaxcap.cli import main
from jaxcap.config import dump_config
from jaxcap.devices import hosts
from jaxcap.runs.folder import RunFolder
from jaxcap.training import multihost
from tests.training.host import plain_sgd
from tests.training.trainers import PATIENCE_SECONDS, latest_params, wait_until

pytestmark = pytest.mark.slow

_FEW_STEPS = {"train.steps": 4, "train.learning_rate": 0.05}


@contextlib.contextmanager
def two_hosts(folder, command):
    """`command` maps the coordinator's address and a host's number to Python's arguments."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    processes = []
    try:
        for index in range(2):
            own = {"JAX_NUM_CPU_DEVICES": "2", "JAXCAP_CACHE": str(folder / f"cache{index}")}
            with (folder / f"log{index}").open("w") as log:
                processes.append(
                    subprocess.Popen(
                        [sys.executable, "-u", *map(str, command(address, index))],
                        cwd=Path(__file__).parents[2],
                        env=os.environ | own,
                        stdout=log,
                        stderr=log,
                    )
                )
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def logs(folder):
    return [(folder / f"log{index}").read_text() for index in range(2)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, change_run, group_run):
    """After the hosts have trained and evaluated, and one was killed in a last training."""
    folder = tmp_path_factory.mktemp("hosts")
    shutil.copytree(change_run.path, folder / "change")
    shutil.copytree(group_run.path, folder / "group")
    rewarded = {
        "train.objective": "self_critical",
        "train.init_from": folder / "cross_entropy.yaml",
    }
    for name, run, overrides in [
        ("vacc", change_run, {"data.prepared": folder / "prepared"}),
        ("cross_entropy", group_run, {}),
        ("scst", group_run, rewarded),
    ]:
        config = load_config(run.path / "config.yaml", _FEW_STEPS | overrides)
        (folder / f"{name}.yaml").write_text(dump_config(config))
    with two_hosts(folder, lambda *host: ["-m", "tests.training.host", *host, folder]) as (
        one,
        two,
    ):
        assert two.wait(PATIENCE_SECONDS) == -9, logs(folder)
        # JAX aborts if it misses the other's heartbeat before this one has left.
        assert one.wait(120) in (1, -signal.SIGABRT), logs(folder)
    (folder / "last_words").write_text(logs(folder)[0])
    return folder


@pytest.mark.parametrize("name", ["vacc", "scst"])
def test_two_hosts_train_as_one_with_four_devices(name, folder, monkeypatch):
    monkeypatch.setattr("jaxcap.devices.parallel.device_count", lambda: 4)
    monkeypatch.setattr("jaxcap.training.loop.make_optimizer", plain_sgd)
    alone = fit(load_config(folder / f"{name}.yaml"), folder / "one" / name)
    ours, theirs = latest_params(alone.path), latest_params(folder / "two" / name)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=0, atol=1e-5), ours, theirs)
    _, momentum = latest_params(alone.path, "optimizer")
    assert max(np.abs(x).max() for x in jax.tree.leaves(momentum)) > 0.01
    assert (folder / "two" / name / "report.html").exists()


@pytest.mark.parametrize("name", ["change", "group"])
def test_two_hosts_write_the_predictions_of_one(name, folder):
    ours, theirs = (
        json.loads((place / name / "predictions/test.json").read_text())
        for place in (folder, folder / "two")
    )
    assert len(ours) == 11
    assert ours == theirs


def test_hosts_with_other_configs_are_refused(folder):
    assert "seed is 0 on host 0 and 1 on host 1" in (folder / "last_words").read_text()


def test_hosts_outlive_a_kill_stop_together_and_resume_on_other_devices(folder, monkeypatch):
    # A collective fails, or else it hangs until JAX gives up.
    said = (folder / "last_words").read_text()
    assert "another host has stopped" in said or "indicates that another task died" in said
    run = RunFolder(folder / "two" / "killed")
    assert run.steps_done == 10

    def command(address, index):
        sgd = "from tests.training.host import *; loop.make_optimizer = plain_sgd"
        program = f"{sgd}; from jaxcap.cli import main; sys.exit(main())"
        host = ["--coordinator", address, "--num-processes", 2, "--process-id", index]
        return ["-c", program, "train", "--config", run.config_file, "train.steps=99999", *host]

    with two_hosts(folder, command) as (one, two):
        assert wait_until(lambda: run.steps_done > 10, lambda: one.poll() is None), logs(folder)
        two.terminate()
        assert [one.wait(120), two.wait(120)] == [143, 143], logs(folder)
    for log in logs(folder):
        assert "Resuming from step 10." in log
        assert f"Stopping at step {run.steps_done}." in log
        assert "Traceback" not in log

    monkeypatch.setattr("jaxcap.devices.parallel.device_count", lambda: 4)
    monkeypatch.setattr("jaxcap.training.loop.make_optimizer", plain_sgd)
    steps = run.steps_done + 1
    fit(load_config(run.config_file, {"train.steps": steps}), run.path)
    assert run.steps_done == steps


def test_a_folder_that_another_host_does_not_see_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(hosts, "gather", lambda value: [value, False])
    with (
        pytest.raises(InputError, match="Host 1 does not see"),
        multihost.sole_use_of(RunFolder(tmp_path)),
    ):
        pass


def test_the_hosts_shares_hold_each_example_once(monkeypatch):
    monkeypatch.setattr(hosts, "count", lambda: 4)
    for total in range(10):
        shares = []
        for index in range(4):
            monkeypatch.setattr(hosts, "index", lambda index=index: index)
            shares += range(total)[hosts.share_of(total)]
        assert shares == list(range(total))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--process-id 0", "Give all of"),
        ("--coordinator 127.0.0.1 --num-processes 2 --process-id 0", "HOST:PORT"),
        ("--coordinator 127.0.0.1:1 --num-processes 2 --process-id 2", "counts from 0"),
    ],
)
def test_an_incomplete_address_is_refused_before_anything_connects(flags, message, capsys):
    assert main(["train", "--config", "quickstart", *flags.split()]) == 2
    assert message in capsys.readouterr().err
