import pytest

from jaxcap.cli import main
from tests.sweeps.stored import Trainer, write_sweep


@pytest.fixture
def trainer(monkeypatch):
    """Stands in for `fit`, and writes the files of a finished run."""
    monkeypatch.setattr("jaxcap.training.fitting.fit", trainer := Trainer())
    return trainer


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Runs `jaxcap sweep` on a file of this text, and returns the exit status."""
    monkeypatch.chdir(tmp_path)
    # The figures have their own tests, and would take most of these tests' time.
    monkeypatch.setattr("jaxcap.sweeps.figures.write_figures", lambda *_: [])

    def run(text, *arguments):
        return main(["sweep", str(write_sweep(tmp_path, text)), *map(str, arguments)])

    return run
