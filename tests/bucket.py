"""A bucket with a made-up scheme, kept in a temporary folder, so that it can reach no network.

Only epath can open `mock://bucket/...`. The backend is as awkward as epath's TensorFlow one:
its streams are no `io` objects, and fail late and with errors that are no `OSError`.
"""

import contextlib
import shutil
from pathlib import Path

import pytest
from etils import epath
from etils.epath import backend, gpath, register

PREFIX = "mock://"


class NotFoundError(Exception):
    pass


class PermissionDeniedError(Exception):
    pass


class Stream:
    def __init__(self, file, mode):
        self._file, self._mode, self._opened = file, mode, None

    def _stream(self):
        if "forbidden" in self._file.name:
            raise PermissionDeniedError("403: the caller lacks access")
        if self._opened is None:
            if "r" not in self._mode:
                self._file.parent.mkdir(parents=True, exist_ok=True)
            elif not self._file.is_file():
                raise NotFoundError(self._file.name)
            self._opened = self._file.open(self._mode)
        return self._opened

    def read(self, n=-1):
        return self._stream().read(n)

    def write(self, data):
        self._stream().write(data)

    def seek(self, offset):
        self._stream().seek(offset)

    def tell(self):
        return self._stream().tell()

    def flush(self):
        self._stream().flush()

    def close(self):
        if self._opened is not None:
            self._opened.close()


class Backend:
    def __init__(self, root):
        self._root = root

    def local(self, argument):
        is_url = isinstance(argument, str) and argument.startswith(PREFIX)
        if not is_url:
            return argument
        if argument.startswith(f"{PREFIX}forbidden"):
            raise PermissionDeniedError("403: the caller lacks access")
        # To a bucket, `..` is a name like any other.
        return str(self._root / argument.removeprefix(PREFIX).replace("/..", "/dot-dot"))

    def open(self, path, mode):
        return contextlib.closing(Stream(Path(self.local(path)), mode))

    def glob(self, pattern):
        found = backend.os_backend.glob(self.local(pattern))
        return [PREFIX + str(Path(path).relative_to(self._root)) for path in found]

    def walk(self, *arguments, **options):
        raise NotImplementedError("epath's backends disagree on what `walk` yields")

    def __getattr__(self, name):
        method = getattr(backend.os_backend, name)
        return lambda *arguments, **options: method(*map(self.local, arguments), **options)


class Bucket:
    """`bucket / "name"` is an `epath.Path`, and `bucket.folder / "name"` is where it is kept."""

    url = PREFIX + "bucket"

    def __init__(self, folder):
        self.folder = folder

    def __truediv__(self, name):
        return epath.Path(self.url) / name

    def upload(self, path, name=None):
        """Copies a local file or folder in, and returns its URL as a user would type it."""
        target = self.folder / (name or path.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if path.is_dir() else shutil.copy)(path, target)
        return str(self / (name or path.name))


@pytest.fixture
def bucket(tmp_path_factory, monkeypatch):
    root = tmp_path_factory.mktemp("buckets")
    (root / "bucket").mkdir()
    mock = Backend(root)

    class MockPath(gpath.PosixGPath):
        _backend = mock

    monkeypatch.setattr(gpath, "_URI_PREFIXES", (*gpath._URI_PREFIXES, PREFIX))
    monkeypatch.setattr(gpath, "_URI_SCHEMES", gpath._URI_SCHEMES | {"mock"})
    monkeypatch.setitem(gpath._URI_MAP_ROOT, PREFIX, "/mock/")
    monkeypatch.setitem(register._URI_PREFIXES_TO_CLS, PREFIX, MockPath)
    # A URL that went through `Path(...)` is a relative path, and writing to it would succeed.
    stray = Path.cwd() / "mock:"
    yield Bucket(root / "bucket")
    if stray.exists():
        shutil.rmtree(stray)
        pytest.fail("A bucket's URL was written to as a local path.")
