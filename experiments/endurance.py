"""Trains a config, and prints the process's memory and compilations as the steps go by.

python experiments/endurance.py CONFIG NEW_RUN_FOLDER [section.key=value ...]
"""

import sys
from pathlib import Path

import jax

from jaxcap import cli, load_config
from jaxcap.training.monitor import Monitor

READINGS = 10


def anonymous_megabytes() -> float:
    """Leaves out the pages of memory-mapped features, which the system can take back."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1024


def main(name: str, workdir: str, *overrides: str) -> None:
    config, trained, compilations = load_config(name, overrides), Monitor.trained, []

    def note(event: str, *_: object, **__: object) -> None:
        if event.endswith("jaxpr_to_mlir_module_duration"):
            compilations.append(event)

    def watched(monitor: Monitor, step: int, metrics: dict[str, float]) -> None:
        trained(monitor, step, metrics)
        if step % (config.train.steps // READINGS) == 0:
            print(f"Step {step}: {anonymous_megabytes():.0f} MiB, {len(compilations)} compilations")

    jax.monitoring.register_event_duration_secs_listener(note)
    Monitor.trained = watched
    cli.main(["train", "--config", name, "--workdir", workdir, *overrides])


if __name__ == "__main__":
    main(*sys.argv[1:])
