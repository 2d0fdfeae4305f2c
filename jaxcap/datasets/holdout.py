"""The split that jaxcap draws for data that states none, and a run's record of its split.

The record keeps any later reading of the data from mixing the split up.
"""

import collections
import hashlib
import json
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from jaxcap.base.errors import InputError
from jaxcap.base.files import check_format_version, read_bytes, write_text
from jaxcap.datasets.example import SPLITS, Dataset, Example, is_digest

HELD_OUT_SHARE = 0.1  # For validation, and again for testing.
MAX_HELD_OUT = 5000

# Runs are compared on this split, so its seed and recipe must never change.
_SEED = b"jaxcap split 2"

# Of the thumbnails of resized or recompressed copies, in levels from 0 to 255.
_MOST_DIFFERENCE, _LEAST_CONTRAST = 4, 8
_MOST_VERSIONS = 5  # Any more that are so alike are a series, and not copies of one photo.

FORMAT_VERSION = 1

Cluster = list[Example]


class Member(NamedTuple):
    id: str  # Empty for an example that only an earlier stage trained on.
    split: str
    keys: tuple[str, ...]  # Of its images, as `Dataset.key_of` gives them.
    pixel_keys: tuple[str, ...]  # Both are kept, since another decoder may round pixels otherwise.


class SplitRecord(NamedTuple):
    members: Sequence[Member]
    is_drawn: bool  # By jaxcap, and not stated by the data.

    @classmethod
    def of(cls, dataset: Dataset, earlier: "SplitRecord | None" = None) -> Self:
        """The dataset's split. It also keeps what the `earlier` weights were trained on."""
        members = [
            Member(e.id, e.split, dataset.keys_of(e), dataset.pixel_keys_of(e))
            for e in dataset.examples
        ]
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
            for keys in {member.keys, member.pixel_keys}:
                by_keys[keys].append(member)
            by_id[member.id] = member
        trained = self._keys_in("train")
        splits, seen = {}, collections.Counter[tuple[str, ...]]()
        for example in dataset.examples:
            keys, pixel_keys = dataset.keys_of(example), dataset.pixel_keys_of(example)
            if copies := by_keys.get(keys) or by_keys.get(pixel_keys):
                splits[example.id] = _choose(copies, example, seen[keys]).split
                seen[keys] += 1
            elif namesake := by_id.get(example.id):
                # A retouched photo is known by its name, but so would another dataset's 1.jpg be.
                if not (example.split and all(map(is_digest, keys + namesake.keys))):
                    splits[example.id] = namesake.split
            elif not example.split and trained.intersection(keys + pixel_keys):
                splits[example.id] = "train"
        return splits

    def shared_images(self, dataset: Dataset, split: str) -> int:
        """How many images of a held-out split the run was trained or chosen on."""
        used = self._keys_in(*SPLITS[: SPLITS.index(split)])
        names = {name for e in dataset.examples if e.split == split for name in e.images}
        return len(
            {
                dataset.pixel_key_of(name)
                for name in names
                if used & {dataset.key_of(name), dataset.pixel_key_of(name)}
            }
        )

    def save(self, file: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, **self._asdict()}
        write_text(file, json.dumps(stored, separators=(",", ":")) + "\n")

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            stored = json.loads(read_bytes(file))
        except ValueError:
            raise InputError(f"{file} is damaged. Copy it again.") from None
        check_format_version(stored, FORMAT_VERSION, file)
        members = [Member(id_, split, *map(tuple, keys)) for id_, split, *keys in stored["members"]]
        return cls(members, stored["is_drawn"])

    def _keys_in(self, *splits: str) -> set[str]:
        return {
            key
            for member in self.members
            if member.split in splits
            for key in member.keys + member.pixel_keys
        }


