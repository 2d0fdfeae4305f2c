"""Trainers in processes of their own, and what they leave behind."""

import multiprocessing
import os
import time

from jaxcap.runs.checkpoints import Checkpoints

PATIENCE_SECONDS = 300


def latest_params(run, item="params"):
    with Checkpoints(run / "checkpoints", read_only=True) as checkpoints:
        return checkpoints.latest_step, checkpoints.restore(checkpoints.latest_step, item)


def start_trainer(arguments, cache, log):
    """Runs `jaxcap train` in a process that is forked from one that has done the imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jaxcap.training.fitting", "jaxcap.features.records"])
    process = context.Process(target=_train, args=(list(map(str, arguments)), cache, log))
    process.start()
    return process


def _train(arguments, cache, log):
    from jaxcap.cli import main

    os.environ["JAXCAP_CACHE"] = str(cache)
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    raise SystemExit(main(["train", *arguments]))


def wait_until(condition, is_running):
    """Returns whether `condition` came true before the process ended."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if not is_running():
            return False
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return True
