"""A model of the user's own is known by its code."""

import shutil
import sys
from pathlib import Path

import pytest

from jaxcap import load_config
from jaxcap.base.cache import fingerprint
from jaxcap.sweeps.own_code import digest_code
from jaxcap.sweeps.results import store_result
from tests.sweeps.stored import list_jobs, write_run, write_version_1

FILES = {
    "mine/__init__.py": "A = 1\n",
    "mine/model.py": """
import importlib
import json

import a_library
import beside
from jaxcap.models import TransformerCaptioner

from .parts import layers


class Mine(TransformerCaptioner):
    extra: int = 1

    def later(self):
        from lazy import A

        return A, importlib.import_module("by_name")
""",
    "mine/parts/layers.py": "from .. import deep\nA = 1\n",
    "mine/deep.py": "import mine.parts.layers\nA = 1\n",
    "beside.py": "A = 1\n",
    "lazy.py": "A = 1\n",
    "by_name.py": "A = 1\n",
    "unused.py": "A = 1\n",
    "site-packages/a_library.py": "A = 1\n",
    "mine.yaml": "model.name: mine.model:Mine\n",
}
MODEL = "mine.model:Mine"
SWEEP = """
dataset: photos
overrides: {data.max_caption_length: 24, decode.max_length: 24}
rows:
  - {name: first, config: mine.yaml}
  - {name: second, config: mine.yaml, init_from: first}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    yield
    forget_modules()


def forget_modules():
    for name in list(sys.modules):
        if name.partition(".")[0] in ("mine", "beside", "a_library"):
            del sys.modules[name]


def edit(name):
    Path(name).write_text(Path(name).read_text().replace("= 1", "= 22"))


def counts():
    lines = Path("runs/sweeps/tables/sweep.csv").read_text().splitlines()[1:]
    return [int(line.split(",")[3]) for line in lines]


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".py")])
def test_the_digest_covers_the_users_modules_that_the_model_imports(name):
    before = digest_code(MODEL)
    edit(name)
    assert (digest_code(MODEL) == before) == (name in ("unused.py", "site-packages/a_library.py"))


def test_the_digest_ignores_place_layout_and_what_is_imported_yet(tmp_path_factory, monkeypatch):
    before = digest_code(MODEL)
    monkeypatch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("moved"), dirs_exist_ok=True))
    Path("beside.py").write_bytes(b'"""Said."""\r\nA = (\r\n  1  # Why.\r\n)\r\n')
    load_config("mine.yaml")
    assert digest_code(MODEL) == before


def test_an_edit_keeps_results_and_those_that_follow_from_them_out_of_the_table(sweep):
    assert sweep(SWEEP, "--no-train") == 0
    for job in list_jobs("sweep.yaml", "runs/sweeps"):
        store_result(job, write_run(job.config, job.folder), Path("results"), commit="", device="")
    assert (sweep(SWEEP, "--no-train"), counts()) == (0, [1, 1])
    edit("beside.py")
    assert (sweep(SWEEP, "--no-train"), counts()) == (0, [0, 0])


def test_an_edit_to_an_own_loss_term_gives_a_run_another_name(tmp_path):
    term = "from jaxcap.losses import term\nA = 1\n@term()\ndef extra(outputs, batch): ...\n"
    Path("beside.py").write_text(term)
    Path("sweep.yaml").write_text(
        "rows: [{config: scenes/vacc, overrides: {loss.terms: 'beside:extra'}}]"
    )
    (before,) = list_jobs("sweep.yaml", tmp_path)
    edit("beside.py")
    assert list_jobs("sweep.yaml", tmp_path)[0].key != before.key


def test_version_1_results_of_an_own_model_are_found_until_it_is_edited(sweep, capsys):
    first = {"model.name": MODEL, "dataset": "photos", "features": "timm/resnet50.a1_in1k"}
    for method in (first, first | {"train.init_from": fingerprint(first)}):
        write_version_1(Path("results"), "mine_model_Mine", method)
    stored = {file: file.read_bytes() for file in Path("results").iterdir()}
    assert (sweep(SWEEP), counts()) == (0, [1, 1])
    assert "'first', 'second' do not record their model's code" in capsys.readouterr().out
    edit("mine/deep.py")
    assert (sweep(SWEEP, "--no-train"), counts()) == (0, [0, 0])
    Path("mine/deep.py").write_text(FILES["mine/deep.py"])
    assert (sweep(SWEEP, "--no-train"), counts()) == (0, [1, 1])
    assert {file: file.read_bytes() for file in Path("results").iterdir()} == stored


def test_a_run_that_the_sweep_names_is_trusted_only_on_request(sweep, capsys):
    write_run(load_config("mine.yaml"), Path("theirs"))
    forget_modules()
    text = "dataset: photos\nrows: [{config: theirs/config.yaml}]"
    assert sweep(text, "--no-train") == 2
    assert "--trust-code" in capsys.readouterr().err
    assert "mine" not in sys.modules
    assert sweep(text, "--no-train", "--trust-code") == 0
