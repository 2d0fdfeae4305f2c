"""Measures the input pipeline on random features of the size of VACC's: 128 pairs of 14×14×1024.

python experiments/benchmark_pipeline.py SCRATCH_FOLDER [--images 2048] [--train-steps 10]

It runs on Linux, and writes 0.4 MB an image into the folder, which should be on the disk to test.
"""

import argparse
import itertools
import math
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from endurance import anonymous_megabytes

from jaxcap import load_config
from jaxcap.batches.pipeline import training_batches
from jaxcap.batches.sampler import Batch, Sampler
from jaxcap.config import Config
from jaxcap.datasets import Example
from jaxcap.devices import parallel
from jaxcap.features.grids import Features
from jaxcap.features.shards import StoredFeatures
from jaxcap.features.source import Entry
from jaxcap.features.split import Split
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.features.store import Store, key_of
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.text.vocabulary import Vocabulary
from jaxcap.training.captioning import CrossEntropyObjective
from jaxcap.training.optimizer import make_optimizer
from jaxcap.training.step import TrainState, make_train_step

GRID = (14, 14, 1024)
CAPTION = "the small red cube that is behind the large sphere has changed to blue"
VOCABULARY = Vocabulary.build([CAPTION.split()])


class RandomGrids:
    """Stands for a backbone."""

    shape, recipe, variant = GRID, {}, None

    def typical_bytes(self, entries: Sequence[Entry]) -> int:
        return 2 * math.prod(GRID)

    def read(self, entries: Sequence[Entry]) -> Iterator[Features]:
        grid = np.random.default_rng(0).random(GRID, np.float32).astype(np.float16)
        return itertools.repeat(Features.whole(grid), len(entries))


def store_features(folder: Path, images: int) -> StoredFeatures:
    """Leaves them on the disk and not in the page cache."""
    entries = [Entry(str(number), f"{number:016x}".format, str) for number in range(images)]
    store = Store(key_of(RandomGrids()), folder)
    features = store.get(RandomGrids(), entries).features
    for file in store.folder.glob("*.npy"):
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return features


def make_sampler(config: Config, features: StoredFeatures) -> Sampler:
    rows = np.arange(len(features) // 2 * 2).reshape(-1, 2)
    examples = [Example(str(i), "train", ("", ""), (CAPTION,)) for i in range(len(rows))]
    split = Split("train", examples, rows, np.zeros((len(rows), 1)))
    return Sampler(config, split, features, VOCABULARY)


def gigabytes_a_second(batches: Iterator[Batch], count: int) -> float:
    start = time.perf_counter()
    size = sum(batch.features.values.nbytes for batch in itertools.islice(batches, count))
    return size / 1e9 / (time.perf_counter() - start)


def share_spent_waiting(config: Config, sampler: Sampler, steps: int) -> float:
    statistics = FeatureStatistics(np.zeros(GRID[-1], np.float32), np.ones(GRID[-1], np.float32))
    objective = CrossEntropyObjective(CaptionModel(config, VOCABULARY, statistics), sampler, None)
    optimizer, devices, key = (
        make_optimizer(config.train),
        parallel.device_count(),
        jax.random.key(0),
    )
    params = objective.init(key)
    state = parallel.replicate(TrainState(np.int32(0), params, optimizer.init(params)), devices)
    step, batches = make_train_step(objective.loss, optimizer, key, devices), objective.batches(0)
    state, _ = jax.block_until_ready(step(state, next(batches)))
    start, waiting = time.perf_counter(), 0.0
    for _ in range(steps):
        asked = time.perf_counter()
        batch = next(batches)
        waiting += time.perf_counter() - asked
        state, _ = jax.block_until_ready(step(state, batch))
    return waiting / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=2048)
    parser.add_argument("--train-steps", type=int, default=10)
    arguments = parser.parse_args()

    config = load_config("clevr_dc/vacc")
    sampler = make_sampler(config, store_features(arguments.folder, arguments.images))
    epoch = sampler.epoch_size() // config.train.batch_size
    batches = training_batches(sampler, 0)
    print(f"Cold page cache:  {gigabytes_a_second(batches, epoch):.2f} GB/s")
    print(f"Warm page cache:  {gigabytes_a_second(batches, max(epoch, 100)):.2f} GB/s")
    time.sleep(1)  # Lets the pipeline fill, so that each reading counts as many batches.
    print(f"Anonymous memory: {anonymous_megabytes():.0f} MiB")
    if arguments.train_steps:
        print(
            f"Training waits:   {share_spent_waiting(config, sampler, arguments.train_steps):.2%}"
        )


if __name__ == "__main__":
    main()
