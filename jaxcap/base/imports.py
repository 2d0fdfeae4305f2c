"""Importing what a config names as `module:Name`: a model, a backbone, a loss or a reward."""

import importlib
import re
import sys
from pathlib import Path
from typing import Any

from jaxcap.base.errors import InputError

_ADDRESS = re.compile(r"\w+(\.\w+)*:\w+")


def is_address(name: str) -> bool:
    return bool(_ADDRESS.fullmatch(name))


def import_named(address: str, key: str) -> Any:
    """What `module:Name` stands for, or None if the module lacks it. `key` is for messages."""
    module, _, name = address.partition(":")
    # `python -m jaxcap` looks in the working directory, and the `jaxcap` script should too.
    is_ours = module.partition(".")[0] == "jaxcap"
    added = [] if is_ours or (here := str(Path.cwd())) in sys.path else [here]
    sys.path += added
    try:
        return getattr(importlib.import_module(module), name, None)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise  # The module exists, and the traceback shows which of its imports failed.
        raise InputError(
            f"cannot import {module}, which {key} needs. Run from the folder that holds it, "
            "or add that folder to PYTHONPATH."
        ) from None
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]
