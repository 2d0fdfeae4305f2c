"""The names that splits go by."""

import re
import unicodedata

from jaxcap.base.errors import suggest
from jaxcap.datasets.example import SPLITS
from jaxcap.datasets.problems import Problems

_ALIASES = {
    "train": ("train", "training", "restval"),
    "val": ("val", "valid", "validation", "validate", "dev", "development"),
    "test": ("test", "testing"),
}
_SPLIT_OF = {alias: split for split, aliases in _ALIASES.items() for alias in aliases}
_FILLER = "set|split|data|dataset|images?|imgs?|photos?"
_AROUND_A_NAME = re.compile(rf"^({_FILLER})[ _-]|[ _-]?({_FILLER}|20\d\d)$", re.IGNORECASE)


def split_called(name: str) -> str | None:
    """`val` for `dev`, `Validation` and so on."""
    return _SPLIT_OF.get(unicodedata.normalize("NFKC", name).strip().lower())


def split_named(stem: str) -> str | None:
    """The split of a table such as `test` or `test_set`, but not `blood_test` or `test_old`."""
    return split_called(re.sub(r"[ _-]?(set|split|data)$", "", stem, flags=re.I))


def split_labelled(label: str) -> str | None:
    """The split of a folder or a cell such as `Training set`, `train2017` or `images_val`."""
    return split_called(_AROUND_A_NAME.sub("", label.strip()))


def known_split(name: str, place: str, problems: Problems) -> str | None:
    """As `split_labelled`, recording an error for an unknown name."""
    if not (split := split_labelled(name)):
        problems.error(
            "unknown split",
            f"{place}: unknown split {name[:40]!r}. {suggest(name[:40].lower(), SPLITS)}",
        )
    return split


def split_within(file_name: str) -> str | None:
    """The one split that a name such as `captions_val2017` mentions."""
    mentioned = {split_called(word) for word in re.findall("[a-z]+", file_name.lower())} - {None}
    return mentioned.pop() if len(mentioned) == 1 else None
