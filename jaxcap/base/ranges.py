"""Number types that carry their allowed range, which is checked when a config is loaded."""

import dataclasses
import math
from typing import Annotated


@dataclasses.dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf
    excluding: float | None = None  # An end that is itself not allowed.

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high and value != self.excluding

    def __str__(self) -> str:
        low = f"{'above' if self.excluding == self.low else 'at least'} {self.low}"
        high = f"{'below' if self.excluding == self.high else 'at most'} {self.high}"
        return low if self.high == math.inf else f"{low} and {high}"


Whole = Annotated[int, Range(0, 10**9)]
Count = Annotated[int, Range(1, 10**9)]
NonNegative = Annotated[float, Range(0)]
Positive = Annotated[float, Range(0, excluding=0)]
Fraction = Annotated[float, Range(0, 1, excluding=1)]
