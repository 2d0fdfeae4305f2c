"""The page is made to be passed on, so it says nothing of where files lie."""

import base64
import dataclasses
import re

import pytest

from jaxcap.report import write_report
from jaxcap.report.gallery import Picture
from jaxcap.report.record import short_names, without_folders
from tests.report.stored import PIXELS, gallery_of, pair, write_run

FOLDERS = [
    "/home/secret agent/secret/",
    "/secret/",
    "C:\\Users\\secret agent\\secret\\",
    "d:/secret/",
    "\\\\secret\\share\\",
    "mock://secret/secret/",
    "file:///secret/",
    "~secret/secret/",
    "../../secret/",
]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_path_is_cut_to_its_last_name(folder):
    assert without_folders(f"{folder}my data/") == "my data"
    assert without_folders(f"{folder}a.png | {folder}b.png") == "a.png | b.png"
    assert without_folders(f"weights={folder}a.npz") == "weights=a.npz"


@pytest.mark.parametrize("text", ["timm/resnet18", "bef/1.png | aft/1.png", "mine:Model", "1e-4"])
def test_other_text_stays(text):
    assert without_folders(text) == text


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["/run"], ["run"]),
        (["/home/me/a", "/home/me/b"], ["a", "b"]),
        (["/home/me/a/run", "/home/me/b/run"], ["a/run", "b/run"]),
        (["/home/me/run", "/data/me/run"], ["run (1)", "run (2)"]),
        (["mock://first/run", "mock://second/run"], ["run (1)", "run (2)"]),
    ],
)
def test_runs_are_told_apart_without_their_whole_paths(paths, names):
    assert short_names(paths) == names


def with_all_that_it_embeds(content):
    found = re.findall(rb"base64,\s*([^\"]+)\"", content)
    return b"".join([content, *(with_all_that_it_embeds(base64.b64decode(x)) for x in found)])


def test_no_page_holds_a_folder(tmp_path):
    runs = []
    for number, folder in enumerate(FOLDERS):
        shown = pair("a cube", f"{folder}a.png | {folder}b.png")
        pictures = [Picture(f"{folder}{name}.png", PIXELS) for name in "ab"]
        gallery = gallery_of(dataclasses.replace(shown, pictures=pictures))
        config = {
            "data": {"path": f"{folder}photos", "groups": f"{folder}vsepp"},
            "features": {"backbone": f"{folder}resnet"},
            "model": {"name": "mine:Model", "weights": f"{folder}own.npz"},
            "train": {"steps": 10, "init_from": f"{folder}start"},
        }
        runs.append(write_run(tmp_path / "secret" / str(number) / "run", None, gallery, **config))
    for page in (write_report(runs[0]), write_report(*runs, out=tmp_path / "all.html")):
        content = with_all_that_it_embeds(page.read_bytes()).decode(errors="replace")
        assert "secret" not in content
        assert tmp_path.name not in content
        assert "<h3>a.png | b.png" in content
    differing = content[content.index("Keys that differ") : content.index("All keys")]
    assert "<td>photos (1)</td><td>photos (2)</td>" in differing
