"""Naming files without their place, which a page that is passed on must not give away."""

import re
from collections.abc import Sequence

# From a URL's scheme, a drive, a root, a home or a parent folder up to the last name. A folder's
# name may hold spaces, so only the ` | ` between a pair's images ends a path early.
_FOLDERS = re.compile(
    r"""
    (?:^|(?<=[\s"'=,;:(\[]))
    (?:[a-z][a-z0-9+.-]*:|~[\w.-]*|\.\.)?
    [/\\](?:(?:(?!\ \|\ ).)*[/\\])?(?=[^/\\])
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def without_folders(text: str) -> str:
    """`text` with each absolute path cut to its last name. Others, such as a Hub id, stay."""
    return _FOLDERS.sub("", re.sub(r"(?<=[^/\\])[/\\]+$", "", text))


def short_names(paths: Sequence[str]) -> list[str]:
    """As few of these absolute paths' last parts as tell them apart, and never the first."""
    parts = [re.split(r"[/\\]+", path) for path in paths]
    for count in range(1, max(2, min(map(len, parts)) - 1)):
        names = ["/".join(own[-count:]) for own in parts]
        if len(set(names)) == len(names):
            return names
    return told_apart([own[-1] for own in parts], paths)


def told_apart(names: Sequence[str], originals: Sequence[str]) -> list[str]:
    """`names`, with a number on those that are alike although their originals differ."""
    bearers: dict[str, dict[str, int]] = {}
    for name, original in zip(names, originals, strict=True):
        numbers = bearers.setdefault(name, {})
        numbers.setdefault(original, len(numbers) + 1)
    return [
        name if len(bearers[name]) == 1 else f"{name} ({bearers[name][original]})"
        for name, original in zip(names, originals, strict=True)
    ]
