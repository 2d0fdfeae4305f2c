"""Similar photos that are found once and kept in a run.

A search depends on rounding, so hosts or a resumed run that searched again could disagree.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from jaxcap.base.cache import discard, fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import (
    check_format_version,
    exists,
    read_bytes,
    read_json,
    replacing,
    write_text,
)
from jaxcap.batches.groups import Similarity
from jaxcap.devices import hosts
from jaxcap.features.split import Split
from jaxcap.runs.folder import RunFolder

FORMAT_VERSION = 1
_KEPT_VERSION = 1


def stored_in(
    folder: RunFolder, search: Similarity, contents: Mapping[str, str], *, store: bool
) -> Similarity:
    """`search`, but only for photos whose neighbours the run lacks.

    Args:
      contents: The images' digests, by their names.
      store: Whether to add what is found to the run. All hosts must then make the same calls.
    """

    def neighbours(split: Split, count: int) -> np.ndarray:
        photos = [(contents.get(e.images[0], e.id), e.captions) for e in split.examples]
        file = folder.neighbours / f"{split.name}-{fingerprint([photos, count])}.safetensors"

        def add() -> None:
            if _load(file) is None:
                if exists(file):
                    discard(file)
                _save(file, search(split, count))

        if store:
            hosts.on_first(add)
            folder.refresh()
        found = _load(file)
        return search(split, count) if found is None else found

    return neighbours


def _save(file: Path, places: np.ndarray) -> None:
    narrow = places.astype(np.min_scalar_type(len(places)))
    arrays = {"format_version": np.array([FORMAT_VERSION]), "places": narrow}
    with replacing(file) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays))


def _load(file: Path) -> np.ndarray | None:
    try:
        arrays = safetensors.numpy.load(read_bytes(file))
    except (FileNotFoundError, SafetensorError):
        return None
    check_format_version({"format_version": int(arrays["format_version"][0])}, FORMAT_VERSION, file)
    return arrays["places"].astype(np.int32)


class KeptGroups(NamedTuple):
    """Test groups that outlive their VSE++ run, which another processor would train to others."""

    annotations: str  # The fingerprint of the examples, which settles their order.
    test: list[list[int]]  # Each captioned test photo's neighbours, as places among those photos.

    @classmethod
    def load(cls, file: Path) -> "KeptGroups":
        stored = read_json(file)
        check_format_version(stored, _KEPT_VERSION, file)
        kept = cls(stored.get("annotations"), stored.get("test"))
        if not (isinstance(kept.annotations, str) and _are_neighbours(kept.test)):
            raise InputError(f"{file} is damaged. Restore it, or remove it.")
        return kept

    def save(self, file: Path) -> None:
        stored = {"format_version": _KEPT_VERSION, **self._asdict()}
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
