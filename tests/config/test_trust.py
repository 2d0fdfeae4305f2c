"""No way of opening a run imports the module that it names, until the user trusts it."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from jaxcap import InputError, fit, load_config, load_run
from jaxcap.cli import main
from tests.stored.release_0_3_0.inputs import write_inputs

STORED = Path(__file__).parents[1] / "stored" / "release_0_3_0" / "gdiscap"
HELPER = """
import pathlib
pathlib.Path({marker!r}).touch()
from jaxcap.models import TransformerCaptioner as Model
from jaxcap.losses.terms import sparsity as mine
"""
TRAIN = "train --workdir new --config"
# `theirs` names a module. `plain` does not, but its groups' run does. `naming` names a config that
# does, and `starting` names `theirs`.
OPENINGS = [
    "caption --run theirs shop/photos/0.png",
    "caption --run link shop/photos/0.png",
    "evaluate --run theirs",
    "evaluate --run plain",
    "evaluate --run innocent data.groups=theirs",
    "check shop/photos.csv --config theirs/config.yaml",
    "prepare --config theirs/config.yaml",
    "train --config theirs/config.yaml",
    "train --config gdiscap.yaml --workdir theirs",
    f"{TRAIN} linked.yaml",
    f"{TRAIN} extending.yaml",
    f"{TRAIN} gdiscap.yaml train.init_from=theirs",
    f"{TRAIN} gdiscap.yaml train.init_from=theirs/config.yaml",
    f"{TRAIN} gdiscap.yaml train.init_from=extending.yaml",
    f"{TRAIN} gdiscap.yaml data.groups=theirs",
    f"{TRAIN} gdiscap.yaml data.groups=plain/stages/groups",
    f"{TRAIN} naming/config.yaml",
    f"{TRAIN} starting/config.yaml",
]


def copy_run(folder, **changes):
    shutil.copytree(STORED, folder)
    config = yaml.safe_load((folder / "config.yaml").read_text())
    for section, values in changes.items():
        config[section] |= values
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("trust"))
    foreign = {"name": "theirs.helper:Model"}
    copy_run(folder / "theirs", model=foreign)
    (folder / "theirs" / "helper.py").write_text(HELPER.format(marker=str(folder / "marker")))
    copy_run(folder / "innocent")
    copy_run(folder / "plain", data={"groups": "/gone/vsepp"})
    copy_run(folder / "plain" / "stages" / "groups", model=foreign)
    copy_run(folder / "naming", data={"groups": "naming/more/stage.yaml"})
    (folder / "naming" / "more").mkdir()
    copy_run(folder / "starting", train={"init_from": "theirs"})
    for name in ("own.yaml", "naming/more/stage.yaml"):
        own = {"extends": str(folder / "gdiscap.yaml"), "model": foreign}
        (folder / name).write_text(yaml.safe_dump(own))
    (folder / "extending.yaml").write_text("extends: theirs/config.yaml")
    (folder / "link").symlink_to("theirs")
    (folder / "linked.yaml").symlink_to("theirs/config.yaml")
    return folder


@pytest.fixture(autouse=True)
def marker(folder, monkeypatch):
    """The file that importing the module leaves."""
    monkeypatch.chdir(folder)
    importlib.invalidate_caches()
    yield folder / "marker"
    (folder / "marker").unlink(missing_ok=True)
    for name in ("theirs", "theirs.helper", "helper"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("command", OPENINGS)
def test_opening_a_run_is_refused_by_the_modules_name(command, marker, capsys):
    assert main(command.split()) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert "theirs.helper" in message
    assert "--trust-code" in message
    assert not marker.exists()


@pytest.mark.parametrize("command", OPENINGS)
def test_the_flag_allows_each_of_them(command, marker, capsys):
    # A missing backbone ends the command before any long work.
    main([*command.split(), "features.backbone=./absent", "--trust-code"])
    assert "--trust-code" not in capsys.readouterr().err
    assert marker.exists()


def test_a_trusted_run_captions_as_the_original(capsys):
    assert main(["caption", "--run", "theirs", "shop/photos/0.png", "--trust-code"]) == 0
    assert capsys.readouterr().out == "A red wall.\n"


def test_standing_inside_the_folder_is_no_trust(folder, marker, tmp_path, monkeypatch):
    copy_run(tmp_path / "run", model={"name": "helper:Model"})
    shutil.copy(folder / "theirs" / "helper.py", tmp_path / "run")
    monkeypatch.chdir(tmp_path / "run")
    monkeypatch.syspath_prepend(tmp_path / "run")  # As `python -m` does.
    for open_it in (lambda: load_run("."), lambda: load_config("config.yaml")):
        with pytest.raises(InputError, match="module helper"):
            open_it()
    assert not marker.exists()


def test_fit_takes_the_flag_for_a_config_that_was_loaded_without_it(marker):
    config = load_config("gdiscap.yaml", ["train.init_from=theirs"])
    with pytest.raises(InputError, match="trust_code=True"):
        fit(config, "new")
    assert not marker.exists()
    with pytest.raises(InputError, match="helper:Model there"):
        fit(config, "new", trust_code=True)


@pytest.mark.parametrize(
    "words", [("own.yaml",), ("gdiscap.yaml", ["model.name=theirs.helper:Model"])]
)
def test_the_users_own_config_needs_nothing_and_then_neither_does_its_run(words, marker):
    assert load_config(*words).model.name == "theirs.helper:Model"
    assert marker.exists()
    assert load_config("theirs/config.yaml").model.name == "theirs.helper:Model"


def test_a_module_that_the_program_has_imported_needs_nothing(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    importlib.import_module("theirs.helper")
    assert load_run("theirs").config.model.name == "theirs.helper:Model"


def test_a_report_and_a_study_import_nothing(marker, tmp_path):
    assert main(["report", "theirs", "plain", "--out", str(tmp_path / "both.html")]) == 0
    assert main(["study", "theirs", "--out", str(tmp_path)]) == 0
    assert not marker.exists()


@pytest.mark.parametrize(
    "changes",
    [
        {"features": {"backbone": "theirs.helper:Model"}},
        {"loss": {"terms": "balance, theirs.helper:mine"}},
        {"train": {"reward": "theirs.helper:reward"}},
    ],
    ids=["backbone", "term", "reward"],
)
def test_every_other_key_that_names_code_needs_the_flag(changes, marker, tmp_path):
    copy_run(tmp_path / "run", **changes)
    ((section, (key,)),) = changes.items()
    with pytest.raises(InputError, match=f"{section}.{key} is in the module theirs.helper"):
        load_run(tmp_path / "run")
    assert not marker.exists()
    load_config(tmp_path / "run" / "config.yaml", trust_code=True)
    assert marker.exists()


def test_a_backbone_that_comes_with_the_run_to_start_from_needs_the_flag(marker, tmp_path):
    copy_run(tmp_path / "run", features={"backbone": "theirs.helper:Model"})
    with pytest.raises(InputError, match="--trust-code"):
        load_config("gdiscap.yaml", {"train.init_from": tmp_path / "run"})
    assert not marker.exists()
