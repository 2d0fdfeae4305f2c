import os
from pathlib import Path

import pytest

from jaxcap.base import files
from jaxcap.base.errors import InputError


@pytest.fixture(params=["local", "bucket"])
def folder(request, tmp_path, bucket):
    return tmp_path if request.param == "local" else bucket / ""


def test_a_local_path_stays_plain(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert type(files.as_path("a/b")) is type(Path())
    assert files.as_path("~/a") == tmp_path / "a"
    assert files.as_path("~$book.xlsx") == Path("~$book.xlsx")
    assert files.absolute("a/../b") == Path.cwd() / "b"
    assert not files.in_bucket("folder/mock://a")


def test_a_url_keeps_its_slashes_and_only_epath_opens_it(bucket):
    path = files.absolute("mock://bucket/a/../b.txt")
    files.write_text(path, "text")
    assert str(path) == "mock://bucket/b.txt"
    assert files.in_bucket(path)
    assert (bucket.folder / "b.txt").read_text() == "text"
    assert not os.access(path, os.F_OK)
    assert not Path(path).exists()


def test_an_unknown_scheme_is_refused():
    with pytest.raises(InputError, match=r"Cannot open other://a/b: .* Download it first"):
        files.read_text("other://a/b")


def test_what_is_written_is_read(folder):
    files.write_json(folder / "new" / "a.json", {"é": 1})
    files.write_json(folder / "new" / "a.json", {"é": 2})
    assert files.read_json(str(folder / "new" / "a.json")) == {"é": 2}
    assert [path.name for path in (folder / "new").iterdir()] == ["a.json"]
    assert files.file_stamp(folder / "new" / "a.json")[0] == len('{\n "é": 2\n}\n'.encode())


def test_streams_seek(folder):
    files.write_text(folder / "a", "one\ntwo\n" + "x" * 300_000 + "end")
    with files.open_binary(folder / "a") as stream:
        assert stream.seek(-3, os.SEEK_END) == 300_008
        assert stream.read(10) == b"end"
        stream.seek(4)
        assert (stream.readline(), stream.tell()) == (b"two\n", 8)


def test_a_failed_write_leaves_the_old_file(folder):
    def fail():
        with files.replacing(folder / "a") as temporary:
            temporary.write_text("new")
            raise KeyError

    files.write_text(folder / "a", "old")
    with pytest.raises(KeyError):
        fail()
    assert [files.read_text(path) for path in folder.iterdir()] == ["old"]


def test_a_broken_upload_leaves_the_old_file(bucket):
    files.write_text(bucket / "a", "old")
    (bucket.folder / "forbidden").write_text("new")
    with pytest.raises(OSError, match="403"):
        files.copy_file(bucket / "forbidden", bucket / "a")
    assert files.read_text(bucket / "a") == "old"
    assert sorted(path.name for path in bucket.folder.iterdir()) == ["a", "forbidden"]


def test_errors_read_the_same_everywhere(folder):
    (folder / "inner").mkdir()
    with pytest.raises(InputError, match=r"absent does not exist"):
        files.read_text(folder / "absent")
    with pytest.raises(InputError, match=r"inner: Is a directory"):
        files.read_text(folder / "inner")


def test_a_backends_own_errors_are_translated(bucket):
    (bucket.folder / "forbidden").write_text("secret")
    with pytest.raises(InputError, match="Cannot read mock://bucket/forbidden: 403"):
        files.read_text("mock://bucket/forbidden")
    with pytest.raises(OSError, match=r"403.*mock://bucket/forbidden"):
        files.write_text(bucket / "forbidden", "text")


def test_trees_are_copied_both_ways_and_removed(folder, tmp_path):
    texts = {"a": "1", ".hidden": "2", "inner/empty": ""}
    for name, text in texts.items():
        files.write_text(tmp_path / "source" / name, text)
    files.copy_tree(tmp_path / "source", folder / "copy")
    files.copy_tree(folder / "copy", tmp_path / "back")
    assert {name: (tmp_path / "back" / name).read_text() for name in texts} == texts
    for _ in range(2):
        files.remove_tree(folder / "copy")
        assert not (folder / "copy").exists()
