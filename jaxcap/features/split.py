"""One split of a prepared dataset."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jaxcap.datasets import Example


@dataclasses.dataclass(frozen=True)
class Split:
    name: str
    examples: Sequence[Example]
    rows: np.ndarray  # [examples, images]: where each image lies in the shards.
    pooled: np.ndarray  # [examples, C]: the standardised mean feature of the first image.

    def captioned(self) -> "Split":
        return self.subset([i for i, example in enumerate(self.examples) if example.captions])

    def subset(self, places: Sequence[int]) -> "Split":
        """The examples at `places`, which rise."""
        if len(places) == len(self.examples):
            return self
        examples = [self.examples[place] for place in places]
        return Split(self.name, examples, self.rows[list(places)], self.pooled[list(places)])
