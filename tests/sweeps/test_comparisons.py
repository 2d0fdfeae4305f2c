"""Paired differences, rows that decode another row's run, and the trade-off's curves."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from jaxcap import InputError
from jaxcap.base.files import read_json, write_json
from jaxcap.config import DecodeConfig
from jaxcap.metrics import score
from jaxcap.metrics.statistics import BLOCKS, block_means
from jaxcap.sweeps import figures
from jaxcap.sweeps.definition import read_sweep
from jaxcap.sweeps.method import name_outside_stage
from jaxcap.sweeps.planning import in_order, plan
from jaxcap.sweeps.results import store_divergence, store_result
from jaxcap.sweeps.summary import summarise
from jaxcap.sweeps.tables import as_latex, as_markdown, differences_as_cells, write_tables
from tests.reference import normal
from tests.report.stored import texts
from tests.sweeps.stored import ORIGIN, write_run, write_sweep

SWEEP = """
metrics: [cider, dis_word_rate]
rows:
  - {name: base, config: scenes/vacc, seeds: [0, 1], curve: both}
  - {name: rival, config: scenes/duda, seeds: [0, 1, 5], against: [base], curve: both}
"""


def test_blocks_hold_the_means_of_metrics_that_fill_them_all():
    examples = {str(i): {"cider": i % 2, "bleu_4": 1} for i in range(100 * BLOCKS)}
    for one in list(examples.values())[: BLOCKS - 1]:
        one["dis_word_rate"] = 1
    ((name, means),) = block_means(examples).items()
    assert (name, len(means), np.mean(means)) == ("cider", BLOCKS, pytest.approx(0.5))
    assert np.std(means) == pytest.approx(0.05, rel=0.3)  # Though the examples' kinds alternate.


def test_a_difference_has_students_paired_interval_and_the_plot_its_curve(tmp_path):
    sweep = read_sweep(write_sweep(tmp_path, SWEEP))
    jobs, blocks = plan(sweep, tmp_path), {}
    for job in in_order(jobs.values()):
        file, seed = write_run(job.config, job.folder) / "scores" / "test.json", job.config.seed
        noise = np.float64(9 * normal(BLOCKS, seed=7) + normal(BLOCKS, seed=10 + len(blocks)))
        cider = 50 + 10 * seed + 25 * (job.name == "rival")
        blocks[job.name, seed] = own = cider + noise - noise.mean()
        added = {"blocks": {"cider": list(own)}, "human": {"cider": 9, "dis_word_rate": 8}}
        added["total"] = {"cider": cider, "dis_word_rate": cider / 5}
        write_json(file, read_json(file) | added)
        store_result(job, job.folder, tmp_path, **ORIGIN)
    summary = summarise(sweep, jobs, tmp_path, "test")

    shared = ((blocks[name, 0] + blocks[name, 1]) / 2 for name in ("rival", "base"))
    low, high = scipy.stats.ttest_rel(*shared).confidence_interval()
    assert f"| rival | base | +25.0 ({low:+.1f}, {high:+.1f}) | +5.0 |" in as_markdown(summary)
    assert "rival & base & +25.0 (" in as_latex(summary)
    with write_tables(summary, tmp_path, "t")[-1].open(encoding="utf-8-sig") as file:
        cider, rate = csv.DictReader(file)
    assert (float(cider["low"]), rate["low"]) == (pytest.approx(low, abs=1e-3), "")

    figure = figures.draw_tradeoff(summary)
    curve, human = (line.get_xydata().tolist() for line in figure.axes[0].lines)
    assert (curve, human) == ([[11, 55], [19, 95]], [[8, 9]])
    assert "Human" in texts(figure)


def test_a_difference_is_over_the_seeds_that_both_rows_have_scores_for(tmp_path):
    text = """
    metrics: [cider]
    rows:
      - {name: all, config: scenes/vacc, seeds: [0, 1, 2]}
      - {name: one, config: scenes/vacc, seeds: [2], against: [all, apart]}
      - {name: apart, config: scenes/vacc, seeds: [4]}
      - {name: wild, config: scenes/duda, seeds: [2, 1, 0], against: [all]}
    """
    sweep = read_sweep(write_sweep(tmp_path, text))
    for job in in_order((jobs := plan(sweep, tmp_path)).values()):
        if (job.name, job.config.seed) == ("wild", 0):
            store_divergence(job, tmp_path, **ORIGIN)
        else:
            store_result(job, write_run(job.config, job.folder), tmp_path, **ORIGIN)
    summary = summarise(sweep, jobs, tmp_path, "test")
    assert [line[2] for line in differences_as_cells(summary)[1:]] == ["+0.0", "–", "+0.0"]
    assert summary.notes()[2:5] == [
        "one minus all is over the seeds that have scores in both rows: 2.",
        "one minus apart is left out, since no seed has scores in both rows.",
        "wild minus all is over the seeds that have scores in both rows: 1, 2. "
        "Seeds that diverged have none.",
    ]


@pytest.mark.slow
def test_a_rescoring_row_decodes_the_same_run_on_the_same_groups(
    sweep, group_config, without_reports
):
    text = f"""
    dataset: toy photos
    rows:
      - {{name: base, config: {group_config}}}
      - name: steered
        rescore: base
        overrides: {{decode.distinctiveness: 0.7, decode.groups_by_features: true}}
      - {{name: same, rescore: base}}
    """
    assert sweep(text) == 0
    results = [json.loads(file.read_text()) for file in Path("results").iterdir()]
    base, steered = sorted(results, key=lambda result: "rescore" in result["method"])
    assert steered["method"]["rescore"] == base["fingerprint"]
    assert steered["splits"]["test"]["groups"] == base["splits"]["test"]["groups"]
    (folder,) = Path("runs/sweeps").glob(f"*{steered['fingerprint']}-seed0")
    assert not (folder / "checkpoints").exists()
    assert read_json(folder / "scores" / "val.json")["decode"]["distinctiveness"] == 0.7

    groups = read_json(folder / "groups" / "test.json")
    lines = (group_config.parent / "data" / "Flickr8k.token.txt").read_text().splitlines()
    own = {id_: [x.split("\t")[1] for x in lines if x.startswith(f"{id_}#")] for id_ in groups}
    human = score(
        {i: c[0] for i, c in own.items()}, {i: c[1:] for i, c in own.items()}, metrics=["cider"]
    )
    assert base["splits"]["test"]["human"]["cider"] == pytest.approx(human["cider"], abs=1e-3)

    # A run from before the knob has no spotter, and gains the same one without training again.
    (spotter,) = Path("runs/sweeps").glob("*/word_spotter.safetensors")
    predictions = read_json(folder / "predictions" / "test.json")
    checkpoints = {p: p.stat().st_mtime_ns for p in spotter.parent.glob("checkpoints/*")}
    shutil.rmtree(folder)
    for file in (spotter, Path("results", f"{folder.name}.json")):
        file.unlink()
    assert sweep(text) == 0
    assert read_json(folder / "predictions" / "test.json") == predictions
    assert {p: p.stat().st_mtime_ns for p in spotter.parent.glob("checkpoints/*")} == checkpoints


def test_an_outside_run_keeps_its_name_when_a_later_release_scores_it_again(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "stored" / "gdiscap", tmp_path / "run")
    name, scores = name_outside_stage(run), read_json(file := run / "scores" / "val.json")
    assert name == "1b3172c8c405c31a"
    decode = vars(DecodeConfig(**scores["decode"])) | {"later": 1}
    write_json(file, scores | {"blocks": {}, "human": {"cider": 1}, "later": 1, "decode": decode})
    assert name_outside_stage(run) == name
    write_json(file, scores | {"total": {"cider": 1}})
    assert name_outside_stage(run) != name


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{name: b, rescore: c}", "rescore must name a row above"),
        ("{name: b, rescore: a, overrides: {train.steps: 3}}", r"only decode\.\* overrides"),
        ("{name: b, rescore: a, config: quickstart}", "takes no config"),
        ("{name: b, config: quickstart, against: [b]}", "against must name other rows"),
    ],
)
def test_links_that_cannot_be_followed_are_refused(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        read_sweep(write_sweep(tmp_path, f"rows: [{{name: a, config: quickstart}}, {row}]"))
