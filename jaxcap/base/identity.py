"""An image's identity: a digest of its content, which the cache remembers by the file's stamp."""

import contextlib
import functools
import hashlib
import json
import logging
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxcap.base.cache import cache_folder
from jaxcap.base.files import absolute, file_stamp, in_bucket, open_binary

logger = logging.getLogger(__name__)

DIGITS = 16
_TICK_NANOSECONDS = 2 * 10**9  # The coarsest clock of a file system, FAT's.
_THIS_PROCESS = uuid.uuid4().hex
_LOCK = threading.Lock()


class Stamp(NamedTuple):
    """What differs once a file is edited, replaced, or swapped with another."""

    path: str
    size: int
    times: tuple[int, ...]
    inode: int | str

    @property
    def is_settled(self) -> bool:
        """A file that changed just now can change again within the same tick of the clock."""
        return all(abs(time.time_ns() - moment) > _TICK_NANOSECONDS for moment in self.times)


def stamp_of(file: Path) -> Stamp:
    if in_bucket(file):
        size, changed = file_stamp(file)
        # Some buckets tell no time, and a size alone vouches for nothing.
        return Stamp(str(file), size, (changed,), "" if changed else _THIS_PROCESS)
    status = Path(file).stat()
    times = (status.st_mtime_ns, status.st_ctime_ns)
    return Stamp(str(absolute(file, follow_links=False)), status.st_size, times, status.st_ino)


def file_digest(file: Path) -> str:
    """Raises an `OSError` if the file cannot be read."""

    def compute() -> str:
        with open_binary(file) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGITS]  # type: ignore[call-overload]

    return remembered("bytes", [stamp_of(file)], compute)


def remembered(what: str, stamps: Sequence[Stamp], compute: Callable[[], str]) -> str:
    """The digest of `what` in some files, which is computed only if they have changed."""
    key, state = json.dumps([what, *(stamp.path for stamp in stamps)]), json.dumps(stamps)
    if found := _query("SELECT digest FROM digests WHERE key = ? AND state = ?", key, state):
        return found
    is_settled = all(stamp.is_settled for stamp in stamps)
    digest = compute()
    if is_settled:
        _query("REPLACE INTO digests VALUES (?, ?, ?)", key, state, digest)
    return digest


def _query(statement: str, *values: str) -> str | None:
    """Does nothing where the cache cannot be used, which costs only time."""
    file = cache_folder() / "digests.sqlite"
    with _LOCK:
        try:
            row = _connection(file).execute(statement, values).fetchone()
        except (OSError, sqlite3.OperationalError):
            return None
        except sqlite3.DatabaseError:
            logger.warning("%s is damaged, and is made again.", file)
            _connection.cache_clear()
            with contextlib.suppress(OSError):
                file.unlink()
            return None
    return row and row[0]


@functools.lru_cache(maxsize=1)
def _connection(file: Path) -> sqlite3.Connection:
    file.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(file, timeout=1, isolation_level=None, check_same_thread=False)
    connection.executescript(
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"
        "CREATE TABLE IF NOT EXISTS digests (key TEXT PRIMARY KEY, state TEXT, digest TEXT);"
    )
    return connection
