"""Keeping a model that likes to chat to one plain sentence. Shapes: B, K captions, V tokens."""

import re
from collections.abc import Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxcap.decoding.common import Step
from jaxcap.text.alt_text import STOP

# They leave no room for "In this image we can see", and lead straight to the subject.
_OPENINGS = ("A", "An", "Two", "Three", "Four", "Several")
_MEDIA = ("image", "photo", "photograph", "picture")  # As in "A picture of".
_ABBREVIATION = re.compile(r" (Mr|Mrs|Ms|Dr|St|Mt|No|vs|oz|fl)")
_FEWEST_TOKENS = 3
_BARRED = -1e4  # Finite, so that other rules can still subtract.


class PlainSentence(struct.PyTreeNode):
    """The `WordRule` of a sentence that begins with its subject and ends at its first full stop."""

    opens: Any  # [V], as are the next six.
    names_medium: Any
    stops: Any
    closes: Any  # A quote or a bracket.
    abbreviates: Any  # A full stop after it ends no sentence.
    begins_word: Any
    breaks_line: Any
    end: int = struct.field(pytree_node=False)
    neighbours = 0

    @classmethod
    def of(cls, spellings: Sequence[str], end: int) -> Self:
        def where(test: Any) -> np.ndarray:
            return np.array([bool(test(text)) for text in spellings])

        return cls(
            where(lambda text: text[:1] == " " and text[1:] in _OPENINGS),
            where(lambda text: text.strip() in _MEDIA),
            where(STOP.search),
            where(re.compile(r"[\"'”’)]+").fullmatch),
            where(_ABBREVIATION.fullmatch),
            where(lambda text: text[:1].isspace()),
            where(re.compile(r"[\n\r\t]").search),
            end,
        )

    def wrap(self, step: Step, cache: Any, *_: Any) -> tuple[Step, Any]:
        is_end = jnp.arange(len(self.opens)) == self.end

        def plain(state: Any, latest: jax.Array, position: jax.Array) -> tuple[jax.Array, Any]:
            cache, was_abbreviated, had_stopped = state
            logits, cache = step(cache, latest, position)
            # A stop lasts through a closing quote, and "3.5" goes on because it has no space.
            has_stopped = self.stops[latest] & ~was_abbreviated | had_stopped & self.closes[latest]
            leaves = is_end | self.breaks_line | (has_stopped[..., None] & self.begins_word)
            ending = jax.nn.logsumexp(logits, -1, where=leaves, keepdims=True)
            logits = jnp.where(is_end, ending, jnp.where(leaves, _BARRED, logits))
            is_early = (position < _FEWEST_TOKENS) & (is_end | self.stops)
            is_early |= (position == 1) & (self.names_medium | ~self.begins_word)
            is_barred = jnp.where(position == 0, ~self.opens, is_early)
            state = cache, self.abbreviates[latest], has_stopped
            return jnp.where(is_barred, _BARRED, logits), state

        never = jnp.zeros(jax.tree.leaves(cache)[0].shape[:2], bool)
        return plain, (cache, never, never)
