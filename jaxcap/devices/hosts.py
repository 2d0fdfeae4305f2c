"""The processes of one run, one for each host. With a single process, all of this is free.

Every host must call `gather`, `highest` and what builds on them in the same order.
"""

import contextlib
import faulthandler
import ipaddress
import json
import os
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxcap.base.errors import HostError, InputError

_HEARTBEAT_SECONDS = 60  # After this long a silence a host counts as dead, and the others exit.
_SECONDS_TO_LEAVE = 15
_SMALLEST_MESSAGE = 2**16  # Each size of message is compiled anew.


@contextlib.contextmanager
def joined(coordinator: str | None, count: int | None, index: int | None) -> Iterator[None]:
    """Joins the other hosts for the rest of the process. Without an address, JAX finds them."""
    _initialize(coordinator, count, index)
    if jax.default_backend() == "cpu":
        # With JAX 0.12, processes hang in a step's collectives once it comes from a user's cache.
        jax.config.update("jax_enable_compilation_cache", False)
    try:
        wait_for_all()  # Connects now, while no host is minutes behind another.
        yield
    except BaseException as error:
        # At exit JAX waits for all hosts, and they may be waiting for this one in a collective.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        faulthandler.dump_traceback_later(_SECONDS_TO_LEAVE, exit=True, file=nowhere)
        if isinstance(error, jax.errors.JaxRuntimeError) or "Gloo" in str(error):
            raise HostError(
                f"The devices failed, or another host has stopped: {str(error).strip()}\n"
                "The checkpoints are kept. Run the same command on every host to resume."
            ) from error
        raise


def _initialize(coordinator: str | None, count: int | None, index: int | None) -> None:
    # JAX's own service would take SIGTERM away from `jaxcap.base.interruption`.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            coordinator,
            count,
            index,
            cluster_detection_method="deactivate" if coordinator else None,
            # By default the coordinator listens on every interface.
            coordinator_bind_address=coordinator if _is_loopback(coordinator) else None,
            heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
        )
    except ValueError as error:
        raise InputError(
            f"JAX found no TPU pod or Slurm job here ({str(error).rstrip('.')}). "
            "Give --coordinator, --num-processes and --process-id."
        ) from None


def _is_loopback(address: str | None) -> bool:
    host = (address or "").rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def count() -> int:
    return jax.process_count()


def index() -> int:
    return jax.process_index()


def is_first() -> bool:
    """Whether this is the host that writes."""
    return index() == 0


def share_of(total: int) -> slice:
    """This host's part of `total` things. The parts are in order, and as even as can be."""
    return slice(total * index() // count(), total * (index() + 1) // count())


def highest(number: int) -> int:
    if count() == 1:
        return number
    return int(multihost_utils.process_allgather(np.array(number, np.int32)).max())


def wait_for_all() -> None:
    highest(0)


def gather(value: Any) -> list[Any]:
    """Every host's `value`, which must be JSON, in the hosts' order."""
    if count() == 1:
        return [value]
    text = json.dumps(value).encode()
    size = max(_SMALLEST_MESSAGE, 2 ** highest(len(text)).bit_length())
    texts = multihost_utils.process_allgather(np.frombuffer(text.ljust(size), np.uint8))
    return [json.loads(each.tobytes()) for each in texts]


def check_same(what: str, value: Any) -> None:
    """Refuses to go on if the hosts have come to different values, which must be JSON."""
    first, *others = gather(value)
    for host, other in enumerate(others, start=1):
        if other != first:
            raise InputError(
                f"The hosts differ: {what} is {first} on host 0 and {other} on host {host}. "
                "Check that all of them can read the run folder, and run the command again."
            )


def on_first(job: Callable[[], object]) -> None:
    """Has the first host do `job` while no other reads. If that is refused, all say why."""
    wait_for_all()
    problem = None
    if is_first():
        try:
            job()
        except (InputError, OSError) as error:
            problem = error
    message = gather(problem and str(problem))[0]
    if problem or message:
        raise problem or InputError(message)
