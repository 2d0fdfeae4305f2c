"""The plain caption among a photo's candidates."""

import numpy as np

from jaxcap.decoding.consensus import Sentence, agreement, merits, plain_caption


def test_agreement_is_the_mean_cosine_in_words_plus_that_in_pairs_of_words():
    captions = [["a", "dog", "runs"], ["a", "dog", "sits"], ["cats", "sleep"]]
    in_words, in_pairs = (0.2**2 + 1) / (0.2**2 + 2), 1 / 2
    dog = (2 + in_words + in_pairs) / 3
    np.testing.assert_allclose(agreement(captions), [dog, dog, 2 / 3])


def test_repeating_a_word_earns_no_more_agreement():
    once, twice = ["dog"], ["dog", "dog"]
    np.testing.assert_allclose(agreement([once, twice]), [(1 + 1) / 2, (1 / 2 + 1 + 1) / 2])


def test_agreement_decides_where_every_probability_has_underflowed():
    candidates = [Sentence("A cat sleeps.", 0.0), *[Sentence("A dog runs.", 0.0)] * 3]
    assert plain_caption(candidates).text == "A dog runs."


def test_merit_is_agreement_times_the_probability_per_word_and_a_little_for_length():
    candidates = [Sentence("Cats sleep.", 0.3**2), Sentence("Two dogs run fast.", 0.6**4)]
    np.testing.assert_allclose(merits(candidates), [np.log(0.3 / 0.6 * (2 / 4) ** 0.15), 0])


def test_a_likely_sentence_beats_a_jumble_of_the_commonest_words():
    texts = ["A dog runs.", "A dog sits on grass.", "A dog on sand.", "A dog runs sits on sand."]
    alike = [Sentence(text, 0.5 ** len(text.split())) for text in texts]
    assert plain_caption(alike).text == texts[-1]
    assert plain_caption([*alike[:-1], Sentence(texts[-1], 1e-6)]).text in texts[:-1]


def test_agreement_beats_a_likelier_stray():
    candidates = [Sentence("A cat sleeps.", 0.3), *[Sentence("A dog runs.", 0.1)] * 3]
    assert plain_caption(candidates).text == "A dog runs."


def test_no_words_and_no_probability_still_have_a_merit_above_a_cut_sentence():
    candidates = [Sentence("", 0.5), Sentence("A dog.", 0.0), Sentence("A dog", 0.9, is_cut=True)]
    assert np.isfinite(found := merits(candidates)).all()
    assert found[2] < found[:2].min()
