import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jaxcap import InputError
from jaxcap.features import shards, store
from jaxcap.features.grids import Features
from jaxcap.features.source import Entry, photo_entry
from jaxcap.features.store import Store, key_of

IMAGE_BYTES = 20 * 50 * 10 * 2


class Counting:
    """Image N is N everywhere. Notes in `made` each one that it gives."""

    variant, shape = 0, (20, 50, 10)

    def __init__(self, name="counting"):
        self.recipe, self.made = {"name": name}, []

    def typical_bytes(self, entries):
        return IMAGE_BYTES

    def read(self, entries):
        for entry in entries:
            image = self.image(entry.load())
            self.made.append(entry.load())
            yield image

    def image(self, number):
        return Features.whole(np.full(self.shape, number, np.float16))


def get(source, numbers):
    entries = [Entry(str(n), lambda n=n: f"{n:016x}", lambda n=n: n) for n in numbers]
    return Store(key_of(source)).get(source, entries).features


def numbers_in(features):
    return features.take(np.arange(len(features))).values[:, -1, -1, -1].tolist()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXCAP_CACHE", str(tmp_path))
    monkeypatch.setattr(shards, "ROWS_PER_SHARD", 4)
    return tmp_path


def test_an_image_is_made_once_for_each_kind_of_features():
    source, other = Counting(), Counting("other")
    assert numbers_in(get(source, [3, 1, 3, 2, 0, 4])) == [3, 1, 3, 2, 0, 4]
    features = get(source, [4, 9, 1])
    assert numbers_in(features) == features.means(range(3))[:, 0].tolist() == [4, 9, 1]
    get(other, [1])
    assert (source.made, other.made) == ([3, 1, 2, 0, 4, 9], [1])


def test_the_least_recently_used_go_first_and_none_in_use(cache, monkeypatch, log):
    monkeypatch.setenv("JAXCAP_FEATURES_GB", str(3.5 * IMAGE_BYTES / 1e9))
    source = Counting()
    in_use = get(source, [0])
    for number in (1, 2, 1):
        for file in cache.glob("features/*/*.npy"):  # Whatever the clock's resolution.
            os.utime(file, (0, file.stat().st_mtime - 10))
        get(source, [number])
    get(Counting("other"), [3])
    assert len(list(cache.glob("features/*/*.np?"))) == 2 * 3
    source.made.clear()
    assert numbers_in(get(source, [0, 1, 2])) == [0, 1, 2]
    assert (source.made, numbers_in(in_use)) == ([2], [0])
    assert "damaged" not in log.text


def test_more_than_the_limit_is_kept_until_something_else_needs_the_room(cache, monkeypatch):
    monkeypatch.setenv("JAXCAP_FEATURES_GB", "0")
    source = Counting()
    get(source, range(6))
    assert numbers_in(get(source, range(10))) == source.made == list(range(10))
    get(source, [10])
    assert len(list(cache.glob("features/*/*.npy"))) == 1
    monkeypatch.setenv("JAXCAP_FEATURES_GB", "a lot")
    with pytest.raises(InputError, match="number of gigabytes"):
        get(source, [11])


@pytest.mark.parametrize("suffix", ["npy", "npz"])
@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_a_cut_or_missing_file_is_made_again_with_one_notice(suffix, kept, cache, log):
    get(source := Counting(), range(8))
    file = min(cache.glob(f"features/*/*.{suffix}"))
    file.unlink() if kept is None else os.truncate(file, int(kept * file.stat().st_size))
    for _ in range(2):
        assert numbers_in(get(source, range(8))) == list(range(8))
    assert len(source.made) == 8 + 4
    assert log.text.count("is damaged, and is made again") == 1


def test_slow_work_is_saved_before_a_shard_is_full(cache, monkeypatch):
    monkeypatch.setattr(store, "_SECONDS_PER_SHARD", -1)
    assert numbers_in(get(Counting(), range(3))) == [0, 1, 2]
    assert len(list(cache.glob("features/*/*.npy"))) == 3


def test_regions_are_padded_and_boxed_as_if_no_other_dataset_shared_their_shard():
    class Regions(Counting):
        shape = (None, 1, 3)

        def image(self, number):
            boxes = np.full((number, 1, 4), 0.5, np.float32) if number < 5 else None
            return Features.whole(np.ones((number, 1, 3), np.float16))._replace(boxes=boxes)

    assert get(Regions(), [1, 7, 2]).take(np.arange(1)).boxes is None
    taken = get(Regions(), [2, 1]).take(np.arange(2))
    assert taken.mask[..., 0].tolist() == [[True, True], [True, False]]
    assert taken.boxes[..., 0, 0].tolist() == [[0.5, 0.5], [0.5, 0]]


# Prints each image that it makes, and kills itself at the one with a given number.
WORKER = """
import os, signal, sys
from tests.features.test_store import Counting, get, numbers_in, shards
shards.ROWS_PER_SHARD = 4

class Fatal(Counting):
    def image(self, number):
        if number == int(sys.argv[1]):
            os.kill(os.getpid(), signal.SIGKILL)
        print(number, flush=True)
        return super().image(number)

features = get(Fatal(), range(30))
assert numbers_in(features) == list(range(30))
"""


@pytest.mark.slow
def test_two_processes_at_once_finish_what_a_killed_one_began(cache):
    def start(fatal):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-c", WORKER, str(fatal)]
        return subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes)

    with start(fatal=10) as killed:
        assert len(killed.communicate(timeout=300)[0].splitlines()) == 10
    assert killed.returncode == -signal.SIGKILL
    assert list(cache.glob("features/*/.*"))
    with start(fatal=-1) as first, start(fatal=-1) as second:
        outputs = [each.communicate(timeout=300) for each in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0)
    assert sorted(len(made.splitlines()) for made, _ in outputs) == [0, 30 - 8]
    assert not any(b"damaged" in notices for _, notices in outputs)
    assert not list(cache.glob("features/*/.*"))


def test_a_photo_may_be_touched_after_it_was_identified_but_not_replaced(tmp_path):
    Image.new("RGB", (2, 2), "red").save(file := tmp_path / "photo.png")
    entry = photo_entry(file)
    assert entry.content
    os.utime(file, (0, 0))
    assert not entry.fault()
    Image.new("RGB", (2, 2), "blue").save(file)
    with pytest.raises(InputError, match=r"photo\.png changed while"):
        Store(key_of(source := Counting())).get(source, [entry])
