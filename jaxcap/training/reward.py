"""The reward of self-critical training: CIDEr-D, in which the end of a caption is a word."""

from collections.abc import Sequence

import numpy as np

from jaxcap.batches.caption_weights import caption_weights
from jaxcap.metrics.cider import CiderD
from jaxcap.text.tokenizer import words_of
from jaxcap.text.vocabulary import END, Vocabulary


class CiderReward:
    """Without the end token, a model earns more by breaking off on "with a".

    Args:
      references: Each training example's captions, which also give the document frequencies.
      vocabulary: The model's, which may lack rare words or be verbatim. Rewards use the scorer's.
      similar: Each example's similar ones, `[examples, K]`, which the next two need.
      weighting: CIDErBtwCap's α_w: how much more a distinctive reference counts.
      penalty: Its α_r: the share of a candidate's CIDErBtw that is taken off.
    """

    def __init__(
        self,
        references: Sequence[Sequence[str]],
        vocabulary: Vocabulary,
        similar: np.ndarray | None = None,
        weighting: float = 0.0,
        penalty: float = 0.0,
    ):
        words = [[words for words in map(words_of, texts) if words] for texts in references]
        self._model_words = vocabulary
        self._all_words = Vocabulary.build(caption for captions in words for caption in captions)
        self._references = [[[*self._all_words.encode(c), END] for c in each] for each in words]
        self._cider = CiderD(self._references)
        self._similar, self._penalty, self._weights = similar, penalty, None
        if weighting and similar is not None:
            self._weights = caption_weights(self._references, similar, weighting)

    def __call__(self, tokens: np.ndarray, examples: np.ndarray) -> np.ndarray:
        """Scores `tokens [B, K, T]` against the references of `examples [B]`, giving `[B, K]`."""
        candidates = [
            self._all_words.encode(words_of(self._model_words.decode(row))) + [END] * (END in row)
            for row in tokens.reshape(-1, tokens.shape[-1]).tolist()
        ]
        references = [self._references[example] for example in examples]
        images = np.repeat(np.arange(len(tokens)), tokens.shape[1])
        weights = np.concatenate([self._weights[e] for e in examples]) if self._weights else None
        rewards = self._cider.score(candidates, references, images, weights)
        if self._penalty and self._similar is not None:
            similar = self._similar[examples]
            theirs = [self._references[example] for example in similar.ravel()]
            places = np.arange(similar.size).reshape(similar.shape)[images]
            rewards -= self._penalty * self._cider.score(candidates, theirs, places).mean(1)
        return rewards.reshape(tokens.shape[:2]).astype(np.float32)
