"""The wheel, built from the source archive as pip builds it."""

import email
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def build(target, source, folder):
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder / target]
    subprocess.run(command, cwd=source, check=True)
    (file,) = (folder / target).iterdir()
    return file


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    with tarfile.open(build("sdist", ROOT, folder)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4.
        archive.extractall(folder)
    (source,) = folder.glob("jaxcap-*")
    with zipfile.ZipFile(build("wheel", source, folder)) as archive:
        yield archive


def test_the_wheel_holds_the_package_with_its_configs_and_templates(wheel):
    names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    configs = {f"jaxcap/{file.relative_to(ROOT)}" for file in ROOT.glob("configs/**/*.yaml")}
    code = {str(file.relative_to(ROOT)) for file in ROOT.glob("jaxcap/**/*.py")}
    others = {"py.typed", "configs/quickstart.yaml", "report/page.html", "report/page.css"}
    assert names >= configs | code | {f"jaxcap/{name}" for name in others}
    assert all(name.startswith("jaxcap/") and not name.endswith(".pyc") for name in names)


def test_each_accelerators_extra_asks_for_jaxs_own(wheel):
    (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
    required = email.message_from_bytes(wheel.read(name)).get_all("Requires-Dist")
    for ours, theirs in {"cuda": "cuda12", "cuda13": "cuda13", "tpu": "tpu"}.items():
        assert f"jax[{theirs}]; extra == '{ours}'" in required


@pytest.mark.slow
def test_the_packages_that_the_manual_names_need_no_import_of_their_own():
    code = "import jaxcap; jaxcap.metrics.score_in_detail, jaxcap.report.write_report"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
