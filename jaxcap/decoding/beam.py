"""Beam search. Shapes: B examples, K beams, V words."""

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
from jaxcap.text.vocabulary import PAD


def beam_search(step: Step, cache: Any, max_length: int, length_penalty: float = 0.0) -> Hypotheses:
    """Keeps as many beams as the cache has room for, and returns them best first.

    Beams are ranked by log-probability / length ** `length_penalty`. A finished beam keeps
    its place until better ones push it out.
    """

    def advance(state: State) -> State:
        scores, cache = next_log_probabilities(step, state)
        examples, _, words = scores.shape
        totals = state.log_probability[..., None] + scores  # [B, K, V]
        lengths = (state.tokens != PAD).sum(-1) + ~state.finished
        ranking = totals / lengths[..., None] ** length_penalty
        _, best = jax.lax.top_k(ranking.reshape(examples, -1), beams)  # [B, K], into K·V

        rows, parents, chosen = jnp.arange(examples)[:, None], best // words, best % words
        tokens, cache = jax.tree.map(lambda x: x[rows, parents], (state.tokens, cache))
        tokens = tokens.at[..., state.position].set(chosen)
        return State(state.position + 1, tokens, totals[rows, parents, chosen], cache)

    state = start_state(cache, max_length)
    beams = state.tokens.shape[1]
    # All beams start alike, so only one may grow, or they would stay alike.
    only_first = state.log_probability.at[:, 1:].set(-jnp.inf)
    return run_to_the_end(advance, state._replace(log_probability=only_first))
