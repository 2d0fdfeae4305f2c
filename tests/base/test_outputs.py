"""The rule for outputs: a command replaces only its own unedited work, and never an input."""

import os
from pathlib import Path

import pytest

from jaxcap import InputError
from jaxcap.base.files import as_path, read_text, write_text
from jaxcap.base.outputs import Outputs


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAXCAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(params=["local", "bucket"])
def place(request, tmp_path):
    is_local = request.param == "local"
    return tmp_path / "here" if is_local else request.getfixturevalue("bucket") / "here"


def write(file, text="ours", command="caption", **options):
    with Outputs(command, [as_path(file)], **options).writing():
        write_text(as_path(file), text)


def refusal(file, **options):
    before = read_text(file)
    with pytest.raises(InputError) as caught:
        write(file, "lost", **options)
    assert read_text(file) == before
    return str(caught.value)


def write_run(folder):
    for name in ("run.json", "vocabulary.json", "checkpoints/1/data", "stages/groups/metrics.json"):
        write_text(folder / name, "{}")
    for name in ("report.html", "metrics.json", "scores/test.json", "evaluations/a/metrics.json"):
        write_text(folder / name, "a result")
    return folder


def test_only_the_same_commands_unedited_file_is_replaced(place):
    write_text(file := place / "out.csv", "the user's")
    assert "no record" in refusal(file)
    write(file, "first", overwrite=True)
    write(file, "again")
    assert "was written by `jaxcap caption`" in refusal(file, command="score")
    write_text(file, "agaim")
    assert "has been edited" in refusal(file)
    assert "--overwrite" in refusal(file)


def test_an_edit_during_the_work_is_kept(place):
    write(file := place / "out.csv")
    outputs = Outputs("caption", [file])
    write_text(file, "corrected")
    with pytest.raises(InputError, match="edited"), outputs.writing():
        pytest.fail("The block must not begin.")


def test_a_file_that_was_left_alone_is_not_adopted(place):
    write_text(theirs := place / "theirs.json", "the user's")
    outputs = Outputs("caption", [place / "new.json", theirs], overwrite=True)

    def fail_midway():
        with outputs.writing():
            write_text(place / "new.json", "ours")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    write(place / "new.json")
    assert "no record" in refusal(theirs)


def test_an_input_is_never_replaced(place):
    write(file := place / "figure.png")
    assert "is the input" in refusal(file, inputs=["\0", "a" * 999, str(file)], overwrite=True)


@pytest.mark.parametrize("name", ["soft.png", "hard.png", "linked/a.png", "photos/../photos/a.png"])
def test_an_input_is_known_by_any_name(name, tmp_path):
    write_text(photo := tmp_path / "photos" / "a.png", "a photo")
    Path("soft.png").symlink_to(photo)
    Path("linked").symlink_to("photos")
    os.link(photo, "hard.png")
    assert "is the input" in refusal(name, inputs=[photo], overwrite=True)
    assert "is the input" in refusal(photo, inputs=[name], overwrite=True)


def test_a_name_through_an_absent_folder_or_a_broken_link_is_not_taken_for_new():
    Path("mine.csv").write_text("mine")
    Path("link.csv").symlink_to("unmounted/file.csv")
    for name in ("absent/../mine.csv", "link.csv"):
        with pytest.raises(InputError, match="no record"):
            write(name)


@pytest.mark.parametrize(
    "name", ["vocabulary.json", "checkpoints/1/data", "stages/groups/metrics.json"]
)
def test_the_run_that_is_read_is_never_replaced(place, name):
    options = {"inputs": [write_run(place)], "command": "evaluate", "overwrite": True}
    assert "is part of the run" in refusal(place / name, **options)


def test_a_runs_file_is_known_through_links(tmp_path):
    run = write_run(tmp_path / "run")
    os.link(run / "vocabulary.json", "hard.json")
    Path("latest").symlink_to(run)
    for name in ("hard.json", "latest/vocabulary.json", "run/vocabulary.json"):
        assert "is part of the run" in refusal(name, inputs=["latest"], overwrite=True)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("report.html", "report"),
        ("metrics.json", "evaluate"),
        ("scores/test.json", "evaluate"),
        ("evaluations/a/metrics.json", "evaluate"),
    ],
)
def test_a_result_is_renewed_only_by_its_own_command_on_its_own_run(place, name, command):
    run, other = write_run(place / "run"), write_run(place / "other")
    write(run / name, command=command, inputs=[run])
    assert read_text(run / name) == "ours"
    assert "--overwrite" in refusal(run / name, command="caption", inputs=[run])
    assert "--overwrite" in refusal(run / name, command=command, inputs=[other])
    assert "--overwrite" in refusal(run / name, command=command, inputs=[other, run])


@pytest.mark.parametrize("name", ["captions.csv", "captions.json"])
def test_an_output_may_lie_in_the_run(place, name):
    run = write_run(place)
    write(run / name, inputs=[run])
    write(run / name, "again", inputs=[run])
    write_text(run / name, "corrected")
    write(run / name, inputs=[run], overwrite=True)


def test_without_a_usable_record_writing_works_and_replacing_stops(cache, monkeypatch):
    write("first.csv")
    (record,) = cache.rglob("*.json")
    record.write_bytes(record.read_bytes()[:9])
    assert "no record" in refusal("first.csv")
    monkeypatch.setenv("JAXCAP_CACHE", "first.csv/cache")
    write("second.csv")
    assert "no record" in refusal("second.csv")
