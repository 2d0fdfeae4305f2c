"""What comparing two photos gives."""

import dataclasses
from typing import Any, Self

import numpy as np

from jaxcap.matching.places import Kind

Box = tuple[int, ...]  # Left, top, right and bottom, in the upright image's own pixels.


@dataclasses.dataclass(frozen=True)
class Change:
    kind: Kind
    object: str
    confidence: float
    box_before: Box
    box_after: Box
    # What changed in the after image, as booleans to stretch over `mask_box`.
    mask: np.ndarray = dataclasses.field(compare=False, repr=False)
    mask_box: Box = dataclasses.field(compare=False, repr=False)


@dataclasses.dataclass(frozen=True)
class Comparison:
    before: str
    after: str
    changed: bool | None  # None if the photos do not show the same place.
    confidence: float | None  # The probability that something changed.
    caption: str
    changes: tuple[Change, ...] = ()  # The surest comes first.
    error: str | None = None  # In bulk: why the pair could not be compared.

    def to_json(self) -> dict[str, Any]:
        fields = self.to_stored()
        for change in fields["changes"]:
            del change["mask"], change["mask_box"]
        return {name: value for name, value in fields.items() if name != "error" or value}

    def to_stored(self) -> dict[str, Any]:
        """JSON that also holds the masks."""
        changes = [
            vars(each)
            | {"box_before": list(each.box_before), "box_after": list(each.box_after)}
            | {"mask": ["".join(map(str, row)) for row in each.mask.astype(int).tolist()]}
            for each in self.changes
        ]
        return vars(self) | {"changes": changes}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        changes = tuple(
            Change(
                each["kind"],
                each["object"],
                each["confidence"],
                tuple(each["box_before"]),
                tuple(each["box_after"]),
                np.array([list(row) for row in each["mask"]]) == "1",
                tuple(each["mask_box"]),
            )
            for each in fields["changes"]
        )
        return dataclasses.replace(cls(**fields), changes=changes)
