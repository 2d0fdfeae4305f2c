"""Counts how often VACC's cycle module finds a pair's after vector, with and without its caption.

python experiments/cycle_matches.py RUN ...

On generated scenes, it picks the right second image among 64 validation pairs 61% of the time, and
32% with another pair's caption.
"""

import sys

import jax
import numpy as np

from jaxcap.batches.sampler import Sampler
from jaxcap.config.registry import build_model
from jaxcap.features.opening import open_data
from jaxcap.models import Inputs
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.precedent import RunSplit


def match_rates(run: str) -> np.ndarray:
    """Within validation batches: given the pair's own caption, and given another pair's."""
    folder = RunFolder(run)
    config, (_, params) = folder.config, folder.read_best()
    vocabulary, statistics = folder.read_vocabulary(), folder.read_statistics()
    recall = RunSplit(folder, config, is_own=True)
    dataset = open_data(config, store=False, recall=recall).prepare()
    sampler = Sampler(config, dataset.split("val"), dataset.features, vocabulary)
    model, size = build_model(config.model, len(vocabulary)), config.train.batch_size

    def is_found(model, batch):
        encoding = model.encode(Inputs.of(batch.features, statistics, 1, "float32"))
        found = []
        for captions in batch.captions, jax.numpy.roll(batch.captions, 1, axis=0):
            predicted, after = model.loss_inputs("cycle", encoding, captions)
            found.append((predicted @ after.T).argmax(1) == np.arange(size))
        return found

    search = jax.jit(lambda batch: model.apply({"params": params}, batch, method=is_found))
    batches = np.arange(len(sampler.captions) // size * size).reshape(-1, size)
    found = [search(sampler.load(0, examples, np.ones(size, bool))) for examples in batches]
    return np.mean(found, axis=(0, 2))


for run in sys.argv[1:]:
    own, other = match_rates(run)
    print(f"{run}: {own:.1%} with the pair's caption, {other:.1%} with another's")
