"""Finding the column that states a split, where none is called `split`."""

import collections
import re
from collections.abc import Mapping, Sequence

from jaxcap.base.errors import InputError
from jaxcap.datasets.problems import Problems
from jaxcap.datasets.splits import split_labelled
from jaxcap.tables import header_key

# Patterns of header keys. The first kind may as well hold Lego sets or the phases of the moon.
_MAY_STATE = re.compile(r"(data|image)?(sub)?set(name|type)?|phase|stage|usage")
_SUGGESTS = re.compile(r".*split.*|.*partition|(k|cv)?fold")
_FLAG = re.compile(r"(is)?(train(ing)?|val(id|idation)?|test(ing)?)+(set|image)?")


def is_split_header(header: str) -> bool:
    """Whether a column of that name is one in which people state a split."""
    return bool(_MAY_STATE.fullmatch(header_key(header))) or _suggests_split(header)


def find_split_column(
    cells: Mapping[str, Sequence[str]], place: object, problems: Problems
) -> str | None:
    """The header whose cells are split names. `cells` has those of each column that may be it."""
    found = [header for header, own in cells.items() if _states_splits(header, own)]
    if not found:
        return None
    first, *others = list(filter(is_split_header, found)) or found
    for other in others:
        if list(map(split_labelled, cells[other])) != list(map(split_labelled, cells[first])):
            raise InputError(
                f"{place}: both {first!r} and {other!r} could state the split. "
                "Call the one that does 'split', or remove the other."
            )
    if not is_split_header(first):
        problems.notice("split column", f"{place}: the column {first!r} states the split.")
    return first


def notice_unread_splits(
    cells: Mapping[str, Sequence[str]], place: object, problems: Problems
) -> None:
    """Names columns such as `fold` or `is_test`, whose numbers do not say which split is which."""
    for header in filter(_suggests_split, cells):
        if 1 < len(values := sorted({cell.strip() for cell in cells[header]})) <= 20:
            problems.notice(
                "unclear split",
                f"{place}: {header!r} is ignored, since it holds {values[-1][:20]!r} and the like. "
                "If it states the split, write train, val or test in it.",
            )


def _suggests_split(header: str) -> bool:
    key = header_key(header)
    return bool(_SUGGESTS.fullmatch(key) or _FLAG.fullmatch(key))


def _states_splits(header: str, cells: Sequence[str]) -> bool:
    rows_in: collections.Counter[str | None] = collections.Counter()
    for cell, count in collections.Counter(cells).items():
        if cell.strip():
            rows_in[split_labelled(cell) if len(cell) < 40 else None] += count
    others = rows_in.pop(None, 0)
    are_most = rows_in.total() > others
    if is_split_header(header):
        # Among Lego sets or products there may be a train, but hardly a test as well.
        return are_most or len(rows_in) > 1
    return are_most and len(rows_in) > 1
