"""One of the hosts in `test_hosts.py`: `python -m tests.training.host ADDRESS ID FOLDER`."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

import optax

from jaxcap import InputError, fit, load_config, load_run
from jaxcap.devices import hosts
from jaxcap.training import loop
from jaxcap.training.monitor import Monitor


def plain_sgd(settings):
    """Adam would amplify the rounding by which two ways of summing differ."""
    return optax.sgd(settings.learning_rate, momentum=0.5)


def refusal(config, workdir):
    try:
        fit(config, workdir)
    except InputError as error:
        return str(error)


def main(address, index, folder):
    hosts._HEARTBEAT_SECONDS = 20
    with hosts.joined(address, 2, index):
        print(refusal(load_config(folder / "vacc.yaml", {"seed": index}), folder / "unlike"))
        loop.make_optimizer = plain_sgd
        for name in ("vacc", "scst"):
            fit(load_config(folder / f"{name}.yaml"), folder / "two" / name)
        hosts.on_first(lambda: shutil.copytree(folder / "two/vacc", folder / "two/killed"))
        for name in ("change", "group"):
            load_run(folder / name).evaluate(out=folder / "two" / name, metrics=["cider"])

        def dying(monitor, step, metrics):
            if index == 1 and step == 12:
                while not (folder / "two/killed/checkpoints/10").exists():
                    time.sleep(0.01)
                os.kill(os.getpid(), signal.SIGKILL)

        Monitor.trained = dying
        longer = {"train.steps": 30, "train.checkpoint_every": 10}
        fit(load_config(folder / "vacc.yaml", longer), folder / "two" / "killed")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