def draw_splits(dataset: Dataset, known: Mapping[str, str]) -> dict[str, str]:
    """Each id's split. Examples that share an image, or a copy of one, stay together.

    The draw depends on the photos' bytes, and so on neither their names nor the order of the rows.
    Examples that share an image with one whose split is `known` follow it.
    """

    def place(example: Example) -> bytes:
        photos = dataset.photos
        names = [photos[n].file if n in photos else posixpath.basename(n) for n in example.images]
        return hashlib.sha256(_SEED + ascii(names).encode()).digest()

    splits: dict[str, str] = {}
    free = []
    for cluster in clusters_of(dataset):
        if taken := {known[example.id] for example in cluster if example.id in known}:
            splits |= {example.id: min(taken, key=SPLITS.index) for example in cluster}
        else:
            free.append(cluster)
    return splits | hold_out(sorted(free, key=lambda cluster: min(map(place, cluster))))


def hold_out(clusters: list[Cluster]) -> dict[str, str]:
    """Fills the test split and then the validation split from the start of `clusters`.

    An example without a caption cannot be scored, so it is never held out.
    """
    counts = [sum(any(map(str.strip, e.captions)) for e in cluster) for cluster in clusters]
    quota = max(1, min(round(HELD_OUT_SHARE * sum(counts)), MAX_HELD_OUT))
    largest = max(reversed(range(len(clusters))), key=counts.__getitem__, default=None)
    split_of = dict.fromkeys(range(len(clusters)), "train")
    eligible = [n for n, own in enumerate(clusters) if counts[n] == len(own) and n != largest]
    for split in ("test", "val"):
        free, size = [n for n in eligible if split_of[n] == "train"], 0
        for n in free:
            if size + counts[n] <= quota:
                size += counts[n]
                split_of[n] = split
        if free and not size:  # No whole cluster fits the quota.
            split_of[min(free, key=counts.__getitem__)] = split
    return {example.id: split_of[n] for n, cluster in enumerate(clusters) for example in cluster}


def clusters_of(dataset: Dataset) -> list[Cluster]:
    """The sets of examples that shared images connect."""
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while (above := parent.setdefault(key, key)) != key:
            parent[key] = parent[above]
            key = parent[key]
        return key

    for example in dataset.examples:
        first = dataset.key_of(example.images[0])
        for name in example.images:
            for key in (dataset.key_of(name), dataset.pixel_key_of(name)):
                parent[root(key)] = root(first)
    for one, other in _resaved(dataset):
        parent[root(dataset.key_of(one.images[0]))] = root(dataset.key_of(other.images[0]))
    clusters: dict[str, Cluster] = {}
    for example in dataset.examples:
        clusters.setdefault(root(dataset.key_of(example.images[0])), []).append(example)
    return list(clusters.values())


def _resaved(dataset: Dataset) -> Iterator[tuple[Example, Example]]:
    """Examples whose images all look like resized or recompressed copies of the other's."""
    from scipy.spatial import KDTree

    readable = (e for e in dataset.examples if all(name in dataset.photos for name in e.images))
    if not (examples := list({dataset.pixel_keys_of(e): e for e in readable}.values())):
        return
    thumbnails = b"".join(dataset.photos[name].thumbnail for e in examples for name in e.images)
    pixels = np.frombuffer(thumbnails, np.uint8).reshape(len(examples), -1, 3).astype(np.float32)
    has_detail = pixels.std(1).max(1) >= _LEAST_CONTRAST  # All plain walls would look alike.
    points = pixels.reshape(len(examples), -1)
    _, nearest = KDTree(points).query(
        points, _MOST_VERSIONS + 1, p=np.inf, distance_upper_bound=_MOST_DIFFERENCE + 0.5
    )
    is_rare = has_detail & (nearest[:, -1] == len(examples))  # That number stands for none.
    for one in np.flatnonzero(is_rare):
        for other in nearest[one][nearest[one] < len(examples)]:
            if is_rare[other]:
                yield examples[one], examples[other]


def _choose(copies: Sequence[Member], example: Example, seen: int) -> Member:
    """Which of several members with the same images is the `example`, the copy after `seen`."""
    if len(copies) > 1:
        for name in (str, posixpath.basename):
            if len(same := [copy for copy in copies if name(copy.id) == name(example.id)]) == 1:
                return same[0]
    if seen < len(copies) and all(copy.id for copy in copies):
        return copies[seen]
    return min(copies, key=lambda copy: SPLITS.index(copy.split))
