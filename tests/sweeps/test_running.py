"""The command: one real sweep, and the rest with a stand-in for training."""

import json
import shutil
import subprocess
import types
from pathlib import Path

import pytest

from jaxcap import __version__
from jaxcap.cli import main
from jaxcap.sweeps.results import current_origin
from tests.sweeps.stored import ORIGIN

TWO_ROWS = """
seeds: [0, 1]
rows:
  - {name: a, config: scenes/vacc}
  - {name: b, config: scenes/duda}
"""


def stored():
    return [json.loads(file.read_text()) for file in sorted(Path("results").glob("*.json"))]


def trained(trainer):
    return [(config.model.name, config.seed) for config in trainer.configs]


def table():
    return Path("runs/sweeps/tables/sweep.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_real_sweep_is_rebuilt_from_its_results_alone(sweep, change_config, tmp_path, capsys):
    text = f"""
    dataset: toy pairs
    metrics: [cider, change_type_accuracy]
    rows:
      - {{name: first, config: {change_config}}}
      - {{name: again, config: {change_config}}}
    """
    assert sweep(text, "train.steps=10") == 0
    (result,), (file,) = stored(), Path("results").iterdir()
    scores = json.loads(Path("runs/sweeps", file.stem, "scores/test.json").read_text())
    test, printed, written = result["splits"]["test"], capsys.readouterr().out, table()
    assert test["total"] == pytest.approx(scores["total"], abs=1e-4)
    assert test["intervals"]["cider"] == pytest.approx(scores["intervals"]["cider"], abs=1e-4)
    assert {"color", "distractor"} <= test["by_type"].keys()
    assert (result["steps"], result["best_step"], result["device"]) == (10, 10, "8 × cpu")
    assert f"| again | 1 | {scores['total']['cider']:.1f} (" in written
    assert file.stat().st_size < 6000
    assert "/" not in file.read_text()

    shutil.rmtree("runs")
    assert sweep(text, "train.steps=10") == 0
    assert (capsys.readouterr().out, table()) == (printed, written)
    assert [path.name for path in Path("runs/sweeps").iterdir()] == ["tables"]

    other = shutil.copytree(change_config.parent / "data", tmp_path / "other")
    captions = other / "captions.json"
    captions.write_text(captions.read_text().replace("cube", "ball"))
    assert sweep(text, "train.steps=10", f"data.path={other}") == 2
    assert "a result on other examples" in capsys.readouterr().err


def test_a_shared_prepared_dataset_needs_no_data_path(
    sweep, trainer, change_config, tmp_path, capsys
):
    shared = f"data.prepared={tmp_path / 'shared'}"
    text = f"{{dataset: toy pairs, rows: [{{config: {change_config}}}]}}"
    assert sweep(text, shared, "data.path=null") == 2
    assert "shared holds no finished prepared dataset" in capsys.readouterr().err
    assert main(["prepare", "--config", str(change_config), shared]) == 0
    assert sweep(text, shared, "data.path=null") == 0
    assert [config.data.path for config in trainer.configs] == [None]
    assert len(stored()) == 1


def test_an_interrupted_sweep_goes_on_and_only_a_changed_row_runs_again(sweep, trainer):
    trainer.interrupt_at = 3
    assert sweep(TWO_ROWS) == 130
    assert sweep(TWO_ROWS, "--no-train") == 0
    assert "| a | 1 of 2 | 50.0 (48.0, 53.0) |" in table()
    assert sweep(TWO_ROWS) == 0
    assert trained(trainer) == [("vacc", 0), ("duda", 0), ("vacc", 1), ("vacc", 1), ("duda", 1)]
    trainer.configs, trainer.interrupt_at = [], None
    changed = TWO_ROWS.replace("name: a", "name: renamed").replace("duda", "mvam")
    assert sweep(changed) == 0
    assert trained(trainer) == [("mvam", 0), ("mvam", 1)]


def test_a_run_resumed_by_other_code_is_marked_dirty(sweep, trainer, monkeypatch):
    trainer.interrupt_at = 1
    for commit in ("old", "new"):
        origin = ORIGIN | {"commit": commit, "dirty": False}
        monkeypatch.setattr("jaxcap.sweeps.running.current_origin", origin.copy)
        sweep(TWO_ROWS, "--row", "b")
    assert trained(trainer) == [("duda", 0), ("duda", 0), ("duda", 1)]
    assert [(r["commit"], r["dirty"]) for r in stored()] == [("old", True), ("new", False)]


def test_divergence_is_reported_and_stops_only_what_starts_from_it(sweep, trainer, capsys):
    text = """
    rows:
      - {name: wild, config: scenes/vacc, overrides: {train.learning_rate: 9}}
      - {name: heir, config: scenes/vacc, init_from: wild}
      - {name: calm, config: scenes/duda}
    """
    for expected in ("wild, seed 0; heir, seed 0.", "heir, seed 0."):
        assert sweep(text) == 1
        assert f"need one that did: {expected}" in capsys.readouterr().err
        assert trained(trainer) == [("vacc", 0), ("duda", 0)]
    for line in ("| wild | 0 of 1, 1 diverged | – |", "| heir | 0 of 1 | – |", "| calm | 1 | 50.0"):
        assert line in table()


def test_a_stage_is_trained_again_only_if_its_run_is_needed_and_gone(sweep, trainer):
    text = "rows: [{name: a, config: scenes/vacc}, {name: b, config: scenes/vacc, init_from: a}]"
    assert sweep(text, "--row", "a") == 0
    (file,) = Path("results").iterdir()
    file.write_text(kept := file.read_text().replace("50.0", "51.5"))
    shutil.rmtree("runs")
    assert sweep(text) == 0
    assert sweep(text.replace("init_from: a", "init_from: a, overrides: {loss.cycle: 0}")) == 0
    assert [bool(config.train.init_from) for config in trainer.configs] == [0, 0, 1, 1]
    assert file.read_text() == kept


def test_java_metrics_are_added_where_they_can_run(sweep, trainer, monkeypatch):
    asked = []
    run = types.SimpleNamespace(evaluate=lambda split, metrics: asked.append((split, metrics)))
    monkeypatch.setattr("jaxcap.training.fitting.fit", lambda *a, **k: trainer(*a, **k) or run)
    monkeypatch.setattr("jaxcap.metrics.names.meteor_obstacle", lambda: None)
    monkeypatch.setattr("jaxcap.metrics.names.spice_obstacle", lambda: "It needs CoreNLP.")
    assert sweep("metrics: [cider, meteor, spice]\nrows: [{config: scenes/vacc}]") == 0
    assert asked == [("test", ["meteor"])]


@pytest.mark.parametrize(
    ("last_row", "arguments", "message"),
    [
        ("{config: scenes/mvam, overrides: {train.batch_size: 9}}", [], "among 8 devices"),
        ("{config: clevr_dc/vacc}", [], "needs a dataset"),
        ("{config: scenes/mvam}", ["--row", "scenes/mva"], "Did you mean 'scenes/mvam'"),
        ("{config: scenes/mvam}", ["--out", "sweep.yaml"], "--out cannot be"),
    ],
)
def test_mistakes_show_before_any_training(sweep, trainer, capsys, last_row, arguments, message):
    assert sweep(f"dataset: pairs{TWO_ROWS}  - {last_row}", *arguments) == 2
    assert message in capsys.readouterr().err
    assert not trainer.configs


def test_a_table_or_figure_that_is_not_the_sweeps_own_is_kept(sweep, trainer, capsys):
    against = TWO_ROWS.replace("name: b", "name: b, against: [a]")
    assert sweep(against, "--no-train") == sweep(against, "--no-train") == 0
    # The second would be deleted as stale, and the third was never written.
    for name in ("sweep.md", "sweep-differences.csv", "sweep-tradeoff.pdf"):
        (file := Path("runs/sweeps/tables", name)).write_text("mine")
        assert sweep(TWO_ROWS) == 2
        assert name in capsys.readouterr().err
        assert (file.read_text(), trainer.configs) == ("mine", [])
        assert sweep(against, "--no-train", "--overwrite") == 0
    assert "| a | 0 of 2 |" in table()
    assert sweep(TWO_ROWS, "--no-train", "--out", "new") == 0
    assert (
        sweep(f"dataset: d{TWO_ROWS}", "--out=new", "--overwrite", "data.path=new/sweep.csv") == 2
    )
    assert "is the input" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_origin_is_the_commit_in_a_checkout_and_the_version_elsewhere(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    git("init", "-q")
    git("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Start")
    (tmp_path / "result.json").touch()
    (tmp_path / "jaxcap").mkdir()
    clean = {"commit": git("rev-parse", "HEAD"), "dirty": False, "device": "8 × cpu"}
    assert current_origin(tmp_path) == clean
    (tmp_path / "jaxcap" / "new.py").touch()
    assert current_origin(tmp_path) == clean | {"dirty": True}
    assert current_origin(tmp_path / "jaxcap")["commit"] == f"jaxcap {__version__}"
