"""What `files` needs of `etils.epath`, whose backends differ from `open` and each other."""

import errno
import functools
import importlib
import io
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from jaxcap.base.errors import InputError

_CLOUDS = ("gs://", "s3://", "az://", "hf://")
_WRITABLE_PROTOCOLS = ("gcs", "s3", "abfs")  # fsspec's names for gs://, s3:// and az://.


def bucket_path(url: str) -> Path:
    """An `epath.Path`, which has most of the methods of `pathlib.Path` without being one."""
    from etils import epath

    scheme, _, key = url.partition("://")
    try:
        path = epath.Path(f"{scheme}://{posixpath.normpath(key)}")  # No bucket resolves `..`.
    except KeyError:
        raise InputError(
            f"Cannot open {url}: jaxcap takes local paths and buckets ({', '.join(_CLOUDS)}). "
            "Download it first."
        ) from None
    uses_tensorflow = os.environ.get("EPATH_USE_TF", "").lower() not in ("0", "f", "false", "no")
    if url.startswith(_CLOUDS) and uses_tensorflow:
        importlib.import_module("jaxcap.base.quiet_tensorflow")  # Before epath does, noisily.
    _keep_no_listings()
    return cast(Path, path)


@functools.cache
def _keep_no_listings() -> None:
    """fsspec keeps listings for ever, and answers `exists` and `stat` from them too.

    They are turned off, not given a short life, since a lease must be read as it is now.
    """
    import fsspec.config
    from etils.epath import backend

    for protocol in _WRITABLE_PROTOCOLS:
        fsspec.config.conf.setdefault(protocol, {}).setdefault("use_listings_cache", False)
    # epath would go on with a filesystem that the program made before.
    backend.fsspec_backend._get_filesystem.cache_clear()


def forget_listings(path: Path) -> None:
    """Makes the next look at a bucket show what others wrote, even if fsspec keeps listings."""
    backend = getattr(path, "_backend", None)
    if backend is not None and hasattr(type(backend), "fs"):  # TensorFlow's is not fsspec.
        with os_errors(path):
            backend.fs(path).invalidate_cache()  # Given a path, gcsfs would keep those below it.


@contextmanager
def os_errors(path: Path) -> Iterator[None]:
    """Gives a backend's failure the type and the `strerror` that a local one would have."""
    try:
        yield
    except Exception as error:  # TensorFlow and the cloud clients have types of their own.
        if isinstance(error, OSError) and error.strerror:
            raise
        if isinstance(error, FileNotFoundError) or type(error).__name__ == "NotFoundError":
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), str(path)) from error
        reason = str(error).strip().rstrip(".") or type(error).__name__
        if type(error).__name__ == "UnimplementedError":  # TensorFlow itself knows only gs://.
            reason += ". Set EPATH_USE_TF=0, and install fsspec's package for it, such as s3fs"
        raise OSError(errno.EIO, reason, str(path)) from error


class Stream(io.BufferedReader):
    """A file in a bucket as a standard stream, which TensorFlow's `GFile` is not."""

    def __init__(self, path: Path):
        super().__init__(_Unbuffered(path))
        self._url = str(path)

    def __repr__(self) -> str:
        return repr(self._url)  # Libraries put it in their messages.


class _Unbuffered(io.RawIOBase):
    def __init__(self, path: Path):
        self._path, self._position = path, 0
        self._opening: Any = None
        with os_errors(path):
            status: Any = path.stat()
            if status.is_directory:
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
            self._size: int = status.length
            opening = path.open("rb")
            self._stream: IO[bytes] = opening.__enter__()
            self._opening = opening

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._read(self._size)

    def _read(self, count: int) -> bytes:
        if (count := min(count, self._size - self._position)) <= 0:
            return b""
        with os_errors(self._path):
            if self._stream.tell() != self._position:
                self._stream.seek(self._position)
            data = self._stream.read(count)
        self._position += len(data)
        return data

    def close(self) -> None:
        if self._opening is not None and not self.closed:
            self._opening.__exit__(None, None, None)
        super().close()
