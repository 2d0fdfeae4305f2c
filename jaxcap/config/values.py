"""Turning a setting's text into a value of its key's type."""

import math
import types
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from jaxcap.base.errors import suggest

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def without_none(annotation: Any) -> Any:
    """`T` for the annotation `T | None`, and any other annotation as it is."""
    if get_origin(annotation) in (Union, types.UnionType):
        return next(option for option in get_args(annotation) if option is not types.NoneType)
    return annotation


def is_parsable(annotation: Any) -> bool:
    kind = without_none(annotation)
    return kind in (bool, int, float, str) or get_origin(kind) in (Annotated, Literal)


def is_whole_number(annotation: Any) -> bool:
    return (get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation) is int


def parse_value(text: str | None, annotation: Any) -> Any:
    """The value that `text` stands for.

    Raises:
      ValueError: With the end of a sentence that starts with the key's name.
    """
    kind = without_none(annotation)
    if text is None:
        if kind is annotation:
            raise ValueError("needs a value.")
        return None
    if get_origin(kind) is Annotated:
        number_type, allowed = get_args(kind)
        if (number := _parse_number(text, number_type)) not in allowed:
            raise ValueError(f"must be {allowed}, not {text}.")
        return number
    if get_origin(kind) is Literal:
        if text not in get_args(kind):
            raise ValueError(f"cannot be {text!r}. {suggest(text, get_args(kind))}")
        return text
    if kind is bool:
        if text.lower() not in _BOOLEANS:
            raise ValueError(f"must be true or false, not {text!r}.")
        return _BOOLEANS[text.lower()]
    return text if kind is str else _parse_number(text, kind)


def _parse_number(text: str, kind: type) -> int | float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        wanted = "a whole number such as 1000" if kind is int else "a number such as 0.5 or 1e-4"
        raise ValueError(f"must be {wanted}, not {text!r}.")
    return kind(number)
