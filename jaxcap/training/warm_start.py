"""Starting from an earlier run's weights, for a second stage or for fine-tuning."""

import logging
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from jaxcap.base.errors import InputError
from jaxcap.inference.trained import Trained

logger = logging.getLogger(__name__)


def inherit(earlier: Trained, vocabulary_size: int, fresh: Any) -> Any:
    """`fresh` with the earlier run's values, except for new modules and new words."""
    inherited, params = traverse_util.flatten_dict(earlier.params), {}
    growth = (len(earlier.vocabulary), vocabulary_size)
    for path, start in traverse_util.flatten_dict(jax.device_get(fresh)).items():
        params[path] = np.array(start)
        if (old := inherited.get(path)) is None:
            continue
        sizes = list(zip(old.shape, start.shape, strict=False))
        if old.ndim != start.ndim or any(a != b and (a, b) != growth for a, b in sizes):
            raise InputError(
                f"{'/'.join(path)} has the shape {old.shape} in the run of train.init_from and "
                f"{start.shape} here. Use that run's model keys."
            )
        params[path][tuple(map(slice, old.shape))] = old
    if new := sorted({"/".join(path[:-1]) for path in params.keys() - inherited.keys()}):
        logger.info("These parts are new, and start untrained: %s", ", ".join(new))
    if lost := sorted({"/".join(path[:-1]) for path in inherited.keys() - params.keys()}):
        logger.warning("This config has no use for the earlier run's %s.", ", ".join(lost))
    return traverse_util.unflatten_dict(params)
