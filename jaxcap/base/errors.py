"""Failures that the command line reports as one message, without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake that the user can mend. The message names the file, the place and the remedy."""


class DivergenceError(ArithmeticError):
    """Training met a loss, gradient or weight that is not finite."""


class HostError(ConnectionError):
    """One of several hosts, or its devices, stopped answering."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `name`, or all of them if none is near."""
    choices = sorted(choices)
    if nearest := difflib.get_close_matches(name, choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}."
