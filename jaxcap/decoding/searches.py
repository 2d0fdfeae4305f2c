"""Greedy search, sampling and beam search. Shapes: B examples, K captions of each, V words."""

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
from jaxcap.text.tokenizing import SpecialIds
from jaxcap.text.vocabulary import WORD_IDS

_BLOCK = 64
_PLAUSIBLE = 20  # Tokens at each position.


def greedy_search(
    step: Step, cache: Any, max_length: int, *, special: SpecialIds = WORD_IDS
) -> Hypotheses:
    """Takes the likeliest token at each position, for up to `max_length` words."""
    return _search(step, cache, max_length, special, lambda scores, _: scores.argmax(-1))


def sample(
    step: Step,
    cache: Any,
    max_length: int,
    keys: jax.Array,
    temperature: float = 1.0,
    *,
    special: SpecialIds = WORD_IDS,
) -> Hypotheses:
    """Draws as many captions as the cache has room for.

    There is one of `keys` for each example, so its captions do not depend on its batch.
    """

    def draw(scores: jax.Array, position: jax.Array) -> jax.Array:
        step_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, position)
        return jax.vmap(jax.random.categorical)(step_keys, scores / temperature)

    return _search(step, cache, max_length, special, draw)


def draw_candidates(
    step: Step,
    cache: Any,
    max_length: int,
    key: jax.Array,
    temperature: float = 1.0,
    *,
    special: SpecialIds = WORD_IDS,
) -> Hypotheses:
    """The greedy caption, and then samples of plausible tokens for the rest of the cache's room.

    All examples share the `key`, so an example's candidates follow from itself alone.
    """

    def draw(scores: jax.Array, position: jax.Array) -> jax.Array:
        scores, tokens = _top_k(scores, min(_PLAUSIBLE, scores.shape[-1]))
        noise = jax.random.gumbel(jax.random.fold_in(key, position), scores.shape[1:]).at[0].set(0)
        chosen = (scores / temperature + noise).argmax(-1, keepdims=True)
        return jnp.take_along_axis(tokens, chosen, axis=-1)[..., 0]

    return _search(step, cache, max_length, special, draw)


def _search(
    step: Step,
    cache: Any,
    max_length: int,
    special: SpecialIds,
    choose: Callable[[jax.Array, jax.Array], jax.Array],
) -> Hypotheses:
    def advance(state: State) -> State:
        scores, cache = next_log_probabilities(step, state)
        chosen = choose(scores, state.position)
        gained = jnp.take_along_axis(scores, chosen[..., None], axis=-1)[..., 0]
        tokens = state.tokens.at[..., state.position].set(chosen)
        return state.advanced(tokens, state.log_probability + gained, cache)

    return run_to_the_end(advance, start_state(cache, max_length, special))


def beam_search(
    step: Step,
    cache: Any,
    max_length: int,
    length_penalty: float = 0.0,
    *,
    special: SpecialIds = WORD_IDS,
) -> Hypotheses:
    """Keeps as many beams as the cache has room for, and returns them best first.

    Beams are ranked by log-probability / length ** `length_penalty`. A finished beam keeps
    its place until better ones push it out.
    """

    def advance(state: State) -> State:
        scores, cache = next_log_probabilities(step, state)
        # Only a beam's own K best words can be among the K best of all.
        scores, words = _top_k(scores, min(beams, scores.shape[-1]))
        examples, _, options = scores.shape
        totals = state.log_probability[..., None] + scores
        ranking = totals / state.lengths[..., None] ** length_penalty
        _, best = jax.lax.top_k(ranking.reshape(examples, -1), beams)

        rows, parents, chosen = jnp.arange(examples)[:, None], best // options, best % options
        tokens, cache = jax.tree.map(lambda x: x[rows, parents], (state.tokens, cache))
        tokens = tokens.at[..., state.position].set(words[rows, parents, chosen])
        return state.advanced(tokens, totals[rows, parents, chosen], cache)

    state = start_state(cache, max_length, special)
    beams = state.tokens.shape[1]
    # All beams start alike, so only one may grow, or they would stay alike.
    only_first = state.log_probability.at[:, 1:].set(-jnp.inf)
    return run_to_the_end(advance, state.replace(log_probability=only_first))


def _top_k(scores: jax.Array, k: int) -> tuple[jax.Array, jax.Array]:
    """`jax.lax.top_k`, looking only in the k blocks with the highest maxima, and the remainder."""
    *leading, size = scores.shape
    if size <= 2 * k * _BLOCK:
        return jax.lax.top_k(scores, k)
    whole = size - size % _BLOCK
    maxima = scores[..., :whole].reshape(*leading, -1, _BLOCK).max(-1)
    starts = _BLOCK * jnp.sort(jax.lax.top_k(maxima, k)[1])  # In order, for the same ties.
    in_blocks = (starts[..., None] + jnp.arange(_BLOCK)).reshape(*leading, -1)
    remainder = jnp.broadcast_to(jnp.arange(whole, size), (*leading, size - whole))
    places = jnp.concatenate([in_blocks, remainder], axis=-1)
    best, chosen = jax.lax.top_k(jnp.take_along_axis(scores, places, axis=-1), k)
    return best, jnp.take_along_axis(places, chosen, axis=-1)
