"""The names that splits go by."""

import re
import unicodedata

from jaxcap.datasets.example import SPLITS
from jaxcap.datasets.problems import Problems
from jaxcap.errors import suggest

_ALIASES = {
    "train": ("train", "training", "restval"),
    "val": ("val", "valid", "validation", "validate", "dev", "development"),
    "test": ("test", "testing"),
}
_SPLIT_OF = {alias: split for split, aliases in _ALIASES.items() for alias in aliases}


def split_called(name: str) -> str | None:
    """`val` for `dev`, `Validation` and so on."""
    return _SPLIT_OF.get(unicodedata.normalize("NFKC", name).strip().lower())


def split_named(stem: str) -> str | None:
    """The split of a table such as `test` or `test_set`, but not `blood_test` or `test_old`."""
    return split_called(re.sub(r"[ _-]?(set|split|data)$", "", stem, flags=re.I))


def known_split(name: str, place: str, problems: Problems) -> str | None:
    """As `split_called`, recording an error for an unknown name."""
    if not (split := split_called(name)):
        problems.error(
            "unknown split",
            f"{place}: unknown split {name[:40]!r}. {suggest(name[:40].lower(), SPLITS)}",
        )
    return split


def split_within(file_name: str) -> str | None:
    """The one split that a name such as `captions_val2017` mentions."""
    mentioned = {split_called(word) for word in re.findall("[a-z]+", file_name.lower())} - {None}
    return mentioned.pop() if len(mentioned) == 1 else None
