"""The cache of generated scenes, prepared datasets and compiled programs."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from jaxcap.base.errors import InputError
from jaxcap.base.files import write_json

logger = logging.getLogger(__name__)

_SEAL = ".sizes.json"
_COMPILED_BYTES = 2**31  # Beyond this, the programs that were used longest ago are deleted.


def cache_folder() -> Path:
    """`JAXCAP_CACHE`, or else `jaxcap` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "jaxcap"
    return Path(os.environ.get("JAXCAP_CACHE") or default).expanduser().absolute()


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
            f"{free / 1e6:,.0f} MB free. Make room, or set JAXCAP_CACHE to a larger disk."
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


def reopen(entry: Path, unfinished: Path) -> None:
    """Moves what is left of a damaged entry back to where it is built."""
    if entry.exists():
        shutil.rmtree(unfinished, ignore_errors=True)
        entry.rename(unfinished)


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
