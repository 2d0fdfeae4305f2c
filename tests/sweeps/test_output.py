"""Results, tables and figures, from run folders that have no checkpoints."""

import csv
import json

import numpy as np
import pytest

from jaxcap import InputError
from jaxcap.sweeps import figures
from jaxcap.sweeps.definition import read_sweep
from jaxcap.sweeps.planning import in_order, plan
from jaxcap.sweeps.results import load_result, result_file, store_result
from jaxcap.sweeps.summary import summarise
from jaxcap.sweeps.tables import as_cells, as_latex, as_markdown, write_tables
from tests.report.stored import texts
from tests.sweeps.stored import ORIGIN, list_jobs, write_run, write_sweep

NAME = r"=a|b_c & 5% <i>$x$ [*] \ −²"
SWEEP = f"""
title: Ours & theirs
paper: Table 9
metrics: [cider, spice]
figure_rows: [three, unfinished]
rows:
  - {{name: three, config: scenes/vacc, seeds: [0, 1, 5], paper: {{cider: 70.0}}}}
  - {{name: '{NAME}', config: scenes/duda, overrides: {{train.steps: 1000}}}}
  - {{name: unfinished, config: scenes/mvam}}
overrides: {{train.steps: 2000}}
"""


def summary_of(folder, split="test", **duda):
    sweep = read_sweep(write_sweep(folder, SWEEP))
    jobs = plan(sweep, folder)
    for job in in_order([jobs["three"], jobs[NAME]]):
        own = duda if job.name == NAME else {"groups": {"0": ["1"]}}
        store_result(job, write_run(job.config, job.folder, **own), folder / "results", **ORIGIN)
    return summarise(sweep, jobs, folder / "results", split)


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    return summary_of(tmp_path_factory.mktemp("sweep"))


def test_cells_hold_the_spread_of_seeds_or_one_seeds_interval(summary):
    assert as_cells(summary) == [
        ["Model", "n", "Steps", "CIDEr", "CIDEr (paper)", "SPICE"],
        ["three", "3", "2,000", f"70.0 ± {np.std([50, 60, 100], ddof=1):.1f}", "70.0", "–"],
        [NAME, "1", "1,000", "50.0 (48.0, 53.0)", "–", "–"],
        ["unfinished", "0 of 1", "2,000", "–", "–", "–"],
    ]
    scores, paper, origin = summary.notes()
    assert "test split of generated scenes, not CLEVR-DC" in scores
    assert "copied from Table 9, and were not measured here" in paper
    assert origin == "Code: 0123456789. Device: cpu."


def test_validation_has_no_papers_figures_and_unlike_rows_get_a_note(tmp_path):
    summary = summary_of(tmp_path, "val", annotations="other")
    assert as_cells(summary)[2] == [NAME, "1", "1,000", "25.0 (23.0, 28.0)", "–"]
    assert "same examples" in summary.notes()[1]
    assert "same groups" in summary_of(tmp_path, groups={"0": ["2"]}).notes()[2]


def test_names_stay_text_in_every_format(summary, tmp_path):
    assert r"| =a\|b\_c \& 5% \<i\>\$x\$ \[\*\] \\ −² | 1 |" in as_markdown(summary)
    latex = as_latex(summary)
    assert latex.isascii()
    assert r"\caption{Ours \& theirs. Scores" in latex
    assert (
        r"=a\textbar{}b\_c \& 5\% \textless{}i\textgreater{}\$x\$ {[}{*}{]} \textbackslash{} "
        r"$-$\textsuperscript{2} & 1 &"
    ) in latex
    with write_tables(summary, tmp_path, "t")[-1].open(encoding="utf-8-sig") as file:
        three, named, unfinished = csv.DictReader(file)
    assert (named["name"], named["cider_low"], unfinished["cider"]) == (f"'{NAME}", "48.0000", "")
    assert float(three["cider_deviation"]) == pytest.approx(700**0.5, abs=1e-4)
    assert (three["n"], three["cider_low"], three["cider_paper"]) == ("3", "", "70.0")


def test_figures_show_the_stored_numbers(summary, tmp_path):
    scores = figures.draw_scores(summary)
    (chart,) = scores.axes
    drawn = [list(line.get_xdata()) for line in chart.lines]
    assert drawn == [[70], [50, 60, 100], [70], [50]]  # Mean, seeds, paper; the next row's mean.
    assert {NAME, "On generated scenes, not CLEVR-DC"} <= set(texts(scores))

    accuracy, cider = (
        chart.lines[0].get_ydata() for chart in figures.draw_viewpoints(summary).axes
    )
    assert list(accuracy) == [100] * 5 + [0] * 5
    assert list(cider) == list(70 - np.arange(40).reshape(10, 4).mean(1))
    (point,) = figures.draw_tradeoff(summary).axes[0].lines
    assert point.get_xydata().tolist() == [[14, 70]]

    files = figures.write_figures(summary, tmp_path, "t")
    assert [file.read_bytes()[:4] for file in files] == [b"%PDF"] * 3


def test_a_result_comes_only_from_a_finished_run_of_its_job(tmp_path):
    job, other = list_jobs(write_sweep(tmp_path, SWEEP), tmp_path)[:2]
    run = write_run(job.config, tmp_path / "elsewhere")
    with pytest.raises(InputError, match=r"differ in .*model\.name"):
        store_result(other, run, tmp_path, **ORIGIN)
    (run / "examples" / "examples.json").unlink()
    result = store_result(job, run, tmp_path, **ORIGIN)
    assert result == load_result(job, tmp_path)
    assert result.splits["test"].by_type == {"color": {"examples": 9, "cider": 51}}
    assert result.splits["test"].by_camera_distance is None
    (run / "scores").rename(run / "lost")
    with pytest.raises(InputError, match="has no scores"):
        store_result(job, run, tmp_path, **ORIGIN)

    file = result_file(job, tmp_path)
    stored = json.loads(file.read_text())
    file.write_text(json.dumps(stored | {"added_later": 1}))
    assert load_result(job, tmp_path) == result
    for change, message in [
        ({"format_version": 3}, "Upgrade"),
        ({"splits": {"test": {}}}, "is damaged"),
        ({"seed": 9}, "another run"),
    ]:
        file.write_text(json.dumps(stored | change))
        with pytest.raises(InputError, match=message):
            load_result(job, tmp_path)
