"""The headline figures in the manual are those of `experiments/results`, and its links resolve."""

import functools
import re
from pathlib import Path

import pytest

from jaxcap.sweeps.definition import read_sweep
from jaxcap.sweeps.planning import plan
from jaxcap.sweeps.summary import summarise

ROOT = Path(__file__).parents[1]
EXPERIMENTS = ROOT / "experiments"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
CHANGE, DISTINCTIVE = ROOT / "docs/change_results.md", ROOT / "docs/distinctive_results.md"

METRICS = {
    "CIDEr": "cider",
    "CIDErBtw": "cider_btw",
    "CIDErRank": "cider_rank",
    "DisWordRate": "dis_word_rate",
    "Object accuracy": "change_object_accuracy",
    "Type accuracy": "change_type_accuracy",
}
# A table's page and heading, its experiment, and the rows that the experiment names otherwise.
SCORES = [
    (CHANGE, "Change captioning on generated scenes", "scenes_table1", {}),
    (CHANGE, "DUDA's baselines", "scenes_table1", {}),
    (CHANGE, "With a fixed camera", "scenes_table1", {}),
    (CHANGE, "SlotMatch", "scenes_models", {}),
    (DISTINCTIVE, "GdisCap's claims", "flickr8k_table1", {}),
    (ROOT / "docs/photo_baselines.md", "On Flickr8k", "flickr8k_table1", {}),
    (DISTINCTIVE, "When to expect a gain", "gdiscap_control", {}),
    (DISTINCTIVE, "With real captions", "flickr8k_perfect_variants", {}),
    (
        DISTINCTIVE,
        "Word contrast",
        "flickr8k_knob",
        {name: f"Contrast {name}" for name in ("0", "0.5", "1", "0.5, from images alone")},
    ),
    (
        DISTINCTIVE,
        "The recommended config",
        "flickr8k_recommended",
        {"0": "Contrast 0", "0.5, as shipped": "Recommended"},
    ),
]
# For each row of a table of differences: its experiment, and the two rows that it subtracts.
DIFFERENCES = {
    "VACC's claims": {
        "VACC beats DUDA": ("scenes_table1", "VACC", "DUDA"),
        "VACC beats our M-VAM": ("scenes_table1", "VACC (short)", "M-VAM (short)"),
        "The viewpoint encoding helps": ("scenes_table2", "VP + Diff", "Diff"),
        "The fused difference helps": ("scenes_table2", "VP + Diff", "VP"),
        "The cycle loss helps DUDA": ("scenes_table1", "DUDA + CC (short)", "DUDA (short)"),
        "The cycle loss helps VACC": ("scenes_table1", "VACC", "VACC − CC"),
    },
    "Ablation": {
        name: ("scenes_slotmatch", name, "SlotMatch")
        for name in ("Without the layout fit", "Without attention among slots")
    },
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Gives an experiment's rows by name, each with its stored results."""
    workdir = tmp_path_factory.mktemp("no_runs")

    @functools.cache
    def rows_of(experiment):
        sweep = read_sweep(EXPERIMENTS / f"{experiment}.yaml")
        summary = summarise(sweep, plan(sweep, workdir), EXPERIMENTS / "results", "test")
        return {row.name: row for row in summary.rows}

    return rows_of


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def table(page, heading):
    """The table under a heading: each row's other cells by column, under its first cell."""
    section = re.search(rf"(?ms)^#+ {re.escape(heading)}$(.*?)(?=^#|\Z)", prose(page))
    assert section, f"{page.name} has no heading {heading!r}."
    columns, _, *rows = (
        [cell.strip() for cell in line.split("|")]
        for line in re.findall(r"(?m)^\|(.*)\|$", section[1])
    )
    return {name: dict(zip(columns[1:], cells, strict=True)) for name, *cells in rows}


def assert_figures(text, *values):
    """The decimal numbers in `text` are `values`, rounded to the digits that it shows."""
    shown = re.findall(r"-?\d+\.\d+", text.replace("−", "-"))
    assert len(shown) == len(values), text
    for figure, value in zip(shown, values, strict=True):
        assert float(figure) == round(value, len(figure.partition(".")[2])), text


def test_the_readme_gives_the_stored_scores(stored):
    def mean(experiment, row, metric):
        return stored(experiment)[row].estimate(metric).mean

    shown = {
        name.split("`")[1]: cells["Test score"]
        for name, cells in table(ROOT / "README.md", "Results").items()
    }
    del shown["quickstart"]  # No sweep stores it, so the next test holds it to its page.
    for config, row in {"scenes/vacc": "VACC", "scenes/recommended": "SlotMatch"}.items():
        scores = (mean("scenes_models", row, m) for m in ("change_type_accuracy", "cider"))
        assert_figures(shown.pop(config), *scores)
    contrast, plain, penalised = (
        mean("flickr8k_knob", row, "dis_word_rate")
        for row in ("Contrast 0.5", "Transformer", "Contrast 0")
    )
    assert_figures(shown.pop("flickr8k/transformer"), contrast / plain, contrast / penalised)
    cider = mean("flickr8k_recommended", "Recommended", "cider")
    assert_figures(shown.pop("flickr8k/recommended"), cider)
    assert not shown, "These rows are held to no result."


def test_the_readme_gives_the_quickstart_figures_of_the_results_page():
    rows = table(ROOT / "README.md", "Results")
    (name,) = (name for name in rows if "`quickstart`" in name)
    figures = re.findall(r"\d+[:.]\d+", f"{name} {rows[name]['Test score']}")
    assert figures
    assert set(figures) <= set(re.findall(r"\d+[:.]\d+", prose(ROOT / "docs/results.md")))


@pytest.mark.parametrize(
    ("page", "heading", "experiment", "names"), SCORES, ids=[each[2] for each in SCORES]
)
def test_a_table_of_scores_gives_the_stored_means(page, heading, experiment, names, stored):
    for name, cells in table(page, heading).items():
        row = stored(experiment)[names.get(name, name)]
        assert len(row.results) == (3 if "±" in "".join(cells.values()) else 1), name
        if "Steps" in cells:
            assert cells.pop("Steps") == f"{row.steps:,}"
        for column, cell in cells.items():
            estimate = row.estimate(METRICS[column])
            assert_figures(cell, estimate.mean, *([estimate.deviation] if "±" in cell else []))


@pytest.mark.parametrize("heading", DIFFERENCES)
def test_a_table_of_differences_gives_the_stored_ones(heading, stored):
    shown = table(CHANGE, heading)
    assert shown.keys() == DIFFERENCES[heading].keys()
    for name, (experiment, row, other) in DIFFERENCES[heading].items():
        rows = stored(experiment)
        difference = rows[row].minus(rows[other], "cider")
        assert_figures(shown[name]["Difference in CIDEr"], difference.mean, *difference.interval)


def anchors(page):
    """As GitHub makes them, where a repeated heading gets a number."""
    found = []
    for heading in re.findall(r"(?m)^#+ (.*)$", prose(page)):
        # Unlike `\w`, this drops a superscript, as in M².
        kept = (c for c in heading.lower() if c.isalpha() or c.isdecimal() or c in " -_")
        found.append("".join(kept).replace(" ", "-"))
    return {f"{a}-{n}" if (n := found[:i].count(a)) else a for i, a in enumerate(found)}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if ":" not in link and not resolves(link, page)] == []
