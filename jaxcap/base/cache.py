"""The cache folder: what it holds, who is using an entry, and whether an entry is whole."""

import functools
import glob
import hashlib
import json
import logging
import os
import re
import shutil
import sys
import warnings
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import filelock

from jaxcap.base.errors import InputError
from jaxcap.base.files import write_json

if sys.platform != "win32":  # Windows itself refuses to delete an open file.
    import fcntl
    import resource

logger = logging.getLogger(__name__)

_SEAL = ".sizes.json"
_READERS = ".readers.lock"  # Beside an entry, since the entry's folder may be made anew.
_COMPILED_BYTES = 2**31  # Beyond this, the programs that were used longest ago are deleted.
_UNREADABLE_PROGRAM = re.compile(r"Error reading persistent compilation cache entry for '([^'/]+)'")
_SPARE_FILES = 256  # What a process may have open besides shards.


class Kind(NamedTuple):
    title: str
    folders: tuple[str, ...]
    # Of jaxcap's entries there. JAXCAP_CACHE may be a folder that has other files.
    names: str = r"[0-9a-f]{16}(-unfinished)?(\.json|\.lock)?"
    is_kept: bool = False  # Whether it cannot be made again.


KINDS = (
    Kind("Features", ("features",)),
    Kind("Statistics and copies of data.prepared", ("prepared",)),
    Kind("Generated scenes", ("scenes",)),
    Kind("Copies and indexes of inputs", ("tfds", "downloads", "indexes")),
    Kind("Captions of bulk jobs", ("captions",)),
    Kind("Compiled programs", ("compiled",), r".+-[0-9a-f]{64}-(cache|atime)"),
    Kind("Digests of images", ("",), r"digests\.sqlite"),
    Kind("Records of outputs and sweeps", ("outputs", "sweeps"), is_kept=True),
)


def cache_folder() -> Path:
    """`JAXCAP_CACHE`, or else `jaxcap` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "jaxcap"
    return Path(os.environ.get("JAXCAP_CACHE") or default).expanduser().absolute()


def features_limit() -> float:
    """The bytes of features beyond which those that were used longest ago are deleted."""
    text = os.environ.get("JAXCAP_FEATURES_GB") or "50"
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise InputError(f"JAXCAP_FEATURES_GB is {text!r}. Set it to a number of gigabytes, like 50.")


def use_compilation_cache() -> None:
    """Keeps compiled programs between runs, unless the user has given JAX a place for them."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    # Only host 0 would write it, and on GPUs the others then wait for its share of the autotuning.
    if jax.config.values["jax_compilation_cache_dir"] or jax.distributed.is_initialized():
        return
    try:
        (folder := cache_folder() / "compiled").mkdir(parents=True, exist_ok=True)
    except OSError:
        return  # Captioning must work where nothing can be written.
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", _COMPILED_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    compilation_cache.reset_cache()  # JAX decides at its first compilation, which may be past.
    _renew_damaged_programs()


@functools.cache
def _renew_damaged_programs() -> None:
    """JAX only warns of an entry that it cannot read, and would never replace it."""
    show = warnings.showwarning

    def show_or_discard(message: Any, *details: Any, **options: Any) -> None:
        if not (program := _UNREADABLE_PROGRAM.match(str(message))):
            return show(message, *details, **options)
        logger.warning("The compiled program %s is damaged, and is made again.", program[1])
        for file in list(cache_folder().glob(f"compiled/{glob.escape(program[1])}-*")):
            file.unlink(missing_ok=True)

    warnings.showwarning = show_or_discard


