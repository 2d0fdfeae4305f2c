"""A list or an object that a program has written into one cell."""

import ast
import contextlib
import re
import warnings
from typing import Any

from jaxcap.base.errors import InputError
from jaxcap.base.files import parse_json

_WRAPPERS = ("array", "list", "c", "str_")  # NumPy's, and R's `c`.
_START = re.compile(r"[\[{(]|(?:np\.|numpy\.)?(?:array|list|c)\(")
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*" """.strip()
_STRING_AND_GAP = re.compile(rf"({_STRING}|\}}|\bnan\b|\bNone\b)(\s+(?=b?['\"{{]|nan\b|None\b))?")
# Brackets and a quotation mark, which end the text too, part its items, or are never closed.
_DAMAGED = re.compile(
    r"""(?:\w+\()?[\[{][\s\[{(]*['"\u201c\u2018]"""
    r"""(?:.*[\]}]\)?|.*['"]\s*[,:]\s*['"\[].*|[^\]}]*)""",
    re.DOTALL,
)


class DamagedError(ValueError):
    """The text starts as a list or an object does, but is not a whole one."""


def nested_value(cell: str) -> list[Any] | dict[Any, Any] | None:
    """The list or object in a cell, as JSON, Python or NumPy writes it. None for other text."""
    if not _START.match(text := cell.strip()):
        return None
    with contextlib.suppress(InputError):
        return parse_json(text, "")
    # NumPy leaves out the commas, and Python would then join the strings into one.
    source = _STRING_AND_GAP.sub(lambda found: found[1] + ("," if found[2] else ""), text)
    try:
        with warnings.catch_warnings(action="ignore"):  # About backslashes.
            value = _literal(ast.parse(source, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        if _DAMAGED.fullmatch(text):
            raise DamagedError from None
        return None
    return value if isinstance(value, list | dict) else None


def _literal(node: ast.expr | None) -> Any:
    """As `ast.literal_eval`, which knows neither `nan` nor `array(...)`, and reorders sets."""
    match node:
        case ast.Constant(value=bytes(data)):
            return data.decode()
        case ast.Constant(value=value) if value is not Ellipsis:
            return value
        case ast.UnaryOp():
            return ast.literal_eval(node)
        case ast.Name(id="nan" | "NaN" | "null"):
            return None
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return list(map(_literal, items))
        case ast.Dict(keys=keys, values=values):
            names = [str(_literal(key)) for key in keys]
            if len(set(names)) == len(names):
                return dict(zip(names, map(_literal, values), strict=True))
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=items):
            if name in _WRAPPERS:
                inner = list(map(_literal, items))
                return inner[0] if len(inner) == 1 and name != "c" else inner
    raise ValueError("not a literal")
