"""Notes and warnings that would otherwise repeat at every validation."""

import functools
import logging


@functools.cache
def say_once(logger: logging.Logger, message: str) -> None:
    logger.warning(message)
