"""What a run remembers of its split, so that no later reading of the data can mix it up."""

import collections
import json
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from jaxcap.base.errors import InputError
from jaxcap.base.files import check_format_version, read_json, write_text
from jaxcap.datasets.example import SPLITS, Dataset, Example, is_digest

FORMAT_VERSION = 1


class Member(NamedTuple):
    id: str  # Empty for an example that only an earlier stage trained on.
    split: str
    keys: tuple[str, ...]  # Of its images, as `Dataset.key_of` gives them.


class SplitRecord(NamedTuple):
    members: Sequence[Member]
    is_drawn: bool  # By jaxcap, and not stated by the data.

    @classmethod
    def of(cls, dataset: Dataset, earlier: "SplitRecord | None" = None) -> Self:
        """The dataset's split. It also keeps what the `earlier` weights were trained on."""
        members = [Member(e.id, e.split, dataset.keys_of(e)) for e in dataset.examples]
        trained = {member.keys for member in members if member.split == "train"}
        members += [
            member._replace(id="")
            for member in (earlier.members if earlier else ())
            if member.split == "train" and member.keys not in trained
        ]
        return cls(members, dataset.is_drawn)

    def recall(self, dataset: Dataset) -> dict[str, str]:
        """The split of each example that this record knows, by the example's id."""
        by_keys, by_id = collections.defaultdict(list), {}
        for member in self.members:
            by_keys[member.keys].append(member)
            by_id[member.id] = member
        trained = self._keys_in("train")
        splits, seen = {}, collections.Counter[tuple[str, ...]]()
        for example in dataset.examples:
            keys = dataset.keys_of(example)
            if copies := by_keys.get(keys):
                splits[example.id] = _choose(copies, example, seen[keys]).split
                seen[keys] += 1
            elif namesake := by_id.get(example.id):
                # A retouched photo is known by its name, but so would another dataset's 1.jpg be.
                if not (example.split and all(map(is_digest, keys + namesake.keys))):
                    splits[example.id] = namesake.split
            elif not example.split and trained.intersection(keys):
                splits[example.id] = "train"
        return splits

    def shared_images(self, dataset: Dataset, split: str) -> int:
        """How many images of a held-out split the run was trained or chosen on."""
        used = self._keys_in(*SPLITS[: SPLITS.index(split)])
        own = {key for e in dataset.examples if e.split == split for key in dataset.keys_of(e)}
        return len(own & used)

    def save(self, file: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, **self._asdict()}
        write_text(file, json.dumps(stored, separators=(",", ":")) + "\n")

    @classmethod
    def load(cls, file: Path) -> Self:
        stored = read_json(file)
        check_format_version(stored, FORMAT_VERSION, file)
        try:
            members = [Member(id_, split, tuple(keys)) for id_, split, keys in stored["members"]]
            return cls(members, stored["is_drawn"])
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{file} is damaged. Copy it again.") from None

    def _keys_in(self, *splits: str) -> set[str]:
        return {key for member in self.members if member.split in splits for key in member.keys}


def _choose(copies: Sequence[Member], example: Example, seen: int) -> Member:
    """Which of several members with the same images is the `example`, the copy after `seen`."""
    if len(copies) > 1:
        for name in (str, posixpath.basename):
            if len(same := [copy for copy in copies if name(copy.id) == name(example.id)]) == 1:
                return same[0]
    if seen < len(copies) and all(copy.id for copy in copies):
        return copies[seen]
    return min(copies, key=lambda copy: SPLITS.index(copy.split))
