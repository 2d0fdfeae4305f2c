"""`report.html` and `jaxcap report`, on whole runs and on those that lack something."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jaxcap import InputError
from jaxcap.cli import main
from jaxcap.report import write_report
from jaxcap.report.gallery import Outcome
from tests.report.stored import embedded_texts, gallery_of, pair, write_run


def page_of(*runs, **options):
    return " ".join(write_report(*runs, **options).read_text(encoding="utf-8").split())


def test_a_change_run_ends_with_its_report(change_run):
    page = (change_run.path / "report.html").read_text(encoding="utf-8")
    scores = json.loads((change_run.path / "scores" / "test.json").read_text())
    low, high = scores["intervals"]["cider"]
    assert f"{scores['total']['cider']:.1f} <small>{low:.1f}–{high:.1f}</small>" in page
    assert "Worst examples" in page
    assert "generated scenes" not in page
    drawn = {text for figure in embedded_texts(page) for text in figure}
    assert {"Cycle loss", "Stated change", "Attention, after", "cycle module"} <= drawn


def test_a_group_run_ends_with_its_report(group_run):
    page = (group_run.path / "report.html").read_text(encoding="utf-8")
    drawn = {text for figure in embedded_texts(page) for text in figure}
    assert {"DisLoss", "CIDEr on validation", "Attention A", "Similarity R to 2"} <= drawn


def test_the_command_needs_neither_jax_nor_tensorflow_nor_pyplot(tmp_path):
    run = write_run(tmp_path / "run", {"train/loss": {1: 1}}, gallery_of(pair("a cube")))
    program = (
        "import sys; from jaxcap.cli import main; assert main(sys.argv[1:]) == 0; "
        "assert not {'jax', 'tensorflow', 'matplotlib.pyplot'} & sys.modules.keys()"
    )
    command = [sys.executable, "-c", program, "report", str(run)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert (result.returncode, result.stdout) == (0, f"{run / 'report.html'}\n"), result.stderr


def test_runs_on_the_same_data_share_their_examples(tmp_path, monkeypatch):
    first = write_run(tmp_path / "first", gallery=gallery_of(pair("said first")), seed=1)
    second = gallery_of(outcomes={"7": Outcome("said second", 0)})
    elsewhere = gallery_of(outcomes={"7": Outcome("said elsewhere", 0)}, is_generated=True)
    scores = {"total": {"cider": 12.34}}
    runs = [
        first,
        write_run(tmp_path / "second", gallery=second, scores=scores, seed=2),
        write_run(tmp_path / "other", gallery=elsewhere, scores=scores, annotations="other"),
    ]
    monkeypatch.chdir(tmp_path)
    page = page_of(*runs)
    assert (tmp_path / "comparison.html").exists()
    assert "said first" in page
    assert "said second" in page
    assert "said elsewhere" not in page
    assert "their scores do not compare" in page
    assert "* Scores on generated scenes, not CLEVR-DC" in page
    differing = page[page.index("Keys that differ") : page.index("All keys")]
    assert "seed" in differing
    assert "model.name" not in differing


def test_a_run_of_the_previous_release_has_scores_and_lends_its_captions(change_run, tmp_path):
    later = shutil.ignore_patterns("examples", "report.html", "tensorboard")
    old = shutil.copytree(change_run.path, tmp_path / "old", ignore=later)
    result = json.loads((old / "predictions" / "test.json").read_text())[0]
    annotations = json.loads((old / "run.json").read_text())["annotations"]
    gallery = gallery_of(pair("said anew", str(result["image_id"])))
    new = write_run(tmp_path / "new", gallery=gallery, annotations=annotations)
    page = page_of(old, new, out=tmp_path / "both.html")
    for part in ("It stored no examples", "Type accuracy", "said anew", result["caption"]):
        assert part in page


@pytest.mark.parametrize(
    ("step", "note"), [(0, "end at step 0 of 10"), (4, "end at step 4 of 10"), (10, "need a val")]
)
def test_a_run_without_scores_says_why(tmp_path, step, note):
    run = write_run(tmp_path / "run", {"train/loss": {step: 1}} if step else None)
    (run / "checkpoints" / str(step)).mkdir(parents=True)
    page = page_of(run)
    assert note in page
    assert len(embedded_texts(page)) == bool(step)


def test_a_retrieval_run_has_curves_and_recalls_only(tmp_path):
    curves, scores = {"val/caption_recall_10": {10: 61}}, {"total": {"caption_recall_10": 61.0}}
    page = page_of(write_run(tmp_path / "run", curves, scores=scores, model={"name": "vsepp"}))
    assert "Caption R@10" in page
    assert "examples" not in page
    assert len(embedded_texts(page)) == 1


def test_mistakes_are_refused(tmp_path, capsys):
    assert main(["report", str(tmp_path / "absent")]) == 2
    assert "absent does not exist" in capsys.readouterr().err
    run = write_run(tmp_path / "run", gallery=gallery_of(pair("a")))
    with pytest.raises(InputError, match=r"ends in \.html"):
        write_report(run, out=run / "config.yaml")
    (run / "examples" / "attention.npz").write_bytes(b"cut off")
    with pytest.raises(InputError, match="examples is damaged"):
        write_report(run)
    (run / "examples" / "examples.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="Upgrade jaxcap"):
        write_report(run)


def test_scores_say_when_training_saw_their_images(tmp_path):
    clean, leaky = (
        write_run(tmp_path / name, scores={"total": {"cider": 1.0}, "shared_images": count})
        for name, count in (("clean", 0), ("leaky", 12))
    )
    notice = "12 of the test split's images are also in training"
    assert "also in training" not in page_of(clean)
    assert notice in page_of(leaky)
    assert f"leaky</span>: {notice}" in page_of(clean, leaky, out=tmp_path / "both.html")