def fingerprint(value: Any) -> str:
    """A short name that differs whenever `value`, which must be JSON, differs."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def free_bytes(path: Path) -> int:
    """The room on the disk where `path` is, or will be."""
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


def check_disk_space(entry: Path, needed: int) -> None:
    """Refuses to begin a cache entry for which the disk lacks `needed` bytes."""
    if needed > (free := free_bytes(entry)):
        raise InputError(
            f"The features need about {needed / 1e6:,.0f} MB, and {cache_folder()} has "
            f"{free / 1e6:,.0f} MB free. Make room, as `jaxcap cache --clear` does, or set "
            "JAXCAP_CACHE to a larger disk."
        )


def read_cached(file: Path) -> Any:
    """The value in one of the cache's JSON files. None if it must be made, or made again."""
    try:
        return json.loads(file.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        discard(file)
        return None


def discard(file: Path) -> None:
    logger.warning("%s is damaged, and is made again.", file)
    file.unlink(missing_ok=True)


def seal(entry: Path) -> None:
    """Notes the size of each file in a finished entry."""
    files = (file for file in entry.rglob("[!.]*") if file.is_file())
    write_json(entry / _SEAL, {str(file.relative_to(entry)): file.stat().st_size for file in files})


def is_intact(entry: Path) -> bool:
    """Whether an entry is as it was sealed. Deletes the files that are not, and then the seal."""
    if (sizes := read_cached(entry / _SEAL)) is None:
        return False
    damaged = [entry / name for name, size in sizes.items() if size_of(entry / name) != size]
    if damaged:
        more = f", as are {len(damaged) - 1:,} more files" if len(damaged) > 1 else ""
        logger.warning("%s is damaged, and is made again%s.", damaged[0], more)
        for file in (*damaged, entry / _SEAL):
            file.unlink(missing_ok=True)
    return not damaged


def size_of(file: Path) -> int | None:
    try:
        return file.stat().st_size
    except OSError:
        return None


@contextmanager
def building(entry: Path) -> Iterator[None]:
    """Lets one process at a time work on a cache entry."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(entry.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        logger.info("Waiting for another process to finish %s", entry)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def mark_in_use(stream: IO[bytes]) -> None:
    """Keeps a file in the cache until it is closed and unmapped, or this process dies."""
    if sys.platform != "win32":
        with suppress(OSError):  # Some network disks have no locks.
            fcntl.flock(stream, fcntl.LOCK_SH)


class Hold:
    """While this lives, `clear` spares an entry. Take it while `building` that entry."""

    def __init__(self, entry: Path):
        mark_in_use(stream := entry.with_suffix(_READERS).open("a+b"))
        weakref.finalize(self, stream.close)


@contextmanager
def unused(file: Path) -> Iterator[None]:
    """Keeps others from beginning to use a file. Raises `BlockingIOError` if one already does."""
    with file.open("r+b") as stream:
        if sys.platform != "win32":
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def allow_open_files(count: int) -> None:
    """Each memory map keeps its file open, and macOS allows a process only 256 unless asked."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count + _SPARE_FILES:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (count + 2 * _SPARE_FILES, hard))


def size_of_kind(kind: Kind) -> int:
    files = (file for entry in _entries(kind) for file in (entry, *entry.rglob("*")))
    return sum(size_of(file) or 0 for file in files if file.is_file())


def clear() -> list[Path]:
    """Deletes all that can be made again, but for the entries in use, which it returns."""
    in_use = []
    for entry in (entry for kind in KINDS if not kind.is_kept for entry in _entries(kind)):
        if entry.suffix == ".lock":
            continue  # Deleting one would let two processes hold it.
        try:
            with ExitStack() as held:
                for lock in (entry.with_suffix(".lock"), *entry.glob("*.lock")):
                    if lock.exists():
                        held.enter_context(filelock.FileLock(lock, blocking=False))
                for file in (entry.with_suffix(_READERS), *entry.rglob("*.npy")):
                    with suppress(FileNotFoundError), unused(file):
                        pass
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry)
                else:
                    entry.unlink(missing_ok=True)
        except (BlockingIOError, filelock.Timeout):
            in_use.append(entry)
    return in_use


def _entries(kind: Kind) -> list[Path]:
    found = (entry for name in kind.folders for entry in (cache_folder() / name).glob("*"))
    return sorted(entry for entry in found if re.fullmatch(kind.names, entry.name))
