"""Progress bars and notes, on standard error."""

import functools
import logging
import sys

from tqdm.auto import tqdm


def progress_bar(
    description: str, total: int, unit: str, initial: int = 0, *, transient: bool = False
) -> tqdm:
    """A bar with the time left. It redraws rarely when it is written to a log file.

    A transient bar appears only if the work takes a while, and is erased at its end.
    """
    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        unit=unit,
        unit_scale=unit == "B",
        leave=not transient,
        delay=10 if transient else 0,
        dynamic_ncols=True,
        smoothing=0.05,
        mininterval=0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 15,
        maxinterval=60,
    )


@functools.cache
def say_once(logger: logging.Logger, message: str) -> None:
    logger.warning(message)
