"""What must hold before hosts train together: one folder, one writer, and one config."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from typing import Any

from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.config import Config, flatten
from jaxcap.config.schema import keys_that
from jaxcap.devices import hosts, parallel
from jaxcap.runs.folder import RunFolder

_SECONDS_TO_APPEAR = 75  # NFS may take a minute to show other machines a new file.


@contextlib.contextmanager
def sole_use_of(folder: RunFolder) -> Iterator[None]:
    """Keeps other trainers out of a run folder, which all of this one's hosts must see."""
    with contextlib.ExitStack() as stack:
        hosts.on_first(lambda: stack.enter_context(folder.lease.held()))
        folder.lease.token = hosts.gather(folder.lease.token)[0]
        deadline = time.monotonic() + _SECONDS_TO_APPEAR
        while not (sees_it := folder.lease.is_visible()) and time.monotonic() < deadline:
            time.sleep(0.5)
            folder.refresh()
        if False in (sights := hosts.gather(sees_it)):
            raise InputError(
                f"Host {sights.index(False)} does not see what host 0 writes in {folder.path}. "
                "Choose a --workdir that all hosts share, in a bucket or on a network disk."
            )
        yield


def check_hosts_agree(config: Config, annotations: str, recipe: Mapping[str, Any]) -> None:
    """Refuses hosts that would wait for each other for ever, or average unrelated gradients."""
    if hosts.count() == 1:
        return
    places = keys_that("per_host")
    own = {key: str(value) for key, value in flatten(config).items() if key not in places}
    own["the number of devices"] = str(parallel.device_count())
    own["the annotations' fingerprint"] = annotations
    own["the features' fingerprint"] = fingerprint(recipe)
    first, *others = hosts.gather(own)
    for host, other in enumerate(others, start=1):
        for key, value in first.items():
            if other.get(key) != value:
                raise InputError(
                    f"The hosts differ: {key} is {value} on host 0 and {other.get(key)} on "
                    f"host {host}. Run the same command, on the same data, on each."
                )
