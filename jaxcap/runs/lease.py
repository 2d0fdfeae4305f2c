"""One trainer at a time in a run folder, wherever the folder and the trainers are.

A file lock dies with its process, but neither buckets nor Drive pass it between machines. So it
guards only this machine, and other machines see a file that the trainer rewrites while it lives.
"""

import contextlib
import itertools
import logging
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import absolute, in_bucket, read_json, write_json

logger = logging.getLogger(__name__)

FILE = ".trainer.json"
BEAT_SECONDS = 5.0
_BEATS_MISSED = 6  # By a trainer that is dead.
_LONG_DEAD_SECONDS = 600  # More than two machines' clocks differ.


class Lease:
    def __init__(self, folder: Path):
        self._folder, self._file = folder, folder / FILE
        name = f"jaxcap-{fingerprint([str(Path.home()), str(absolute(folder))])}"
        self._lock = filelock.FileLock(Path(tempfile.gettempdir(), f"{name}.lock"))
        # Tells a restart on this machine that the lease it finds is its own dead predecessor's.
        self._last_token = Path(tempfile.gettempdir(), f"{name}.token")
        self.token = uuid.uuid4().hex

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise self._refusal("this machine") from None
        with contextlib.ExitStack() as stack:
            stack.callback(self._lock.release)
            self._outwait_holder()
            if not in_bucket(self._folder):
                parents = [self._folder, *self._folder.parents]
                new = list(itertools.takewhile(lambda path: not path.exists(), parents))
                stack.callback(_remove_if_empty, new)
            self._last_token.write_text(self.token)
            self._renew()
            stack.callback(self._give_up)
            stack.enter_context(self._beating())
            yield

    def is_visible(self) -> bool:
        return (self._holder() or {}).get("token") == self.token

    def check(self) -> None:
        """Raises if another trainer took over, as it may while this one's machine sleeps."""
        if (holder := self._holder()) and holder["token"] != self.token:
            raise self._refusal(holder["host"])

    def _outwait_holder(self) -> None:
        if not (holder := self._holder()) or time.time() - holder["time"] > _LONG_DEAD_SECONDS:
            return
        if self._last_token.exists() and self._last_token.read_text() == holder["token"]:
            return
        logger.info("Checking whether the trainer on %s is still alive.", holder["host"])
        for _ in range(5 * _BEATS_MISSED):
            time.sleep(BEAT_SECONDS / 5)
            if not (now := self._holder()):
                return
            if now != holder:
                raise self._refusal(now["host"])

    def _holder(self) -> dict[str, Any] | None:
        try:
            stored = read_json(self._file)
            return {"token": stored["token"], "host": stored["host"], "time": float(stored["time"])}
        except (ValueError, LookupError, TypeError):  # There is none, or its machine died writing.
            return None

    def _renew(self) -> None:
        lease = {"token": self.token, "host": socket.gethostname(), "time": time.time()}
        write_json(self._file, lease)

    @contextlib.contextmanager
    def _beating(self) -> Iterator[None]:
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(BEAT_SECONDS):
                # Training meets the same faults at its next checkpoint, and reports them.
                with contextlib.suppress(InputError, OSError):
                    self.check()
                    self._renew()

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def _give_up(self) -> None:
        with contextlib.suppress(InputError, OSError):
            self._last_token.unlink()
            self.check()
            self._file.unlink()

    def _refusal(self, host: str) -> InputError:
        return InputError(
            f"Another trainer, on {host}, is at work in {self._folder}. "
            "Stop it, or choose a new --workdir."
        )


def _remove_if_empty(folders: list[Path]) -> None:
    """So that a command which is refused leaves nothing behind."""
    with contextlib.suppress(OSError):
        for folder in folders:
            folder.rmdir()
