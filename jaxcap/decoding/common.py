"""The state and the rules that all searches share.

Shapes: B examples, K captions of each, L = max_length + 1 tokens, V words.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxcap.text.tokenizing import SpecialIds
from jaxcap.text.vocabulary import WORD_IDS

# (cache, latest tokens [B, K], their position) -> (next token's logits [B, K, V], cache).
# Every array in the cache starts with the axes B and K.
Step = Callable[[Any, jax.Array, jax.Array], tuple[jax.Array, Any]]


class Hypotheses(NamedTuple):
    tokens: jax.Array  # [B, K, L]: at least one word, the end token, then padding.
    log_probability: jax.Array  # [B, K], under the model, end token included.


class State(struct.PyTreeNode):
    position: jax.Array
    tokens: jax.Array  # [B, K, L]
    log_probability: jax.Array  # [B, K]
    cache: Any
    special: SpecialIds = struct.field(pytree_node=False)

    @property
    def finished(self) -> jax.Array:
        return (self.tokens == self.special.end).any(-1)

    @property
    def lengths(self) -> jax.Array:
        """`[B, K]`, counting the end token or else the next one."""
        return (
            jnp.where(self.finished, (self.tokens == self.special.end).argmax(-1), self.position)
            + 1
        )

    def advanced(self, tokens: jax.Array, log_probability: jax.Array, cache: Any) -> "State":
        return State(self.position + 1, tokens, log_probability, cache, self.special)


def start_state(cache: Any, max_length: int, special: SpecialIds) -> State:
    shape = jax.tree.leaves(cache)[0].shape[:2]
    tokens = jnp.full((*shape, max_length + 1), special.pad, jnp.int32)
    return State(jnp.int32(0), tokens, jnp.zeros(shape), cache, special)


def previous_tokens(tokens: jax.Array, special: SpecialIds = WORD_IDS) -> jax.Array:
    """What a decoder reads in order to predict `tokens [..., T]`."""
    return jnp.roll(tokens, 1, axis=-1).at[..., 0].set(special.start)


def allowed_tokens(
    positions: jax.Array, vocabulary_size: int, special: SpecialIds = WORD_IDS
) -> jax.Array:
    """`[..., V]`: what a caption may hold at `positions [...]`. It has a word before its end."""
    ids = np.arange(vocabulary_size)
    is_word = ~np.isin(ids, special.all)
    return is_word | ((ids == special.end) & (positions[..., None] > 0))


def next_log_probabilities(step: Step, state: State) -> tuple[jax.Array, Any]:
    """The model's log-probabilities `[B, K, V]`, at −∞ for what a caption may not hold next."""
    is_first, is_last = state.position == 0, state.position == state.tokens.shape[-1] - 1
    special = state.special
    latest = jnp.where(is_first, special.start, state.tokens[..., state.position - 1])
    logits, cache = step(state.cache, latest, state.position)

    ids = jnp.arange(logits.shape[-1])
    allowed = allowed_tokens(state.position, len(ids), special) & ((ids == special.end) | ~is_last)
    going_on = jnp.where(allowed, jax.nn.log_softmax(logits.astype(jnp.float32)), -jnp.inf)
    padding = jnp.where(ids == special.pad, 0, -jnp.inf)
    return jnp.where(state.finished[..., None], padding, going_on), cache


def run_to_the_end(advance: Callable[[State], State], state: State) -> Hypotheses:
    def unfinished(state: State) -> jax.Array:
        return (state.position < state.tokens.shape[-1]) & ~state.finished.all()

    state = jax.lax.while_loop(unfinished, advance, state)
    return Hypotheses(state.tokens, state.log_probability)
