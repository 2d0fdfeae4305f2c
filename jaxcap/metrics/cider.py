"""CIDEr-D (Vedantam, Zitnick and Parikh, 2015) over token ids, equal to pycocoevalcap's CIDEr.

For each n from 1 to 4, a caption is a vector of its n-grams' counts times their inverse document
frequencies. A candidate c and a reference r then score

    10 · exp(−(length(c) − length(r))² / 2σ²) · mean over n of  min(c, r)·r / (‖c‖ ‖r‖)

and the candidate's score for an image is the mean over that image's references.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Caption = Sequence[int] | np.ndarray

_ORDERS = 4
_SIGMA = 6.0
# Two numbers below this make one sortable 64-bit key.
_BASE = 2**31


class _Vectors(NamedTuple):
    """The non-zero entries of the captions' vectors for one n, sorted by caption."""

    caption: np.ndarray
    gram: np.ndarray
    weight: np.ndarray
    norm: np.ndarray  # Of the whole vector that the entry belongs to.


class CiderD:
    """Counts document frequencies once, and then scores any captions with them.

    Captions are sequences of token ids without padding. Every id counts as a word, so a reward
    that should notice unfinished captions keeps the end token, in references and candidates alike.

    >>> references = [[[4, 5, 6, 2], [4, 7, 2]], [[8, 9, 2]]]  # Each image's captions.
    >>> rewards = CiderD(references).score([[4, 5, 2], [8, 9, 2]], references, images=[0, 1])

    Args:
        corpus: for each image, its reference captions.
    """

    def __init__(self, corpus: Sequence[Sequence[Caption]]) -> None:
        self._log_images = np.log(max(len(corpus), 1))
        # For each n: the corpus's n-grams as sorted keys, and their inverse document frequencies.
        self._keys: list[np.ndarray] = []
        self._rarities: list[np.ndarray] = []

        image_of = _owners(_lengths(corpus))
        grams = _Grams(list(itertools.chain.from_iterable(corpus)))
        for _ in range(_ORDERS):
            keys, numbers = np.unique(grams.extend(), return_inverse=True)
            grams.numbers = numbers
            seen, _ = np.unique(numbers * _BASE + image_of[grams.captions], return_counts=True)
            self._keys.append(keys)
            self._rarities.append(self._log_images - np.log(np.bincount(seen // _BASE)))

    def score(
        self,
        candidates: Sequence[Caption],
        references: Sequence[Sequence[Caption]],
        images: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> np.ndarray:
        """Scores on pycocoevalcap's scale, from 0 to 10.

        Args:
            candidates: C captions.
            references: for each image, its reference captions. They need not be in the corpus.
            images: for each candidate, the index into `references` of the image to score it
                against, [C], or of several images, [C, K]. By default, its own index.
            weights: a factor for each reference's score, in the order of `references`.

        Returns:
            An array of the shape of `images`.
        """
        if images is None and len(candidates) != len(references):
            raise ValueError(f"{len(candidates)} candidates for {len(references)} images")
        images = np.asarray(range(len(candidates)) if images is None else images, dtype=np.int64)
        if len(images) != len(candidates) or np.any((images < 0) | (images >= len(references))):
            raise ValueError("`images` needs one row for each candidate, of indices of references")
        if not images.size:
            return np.zeros(images.shape)

        # A pair is one candidate with one image. Captions are numbered with the candidates first.
        pair_image = images.ravel()
        pair_candidate = np.arange(images.size) // (images.size // len(candidates))
        captions = [*candidates, *itertools.chain.from_iterable(references)]
        reference_counts = _lengths(references)
        image_of = np.concatenate([np.full(len(candidates), -1), _owners(reference_counts)])
        # pycocoevalcap counts bigrams, so an empty caption is as long as one of one word.
        length = np.maximum(_lengths(captions) - 1, 0)

        factors = np.ones(len(captions))
        if weights is not None:
            factors[len(candidates) :] = weights

        sums = np.zeros(images.size)
        for vectors in self._vectors(captions):
            pair, ours, theirs = _shared_grams(vectors, image_of, pair_candidate, pair_image)
            weight, norm = vectors.weight, vectors.norm
            overlap = np.minimum(weight[ours], weight[theirs]) * weight[theirs]
            gap = length[vectors.caption[ours]] - length[vectors.caption[theirs]]
            terms = overlap / (norm[ours] * norm[theirs]) * np.exp(-(gap**2) / (2 * _SIGMA**2))
            terms *= factors[vectors.caption[theirs]]
            sums += np.bincount(pair, terms, minlength=images.size)
        scores = 10 * sums / _ORDERS / np.maximum(reference_counts[pair_image], 1)
        return scores.reshape(images.shape)

    def _vectors(self, captions: Sequence[Caption]) -> Iterator[_Vectors]:
        grams = _Grams(captions)
        for known_keys, known_rarities in zip(self._keys, self._rarities, strict=True):
            keys, key_of = np.unique(grams.extend(), return_inverse=True)
            place = np.searchsorted(known_keys, keys)
            is_known = np.searchsorted(known_keys, keys, side="right") > place
            # An n-gram that the corpus lacks gets a fresh number, and counts as seen once.
            fresh = len(known_keys) + np.arange(len(keys))
            grams.numbers = np.where(is_known, place, fresh)[key_of]
            rarity = np.full(len(keys), self._log_images)
            rarity[is_known] = known_rarities[place[is_known]]

            entries, counts = np.unique(grams.captions * _BASE + key_of, return_counts=True)
            caption, gram = np.divmod(entries, _BASE)
            weight = counts * rarity[gram]
            norm = np.sqrt(np.bincount(caption, weight**2))[caption]
            matters = weight > 1e-12  # An n-gram of every image weighs nothing.
            yield _Vectors(caption[matters], gram[matters], weight[matters], norm[matters])


class _Grams:
    """All n-grams of some captions, for one n after the other.

    An n-gram's key joins its last token to the number of the (n − 1)-gram before it, which the
    caller stores in `numbers`. Keys are therefore exact, whatever the size of the vocabulary.
    """

    def __init__(self, captions: Sequence[Caption]) -> None:
        lengths = _lengths(captions)
        self._tokens = np.fromiter(itertools.chain.from_iterable(captions), np.int64, lengths.sum())
        if np.any((self._tokens < 0) | (self._tokens >= _BASE)):
            raise ValueError(f"Token ids must lie between 0 and {_BASE - 1}")
        self._caption_ends = np.cumsum(lengths)
        self._next = np.arange(len(self._tokens))
        self.captions = _owners(lengths)
        self.numbers = np.zeros_like(self._tokens)

    def extend(self) -> np.ndarray:
        """Adds a token to each n-gram that has room for one, drops the rest, and gives the keys."""
        fits = self._next < self._caption_ends[self.captions]
        last = self._next[fits]
        self.captions, self._next = self.captions[fits], last + 1
        return self.numbers[fits] * _BASE + self._tokens[last]


def _shared_grams(
    vectors: _Vectors, image_of: np.ndarray, pair_candidate: np.ndarray, pair_image: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each n-gram that a pair's candidate shares with one of the pair's references.

    Returns the pair, and the n-gram's entries in `vectors` for the candidate and the reference.
    """
    pair, ours = _find_all(vectors.caption, pair_candidate)
    keys = image_of[vectors.caption] * _BASE + vectors.gram
    order = np.argsort(keys)
    query, found = _find_all(keys[order], pair_image[pair] * _BASE + vectors.gram[ours])
    return pair[query], ours[query], order[found]


def _find_all(ordered: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All i and j for which `queries[i] == ordered[j]`."""
    first = np.searchsorted(ordered, queries)
    counts = np.searchsorted(ordered, queries, side="right") - first
    query = _owners(counts)
    return query, np.arange(len(query)) + (first - (np.cumsum(counts) - counts))[query]


def _lengths(sequences: Sequence[Sequence | np.ndarray]) -> np.ndarray:
    return np.fromiter(map(len, sequences), np.int64, len(sequences))


def _owners(lengths: np.ndarray) -> np.ndarray:
    """For each item of sequences laid end to end, the index of its sequence."""
    return np.repeat(np.arange(len(lengths)), lengths)
