import numpy as np

from jaxcap.decoding import Hypotheses
from jaxcap.decoding.no_change import unless_unchanged, wording_probabilities
from jaxcap.text.vocabulary import END, PAD
from tests.reference import assert_close, normal

WORDINGS = np.array([[4, END, PAD], [5, 6, END]])


def test_a_wordings_probability_is_the_product_over_its_words_and_its_end():
    logits = normal(3, 2, 3, 8)
    p = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    short, long = p[:, 0, 0, 4] * p[:, 0, 1, END], p[:, 1, 0, 5] * p[:, 1, 1, 6] * p[:, 1, 2, END]
    assert_close(wording_probabilities(logits, WORDINGS), np.stack([short, long], 1))


def test_the_wordings_decide_together_and_identical_images_never_differ():
    searched = Hypotheses(np.tile([7, 7, 7, END], (3, 1, 1)), np.log([[0.5]] * 3))
    probabilities = np.array([[0.2, 0.25], [0.3, 0.01], [0.02, 0.01]])
    chosen = unless_unchanged(searched, WORDINGS, probabilities, 0.4, np.array([0, 0, 1], bool))
    assert_close(np.exp(chosen.log_probability[:, 0]), [0.25, 0.5, 0.02])
    assert chosen.tokens[:, 0].tolist() == [[5, 6, END, PAD], [7, 7, 7, END], [4, END, PAD, PAD]]


def test_an_unchanged_pairs_candidates_share_the_wordings_by_their_probabilities():
    searched = Hypotheses(np.tile([7, 7, END], (2, 5, 1)), np.log(np.full((2, 5), 0.5)))
    probabilities = np.array([[0.2, 0.6], [0.1, 0.1]])
    chosen = unless_unchanged(searched, WORDINGS, probabilities, 0.4, np.zeros(2, bool))
    assert chosen.tokens[..., 0].tolist() == [[5, 4, 5, 5, 5], [7] * 5]
    assert_close(np.exp(chosen.log_probability), [[0.6, 0.2, 0.6, 0.6, 0.6], [0.5] * 5])
