"""Writes the folders beside this file, with jaxcap 0.3.0 (commit ca56c1e) first on the path.

    python -m tests.stored.release_0_3_0.write

They stand for users' folders. If a change breaks them, mend the change: do not write them again.
"""

import contextlib
import io
import json
import os
import shutil
import tempfile
from pathlib import Path

from jaxcap.cli import main
from tests.stored.release_0_3_0.inputs import CONFIGS, write_inputs

STORED = Path(__file__).parent


def write(scratch):
    os.environ["JAXCAP_CACHE"] = str(scratch / "cache")
    write_inputs(scratch)
    os.chdir(scratch)
    for name in CONFIGS:
        shared = ["data.prepared=prepared_regions"] * (name == "regions")
        jaxcap("train", "--config", f"{name}.yaml", "--workdir", name, *shared)
        Path(name, "report.html").unlink()
        shutil.rmtree(Path(name, "examples"))
        (log,) = Path(name).glob("tensorboard/events.*")
        log.rename(log.with_name("events.out.tfevents.0"))

    jaxcap("sweep", "sweep.yaml", "--results", "sweep/results")
    for table in ("sweep.csv", "sweep-differences.csv"):
        shutil.copy(Path("runs/sweeps/tables", table), "sweep")

    jaxcap("study", "gdiscap", "--out", "study", "--questions", "1")
    Path("study/study.html").unlink()
    key = json.loads(Path("study/key.json").read_text())
    answers = {"format_version": 1, "kind": "answers", "study": key["study"], "participant": 1}
    answers |= {"sitting": "a", "revision": 1, "answers": {"1": key["questions"][0]["target"]}}
    Path("study/answers.json").write_text(json.dumps(answers))
    scores = jaxcap("study", "study/answers.json", "--key", "study/key.json", "--json")
    Path("study/scores.json").write_text(scores)

    for name in (*CONFIGS, "prepared_regions", "sweep", "study"):
        store(name, scratch)


def jaxcap(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(arguments) == 0
    return printed.getvalue()


def store(name, scratch):
    """Keeps a copy whose paths are relative to the folder of its inputs."""
    shutil.rmtree(STORED / name, ignore_errors=True)
    copy = shutil.copytree(scratch / name, STORED / name)
    for file in (file for file in copy.rglob("*") if file.suffix in (".json", ".txt", ".yaml")):
        file.write_bytes(file.read_bytes().replace(f"{scratch}/".encode(), b""))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder).resolve())
