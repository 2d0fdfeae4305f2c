"""The reward of self-critical training: CIDEr-D, in which the end of a caption is a word."""

from collections.abc import Sequence

import numpy as np

from jaxcap.metrics.cider import CiderD
from jaxcap.text.tokenizer import words_of
from jaxcap.text.vocabulary import END, Vocabulary


class CiderReward:
    """Without the end token, a model earns more by breaking off on "with a".

    Args:
      references: Each training example's captions, which also give the document frequencies.
      vocabulary: The model's, which may lack rare words or be verbatim. Rewards use the scorer's.
    """

    def __init__(self, references: Sequence[Sequence[str]], vocabulary: Vocabulary):
        words = [[words for words in map(words_of, texts) if words] for texts in references]
        self._model_words = vocabulary
        self._all_words = Vocabulary.build(caption for captions in words for caption in captions)
        self._references = [[[*self._all_words.encode(c), END] for c in each] for each in words]
        self._cider = CiderD(self._references)

    def __call__(self, tokens: np.ndarray, examples: np.ndarray) -> np.ndarray:
        """Scores `tokens [B, K, T]` against the references of `examples [B]`, giving `[B, K]`."""
        candidates = [
            self._all_words.encode(words_of(self._model_words.decode(row))) + [END] * (END in row)
            for row in tokens.reshape(-1, tokens.shape[-1]).tolist()
        ]
        references = [self._references[example] for example in examples]
        images = np.repeat(np.arange(len(tokens)), tokens.shape[1])
        rewards = self._cider.score(candidates, references, images)
        return rewards.reshape(tokens.shape[:2]).astype(np.float32)
