import json
import os
import subprocess
import sys

import pytest

import jaxcap
from jaxcap.cli import main
from jaxcap.cli.tables import format_scores

FILES = {
    "predictions": {1: "the cube moved", 2: "nothing changed at all"},
    "baseline": {1: "no change", 2: "no change"},
    "references": {1: ["the cube moved"], 2: ["nothing changed"]},
    "groups": {1: [2], 2: [1]},
    "changes": {1: "move", 2: "distractor"},
}


@pytest.fixture
def command(tmp_path):
    """Builds a command line with the inputs named, saved in a folder with a space in its name."""
    folder = tmp_path / "my results"
    folder.mkdir()

    def build(*inputs):
        arguments = ["score"]
        for name in ["predictions", "references", *inputs]:
            (folder / f"{name}.json").write_text(json.dumps(FILES[name]))
            arguments += [f"--{name}", str(folder / f"{name}.json")]
        return arguments

    return build


def test_json_equals_the_python_call_and_needs_no_java_jax_or_tensorflow(command, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    result = subprocess.run(
        [
            sys.executable,
            "-X",
            "importtime",
            "-m",
            "jaxcap",
            *command("groups", "changes"),
            "--json",
        ],
        capture_output=True,
        text=True,
        check=True,
    )
    inputs = {name: value for name, value in FILES.items() if name != "baseline"}
    assert json.loads(result.stdout) == jaxcap.score(**inputs)
    assert "Leaving out METEOR and SPICE" in result.stderr
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"jax", "flax", "tensorflow"}


def test_the_table_is_aligned():
    assert format_scores({"bleu_4": 7.5705, "caption_length": 10, "cider": 112.345678}) == (
        "bleu_4            7.57\ncaption_length   10.00\ncider           112.35"
    )


def test_changes_add_a_column_for_each_kind_of_pair(command, capsys):
    assert main([*command("changes"), "--metrics", "BLEU_1, caption_length"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "                total  changed  distractor    move",
        "examples            2        1           1       1",
        "bleu_1          71.43   100.00       50.00  100.00",
        "caption_length   3.50     3.00        4.00    3.00",
    ]


def test_a_comparison_with_intervals_and_details(command, capsys, tmp_path):
    details = tmp_path / "new" / "details.json"
    options = ["--metrics", "caption_length", "--intervals", "--details", str(details)]
    assert main([*command("baseline"), *options]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "total (2)       score  95% interval  baseline  difference  paired 95% interval",
        "caption_length   3.50  3.00 to 4.00      2.00       +1.50       +1.00 to +2.00",
    ]
    stored = json.loads(details.read_text())
    assert stored["per_example"] == {"1": {"caption_length": 3}, "2": {"caption_length": 4}}
    assert stored["difference_intervals"] == {"caption_length": [1, 2]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metrics", "ciderr"], "Did you mean 'cider'?"),
        (["--groups", "absent.json"], "absent.json does not exist"),
        (["--json", "--intervals"], "Add --details"),
        (["--details", "."], "is a folder"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(command, capsys, options, message):
    assert main([*command(), *options]) == 2
    printed = capsys.readouterr()
    assert not printed.out
    (line,) = printed.err.splitlines()
    assert message in line


def test_details_never_overwrite_an_input(command, capsys):
    arguments = command()
    assert main([*arguments, "--details", arguments[-1]]) == 2
    assert "is the input" in capsys.readouterr().err
