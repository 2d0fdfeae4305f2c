"""The captions in a table's cell: its text, or those of the list, object or chat that it holds."""

import ast
import contextlib
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from jaxcap.base.errors import InputError
from jaxcap.base.files import parse_json
from jaxcap.datasets.problems import Problems
from jaxcap.tables import Row, Table, header_key

_TEXT_KEYS = (
    *("caption", "captions", "raw", "text", "sentence", "sentences"),
    *("description", "value", "content", "assistant"),
)
_SPEAKER_KEYS = ("from", "role")  # LLaVA's and OpenAI's.
_ASKERS = ("human", "user", "system")
_ANSWERERS = ("gpt", "assistant", "model", "bot")
_PICTURE_PARTS = ("image", "image_url")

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


class _UnclearError(Exception):
    """Says what a cell holds in place of captions."""


class CaptionCells:
    """Reads the caption columns of a table."""

    def __init__(self, table: Table, columns: Sequence[int], problems: Problems):
        self._table, self._columns, self._problems = table, columns, problems
        self._list_columns = {column for column in columns if _holds_only_lists(table, column)}
        self._has_noticed_chats = False

    def read(self, row: Row) -> list[str] | None:
        """A row's captions, or None once an error is recorded."""
        captions: list[str] = []
        # Of several caption columns, a row need not fill all.
        for column in (column for column in self._columns if row.cells[column].strip()):
            cell = row.cells[column].strip()
            try:
                own = list(self._captions(cell, row))
                if own == [cell] and column in self._list_columns:
                    raise _UnclearError("a list without quotation marks")
            except _UnclearError as error:
                self._problems.error(
                    "unclear caption cell",
                    f"{self._table.place(row)}, column {self._table.headers[column]!r} holds "
                    f"{error}: {cell[:60]!r}. Write a caption as plain text, or several as "
                    '["A dog.", "A cat."].',
                )
                return None
            captions += own
        return [unicodedata.normalize("NFC", caption.strip()) for caption in captions] or [""]

    def _captions(self, value: Any, row: Row) -> Iterator[str]:
        if value is None or value != value:  # Data frames write NaN for an empty item.
            yield ""
        elif isinstance(value, str):
            nested = _nested_value(value)
            yield from [value] if nested is None else self._captions(nested, row)
        elif isinstance(value, dict):
            yield from self._captions(_text_of(value), row)
        elif not isinstance(value, list):
            raise _UnclearError(f"{value!r:.20} in place of text")
        elif any(map(_speaker, value)):
            yield self._first_answer(value, row)
        elif any(isinstance(item, list) and len(item) > 1 for item in value):
            raise _UnclearError("a list of lists, whose items may be words or captions")
        else:
            for item in value:
                yield from self._captions(item, row)

    def _first_answer(self, turns: list[Any], row: Row) -> str:
        answers = [turn for turn in turns if _speaker(turn) in _ANSWERERS]
        if not answers:
            raise _UnclearError("a conversation without an answer by 'gpt' or 'assistant'")
        if len(answers) > 1 and not self._has_noticed_chats:
            self._has_noticed_chats = True
            self._problems.notice(
                "later answers",
                f"{self._table.place(row)} is the first conversation with several answers. Only "
                "the first answer of each is a caption, since the others follow up on it.",
            )
        answer = _text_of(answers[0])
        if isinstance(answer, list):  # The parts of one message.
            answer = [
                part
                for part in answer
                if not (isinstance(part, dict) and part.get("type") in _PICTURE_PARTS)
            ]
        return " ".join(self._captions(answer, row))


def _holds_only_lists(table: Table, column: int) -> bool:
    """Tells Spark's `[a dog, a cat]` from an archive's occasional `[Portrait of a man, seated]`."""
    cells = [cell for row in table.rows if (cell := row.cells[column].strip())]
    are_enclosed = all(c[0] + c[-1] in ("[]", "{}") for c in cells)
    return are_enclosed and any("," in c and c[-1] not in c[:-1] for c in cells)


def _speaker(item: Any) -> str | None:
    if not isinstance(item, dict):
        return None
    names = (str(item.get(key)).lower() for key in _SPEAKER_KEYS)
    return next((name for name in names if name in _ASKERS + _ANSWERERS), None)


def _text_of(record: dict[str, Any]) -> Any:
    keys = [key for key in record if header_key(key) in _TEXT_KEYS]
    if not keys:
        raise _UnclearError("an object without a key such as 'caption' or 'text'")
    if any(record[key] != record[keys[0]] for key in keys):
        raise _UnclearError(f"an object with both {keys[0]!r} and {keys[1]!r}")
    return record[keys[0]]


def _nested_value(cell: str) -> list[Any] | dict[Any, Any] | None:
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
            raise _UnclearError("a list or an object that is cut off or misspelled") from None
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
