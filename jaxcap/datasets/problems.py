"""What is wrong with a dataset. Readers record it and go on, so that `check` can list it all."""

import dataclasses
from collections.abc import Iterator


@dataclasses.dataclass(frozen=True)
class Problem:
    kind: str  # A few words, by which a long list is grouped.
    message: str  # The place, the fault and the remedy.
    is_fatal: bool  # Whether training refuses the dataset because of it.


class Problems:
    def __init__(self) -> None:
        self._found: list[Problem] = []

    def __iter__(self) -> Iterator[Problem]:
        return iter(self._found)

    def error(self, kind: str, message: str) -> None:
        """Records a problem that training refuses."""
        self._found.append(Problem(kind, message, is_fatal=True))

    def warn(self, kind: str, message: str) -> None:
        """Records a problem that training works around."""
        self._found.append(Problem(kind, message, is_fatal=False))
