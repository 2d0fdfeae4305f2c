"""Searches that commit to one token at a time."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxcap.decoding.common import (
    Hypotheses,
    State,
    Step,
    next_log_probabilities,
    run_to_the_end,
    start_state,
)


def greedy_search(step: Step, cache: Any, max_length: int) -> Hypotheses:
    """Takes the likeliest token at each position, for up to `max_length` words."""
    return _search(step, cache, max_length, lambda scores, _: scores.argmax(-1))


def sample(
    step: Step, cache: Any, max_length: int, keys: jax.Array, temperature: float = 1.0
) -> Hypotheses:
    """Draws as many captions as the cache has room for.

    There is one of `keys` for each example, so its captions do not depend on its batch.
    """

    def draw(scores: jax.Array, position: jax.Array) -> jax.Array:
        step_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, position)
        return jax.vmap(jax.random.categorical)(step_keys, scores / temperature)

    return _search(step, cache, max_length, draw)


def _search(
    step: Step, cache: Any, max_length: int, choose: Callable[[jax.Array, jax.Array], jax.Array]
) -> Hypotheses:
    def advance(state: State) -> State:
        scores, cache = next_log_probabilities(step, state)
        chosen = choose(scores, state.position)
        gained = jnp.take_along_axis(scores, chosen[..., None], axis=-1)[..., 0]
        tokens = state.tokens.at[..., state.position].set(chosen)
        return State(state.position + 1, tokens, state.log_probability + gained, cache)

    return run_to_the_end(advance, start_state(cache, max_length))
