import shutil

import pytest

from jaxcap.cli import main


def test_bulk_prints_its_file_and_reports_a_broken_one(change_run, change_config, tmp_path, capsys):
    data, out = (
        shutil.copytree(change_config.parent / "data", tmp_path / "data"),
        tmp_path / "o.csv",
    )
    (data / "aft" / "5.png").write_text("not an image")
    command = ["caption", "--run", change_run.path, "--input", data, "--out", out, "seed=1"]
    capsys.readouterr()
    assert main(list(map(str, command))) == 0
    output, errors = capsys.readouterr()
    assert output == f"{out}\n"
    for part in ("67/67", "aft/5.png", "Captioned 66", "skipped 1"):
        assert part in errors
    assert "bef/0.png,aft/0.png,the cube turned red," in out.read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--input", "photos"], "go together"),
        (["a.jpg", "--out", "o.csv"], "go together"),
        (["a.jpg", "--input", "photos", "--out", "o.csv"], "Name either"),
        (["seed=1"], "Name either"),
    ],
)
def test_images_and_bulk_options_do_not_mix(words, message, capsys):
    assert main(["caption", "--run", "run", *words]) == 2
    assert message in capsys.readouterr().err
