"""Refusing what a command line says twice, since one of the two would be dropped in silence."""

import argparse
from collections.abc import Sequence
from typing import Any

from jaxcap.base.errors import InputError


def refuse_repeated_flags(parser: argparse.ArgumentParser) -> None:
    """Applies to the flags added afterwards. One that may be repeated has `action="append"`."""
    parser.register("action", None, _StoreOnce)
    parser.register("action", "store", _StoreOnce)
    parser.register("action", "store_true", _SwitchOnce)


def check_overrides(overrides: Sequence[str]) -> None:
    """Refuses two values for one key."""
    values: dict[str, str] = {}
    for override in overrides:
        key, _, value = (part.strip() for part in override.partition("="))
        if values.setdefault(key, value) != value:
            raise InputError(f"{key} is set twice, to {values[key]} and {value}. Keep only one.")


class _StoreOnce(argparse.Action):
    _is_given = False

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        if self._is_given and option_string:
            raise argparse.ArgumentError(self, "is given twice. Keep only one.")
        self._is_given = True
        setattr(namespace, self.dest, self.const if self.nargs == 0 else values)


class _SwitchOnce(_StoreOnce):
    def __init__(self, option_strings: Sequence[str], dest: str, **options: Any):
        options.setdefault("default", False)
        super().__init__(option_strings, dest, nargs=0, const=True, **options)
