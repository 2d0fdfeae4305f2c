"""The searches, on a toy model whose next token depends on all earlier ones through its cache."""

import collections
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcap.decoding import beam_search, greedy_search, sample
from jaxcap.decoding.searches import draw_candidates
from jaxcap.text.tokenizing import SpecialIds
from jaxcap.text.vocabulary import END, FIRST_WORD, PAD, START, UNKNOWN
from tests.reference import assert_close, normal, softmax

WORDS = range(FIRST_WORD, FIRST_WORD + 3)
STATES, EXAMPLES, MAX_LENGTH = 101, 6, 3
LOGITS = 1.5 * normal(STATES, WORDS.stop)
LOGITS[:, [PAD, START, UNKNOWN]] += 2  # The model would like to say what it may not.
CAPTIONS = [
    (*words, END)
    for length in range(1, MAX_LENGTH + 1)
    for words in itertools.product(WORDS, repeat=length)
]


def step(cache, latest, position):
    cache = (7 * cache + latest + position) % STATES
    return jnp.asarray(LOGITS)[cache], cache


def start_cache(count):
    return np.repeat(np.arange(EXAMPLES)[:, None], count, axis=1)


def next_probabilities(example, prefix):
    state = example
    for position, token in enumerate((START, *prefix)):
        state = (7 * state + token + position) % STATES
    return softmax(LOGITS[state])


def log_probability(example, caption):
    return sum(np.log(next_probabilities(example, caption[:t])[w]) for t, w in enumerate(caption))


def allowed(prefix):
    return [*WORDS] * (len(prefix) < MAX_LENGTH) + [END] * bool(prefix)


def unpadded(tokens):
    return tuple(np.trim_zeros(np.asarray(tokens), "b").tolist())


def test_greedy_search_takes_the_likeliest_allowed_token():
    found = jax.jit(lambda cache: greedy_search(step, cache, MAX_LENGTH))(start_cache(1))
    for example in range(EXAMPLES):
        caption = ()
        while END not in caption:
            caption += (max(allowed(caption), key=next_probabilities(example, caption).item),)
        assert unpadded(found.tokens[example, 0]) == caption
        assert_close(found.log_probability[example, 0], log_probability(example, caption))


def test_one_beam_is_greedy_search():
    beam, greedy = (search(step, start_cache(1), 8) for search in (beam_search, greedy_search))
    np.testing.assert_array_equal(beam.tokens, greedy.tokens)


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_beam_as_wide_as_the_language_ranks_every_caption(penalty):
    found = beam_search(step, start_cache(len(CAPTIONS)), MAX_LENGTH, penalty)
    for example in range(EXAMPLES):
        scores = {caption: log_probability(example, caption) for caption in CAPTIONS}
        ranked = sorted(CAPTIONS, key=lambda caption: -scores[caption] / len(caption) ** penalty)
        assert [unpadded(tokens) for tokens in found.tokens[example]] == ranked
        assert_close(found.log_probability[example], [scores[caption] for caption in ranked])


@pytest.mark.parametrize("temperature", [1.0, 0.5])
def test_samples_follow_the_models_distribution_over_allowed_tokens(temperature):
    draws, keys = 4000, jax.random.split(jax.random.key(0), EXAMPLES)
    found = sample(step, start_cache(draws), MAX_LENGTH, keys, temperature)
    counts = collections.Counter(map(unpadded, np.asarray(found.tokens[0])))
    assert set(counts) <= set(CAPTIONS)
    for caption in CAPTIONS:
        expected = 1.0
        for position, token in enumerate(caption):
            tempered = next_probabilities(0, caption[:position]) ** (1 / temperature)
            expected *= tempered[token] / tempered[allowed(caption[:position])].sum()
        assert counts[caption] / draws == pytest.approx(expected, abs=0.025)


def test_samples_do_not_depend_on_the_rest_of_the_batch():
    keys = jax.random.split(jax.random.key(0), EXAMPLES)
    together = sample(step, start_cache(4), 8, keys)
    alone = sample(step, start_cache(4)[2:3], 8, keys[2:3])
    np.testing.assert_array_equal(together.tokens[2:3], alone.tokens)


def test_beams_over_a_large_vocabulary_are_those_of_a_plain_search():
    beams, size = 3, 1001
    table = 2 * normal(size, size)
    table[::2, -2:] += 5  # Two of the best lie beyond the last whole block.
    table[:, END] += 4
    log_p = np.log(softmax(table))

    def by_latest(cache, latest, position):
        return jnp.asarray(table)[(latest + cache) % size], cache

    found = beam_search(by_latest, start_cache(beams), MAX_LENGTH)
    for example in range(EXAMPLES):
        kept = [(0.0, ())]
        for position in range(MAX_LENGTH + 1):
            options = [*range(FIRST_WORD, size)] * (position < MAX_LENGTH) + [END] * (position > 0)
            grown = [
                (total + log_p[((START, *caption)[-1] + example) % size, word], (*caption, word))
                for total, caption in kept
                if END not in caption
                for word in options
            ]
            kept = sorted(grown + [beam for beam in kept if END in beam[1]], reverse=True)[:beams]
        assert [unpadded(tokens) for tokens in found.tokens[example]] == [c for _, c in kept]
        assert_close(found.log_probability[example], [total for total, _ in kept])


@pytest.mark.parametrize("search", [greedy_search, beam_search])
def test_a_tokenizer_may_have_other_special_ids(search):
    special = SpecialIds(pad=5, start=4, end=3, others=(2,))

    def step(cache, latest, position):
        # It prefers the ids that no caption may hold, and then counts 0, 1 and ends.
        wanted = jnp.select([latest == 4, latest == 0], [0, 1], 3)
        return 9.0 * jax.nn.one_hot(wanted, 6) + 20.0 * (jnp.arange(6) == 2), cache

    found = search(step, jnp.zeros((1, 1)), 4, special=special)
    assert found.tokens[0, 0].tolist() == [0, 1, 3, 5, 5]


@pytest.mark.slow
def test_the_first_candidate_is_greedy_and_none_depends_on_the_batch():
    def draw(cache):
        return draw_candidates(step, cache, MAX_LENGTH, jax.random.key(0))

    found, greedy = draw(start_cache(8)), greedy_search(step, start_cache(1), MAX_LENGTH)
    np.testing.assert_array_equal(found.tokens[:, :1], greedy.tokens)
    np.testing.assert_array_equal(draw(start_cache(8)[[4, 1]]).tokens, found.tokens[[4, 1], ...])
    assert len(np.unique(found.tokens, axis=1)[0]) > 4
    for example, own in enumerate(found.tokens.tolist()):
        captions = [tuple(token for token in tokens if token != PAD) for tokens in own]
        assert set(captions) <= set(CAPTIONS)
        expected = [log_probability(example, caption) for caption in captions]
        assert_close(found.log_probability[example], expected)
