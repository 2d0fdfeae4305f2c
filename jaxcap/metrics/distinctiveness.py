"""How well a caption sets its image apart from similar ones (GdisCap, §4.2.2).

`ciders` is [examples, 1 + K]: each caption's CIDEr against its own image's references, s_0 of
Eq. 15, then against each similar image's. NaN pads the smaller groups. An example without similar
images scores NaN.
"""

from collections.abc import Sequence

import numpy as np


def cider_btw(ciders: np.ndarray) -> np.ndarray:
    """The mean of s_1 … s_K."""
    return np.nansum(ciders[:, 1:], axis=1) / _group_sizes(ciders)


def cider_rank(ciders: np.ndarray) -> np.ndarray:
    """The rank of s_0 among s_0 … s_K, from 1 for the largest (Eq. 16).

    Ties share their mean rank, so that an empty caption does not come first.
    """
    own, others = ciders[:, :1], ciders[:, 1:]
    tied = np.isclose(others, own, rtol=1e-9, atol=0)  # Sums in another order round otherwise.
    ranks = 1 + np.sum((others > own) & ~tied, axis=1) + np.sum(tied, axis=1) / 2
    return np.where(np.isnan(_group_sizes(ciders)), np.nan, ranks)


def _group_sizes(ciders: np.ndarray) -> np.ndarray:
    sizes = np.sum(~np.isnan(ciders[:, 1:]), axis=1)
    return np.where(sizes > 0, sizes, np.nan)


def dis_word_rate(caption: str, references: Sequence[str], distinctive: set[str]) -> float | None:
    """The largest share of one reference's distinctive words that the caption has (Eq. 17).

    Captions are tokens joined by spaces. None means that no reference has a distinctive word.
    """
    used = distinctive.intersection(caption.split())
    by_reference = (distinctive.intersection(reference.split()) for reference in references)
    return max((len(own & used) / len(own) for own in by_reference if own), default=None)


def distinctive_words(own: set[str], similar: Sequence[set[str]]) -> set[str]:
    """The words of an image's references that no similar image's references have (Eq. 10)."""
    return own.difference(*similar) if similar else set()
