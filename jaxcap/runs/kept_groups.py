"""Test groups that outlive their VSE++ run, which another processor would train to others."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxcap.data.similarity import Similarity
from jaxcap.data.split import Split
from jaxcap.errors import InputError
from jaxcap.files import check_format_version, read_json, write_text

FORMAT_VERSION = 1


class KeptGroups(NamedTuple):
    annotations: str  # The fingerprint of the examples, which settles their order.
    test: list[list[int]]  # Each captioned test photo's neighbours, as places among those photos.

    @classmethod
    def load(cls, file: Path) -> "KeptGroups":
        stored = read_json(file)
        check_format_version(stored, FORMAT_VERSION, file)
        kept = cls(stored.get("annotations"), stored.get("test"))
        if not (isinstance(kept.annotations, str) and _are_neighbours(kept.test)):
            raise InputError(f"{file} is damaged. Restore it, or remove it.")
        return kept

    def save(self, file: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, **self._asdict()}
        write_text(file, json.dumps(stored, separators=(",", ":")) + "\n")

    def ahead_of(self, similarity: Similarity) -> Similarity:
        """`similarity` then serves the other splits, and groups larger than the kept ones."""

        def neighbours(split: Split, count: int) -> np.ndarray:
            own = similarity(split, count)
            if split.name != "test":
                return own
            merged = [
                list(dict.fromkeys(first + rest))[: len(rest)]
                for first, rest in zip(self.test, own.tolist(), strict=True)
            ]
            return np.array(merged, own.dtype)

        return neighbours


def _are_neighbours(lists: object) -> bool:
    return isinstance(lists, list) and all(
        isinstance(others, list)
        and all(type(other) is int and 0 <= other < len(lists) for other in others)
        and place not in others
        for place, others in enumerate(lists)
    )
