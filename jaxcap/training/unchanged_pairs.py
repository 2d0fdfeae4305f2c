"""What a model of pairs is taught about pairs in which nothing changed."""

import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np

from jaxcap.config import Config
from jaxcap.datasets import Example
from jaxcap.features.split import Split
from jaxcap.text.no_change import Pair, no_change_wordings

logger = logging.getLogger(__name__)

_FOR_LACK_OF_ONE = "Nothing has changed."
_IDENTICAL_STREAM = 2  # After the sampler's.


def find_wordings(config: Config, training: Split, contents: Mapping[str, str]) -> list[str]:
    """How the training captions say that nothing changed. `contents` has the images' digests."""

    def as_pair(example: Example) -> Pair:
        before, after = (contents.get(name, name) for name in example.images)
        change = example.metadata.get("change")
        return Pair(example.captions, change and change["type"] == "distractor", before == after)

    found = no_change_wordings(map(as_pair, training.examples), config.data.no_change_caption)
    if not (config.train.identical_pairs or config.decode.no_change_threshold):
        return found
    if found:
        more = f" and {len(found) - 1} other captions" if len(found) > 1 else ""
        logger.info("Taking %r%s to mean that nothing changed.", found[0], more)
    elif config.train.identical_pairs:
        logger.warning(
            "No training caption seems to say that nothing changed, so the model learns %r for "
            "identical images. Give your own wording in data.no_change_caption.",
            _FOR_LACK_OF_ONE,
        )
        return [_FOR_LACK_OF_ONE]
    return found


def with_identical_pairs(config: Config, training: Split, wordings: Sequence[str]) -> Split:
    """Adds pairs of one image with itself, which real data seldom has and users always try."""
    if not (wordings and config.train.identical_pairs):
        return training
    rng = np.random.default_rng([config.seed, _IDENTICAL_STREAM])
    count = math.ceil(config.train.identical_pairs * len(training.examples))
    places, sides = rng.permutation(len(training.examples))[:count], rng.integers(2, size=count)
    images = [training.examples[p].images[side] for p, side in zip(places, sides, strict=True)]
    added = [Example(f"{name} twice", training.name, (name, name), (*wordings,)) for name in images]
    rows = training.rows[places, sides][:, None].repeat(2, axis=1)
    return Split(
        training.name,
        [*training.examples, *added],
        np.concatenate([training.rows, rows]),
        np.concatenate([training.pooled, training.pooled[places]]),
    )
