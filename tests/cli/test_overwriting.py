"""Each command that writes applies the rule for outputs, before its long work."""

import json
import shutil
from pathlib import Path
from unittest import mock

import pytest

from jaxcap.cli import main
from tests.stored.release_0_3_0.inputs import write_inputs

STORED = Path(__file__).parents[1] / "stored" / "release_0_3_0"
PHOTO = "shop/photos/0.png"
SCORE = "score --predictions said.json --references truth.json --metrics cider"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"))
    shutil.copytree(STORED / "gdiscap", folder / "run")
    (folder / "said.json").write_text(json.dumps({"1": "a wall"}))
    (folder / "truth.json").write_text(json.dumps({"1": ["a red wall"]}))
    (folder / "new.csv").write_text(f"image\n{PHOTO}\n")
    return folder


@pytest.fixture(autouse=True)
def own_copy(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "copy"))


@pytest.fixture
def refusal(capsys):
    def run(command, file):
        before, work = Path(file).read_bytes(), mock.Mock(side_effect=AssertionError("Too late"))
        with (
            mock.patch("jaxcap.inference.caption_model.CaptionModel.propose", work),
            mock.patch("jaxcap.metrics.score_in_detail", work),
            mock.patch("jaxcap.report.page.example_cards", work),
            mock.patch("jaxcap.study.writing.render_page", work),
        ):
            assert main(command.split()) == 2
        assert Path(file).read_bytes() == before
        return capsys.readouterr().err.splitlines()[-1]

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "file"),
    [
        (f"caption --run run {PHOTO} --figure out.svg", "out.svg"),
        ("caption --run run --input new.csv --out out.csv", "out.csv"),
        ("evaluate --run run --metrics cider --out .", "metrics.json"),
        ("report run --out index.html", "index.html"),
        (f"{SCORE} --details out.json", "out.json"),
    ],
)
def test_a_users_file_and_corrections_need_the_flag(command, file, refusal):
    Path(file).write_text('{"mine": 1}')
    assert "--overwrite" in refusal(command, file)
    assert main([*command.split(), "--overwrite"]) == 0
    assert Path(file).read_text() != '{"mine": 1}'
    assert main(command.split()) == 0
    with Path(file).open("a") as stream:
        stream.write("\n")
    assert "has been edited" in refusal(command, file)


@pytest.mark.parametrize(
    ("command", "file"),
    [
        (f"caption --run run {PHOTO} --figure ./{PHOTO}", PHOTO),
        ("caption --run run --input new.csv --out new.csv", "new.csv"),
        ("caption --run run --input new.csv --out run/vocabulary.json", "run/vocabulary.json"),
        ("caption --run run --input new.csv --out photo.csv", PHOTO),
        (f"{SCORE} --details shop/../truth.json", "truth.json"),
        ("study run --groups key.json --out .", "key.json"),
    ],
)
def test_not_even_the_flag_replaces_an_input(command, file, refusal):
    Path("photo.csv").symlink_to(PHOTO)
    shutil.copy("run/groups/test.json", "key.json")
    assert "never overwrites" in refusal(f"{command} --overwrite", file)


def test_a_study_replaces_even_its_own_key_only_with_the_flag(refusal):
    assert main(["study", "run", "--out", "study"]) == 0
    assert "--overwrite" in refusal("study run --out study --seed 1", "study/key.json")
    assert main(["study", "run", "--out", "study", "--seed", "1", "--overwrite"]) == 0
    assert json.loads(Path("study/key.json").read_text())["seed"] == 1


def test_a_runs_report_yields_only_to_its_own(refusal):
    shutil.copytree("run", "other")
    Path("run/report.html").write_text("of an earlier release")
    assert main(["report", "run"]) == 0
    for runs in ("other", "run other"):
        assert "--overwrite" in refusal(f"report {runs} --out run/report.html", "run/report.html")
