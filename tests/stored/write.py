"""Writes the run folders and the prepared dataset beside this file, which jaxcap 0.1.0 made.

    python -m tests.stored.write

They stand for users' folders. If a change breaks them, mend the change: do not write them again.
"""

import os
import shutil
import tempfile
from pathlib import Path

from jaxcap import fit, load_config
from tests import toys
from tests.stored.inputs import write_inputs

STORED = Path(__file__).parent


def main(scratch):
    os.environ["JAXCAP_CACHE"] = str(scratch / "cache")
    write_inputs(scratch)
    store_run(scratch, "vacc", toys.CHANGE_CONFIG, "pairs")
    (prepared,) = scratch.glob("cache/prepared/*/prepared.json")
    store(prepared.parent, "prepared", scratch)
    store_run(scratch, "gdiscap", toys.GROUP_CONFIG, "photos")


def store_run(scratch, name, template, data):
    file = toys.write_config(scratch / "toy.yaml", template, scratch / data, scratch / "backbone")
    run = fit(load_config(file, {"train.validate_every": 1000}), scratch / name)  # One checkpoint.
    (run.path / "report.html").unlink()
    (log,) = run.path.glob("tensorboard/events.*")
    log.rename(log.with_name("events.out.tfevents.0"))  # It was named after the machine.
    store(run.path, name, scratch)


def store(folder, name, scratch):
    """Keeps a copy whose paths are relative to the folder of its inputs."""
    shutil.rmtree(STORED / name, ignore_errors=True)
    copy = shutil.copytree(folder, STORED / name)
    for file in (file for file in copy.rglob("*") if file.suffix in (".json", ".txt", ".yaml")):
        file.write_text(file.read_text().replace(f"{scratch}/", ""))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
