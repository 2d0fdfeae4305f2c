"""Each loss against its formula in NumPy."""

import jax
import numpy as np
import pytest

from jaxcap import losses
from jaxcap.text.vocabulary import FIRST_WORD
from tests.reference import assert_close, normal, softmax


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_cross_entropy(smoothing):
    logits, targets = normal(3, 7), np.array([0, 6, 2])
    wanted = (1 - smoothing) * np.eye(7)[targets] + smoothing / 7
    expected = -(wanted * np.log(softmax(logits))).sum(-1)
    assert_close(losses.cross_entropy(logits, targets, smoothing), expected)


def test_cycle_loss_follows_vacc_equation_23():
    predicted, after = normal(4, 5), normal(4, 5, seed=1)
    expected = [
        -np.log(np.exp(predicted[i] @ after[i]) / sum(np.exp(predicted[i] @ x) for x in after))
        for i in range(4)
    ]
    assert_close(losses.cycle_loss(predicted, after), expected)
    assert_close(losses.cycle_loss(predicted[2:], after, np.array([2, 3])), expected[2:])


def test_sparsity_loss_follows_vacc_equation_24():
    gates = normal(3, 2, 4, 5)
    expected = np.abs(gates[:, 0]).sum() / 3 + np.abs(gates[:, 1]).sum() / 3
    assert_close(losses.sparsity_loss(gates).mean(), expected)


def test_distinctive_words_follow_gdiscap_equation_10():
    word_sets = np.random.default_rng(0).random((5, 3, 20)) < 0.4
    actual = losses.distinctive_words(word_sets)
    for group, photo in np.ndindex(5, 3):
        sets = [set(np.flatnonzero(words)) for words in word_sets[group]]
        expected = sets.pop(photo).difference(*sets, range(FIRST_WORD))
        assert set(np.flatnonzero(actual[group, photo])) == expected


@pytest.mark.parametrize("chosen", [[4, 6], [5], []])
def test_distinctive_losses_follow_gdiscap_equations_11_and_13(chosen):
    logits, words = normal(3, 7), np.isin(np.arange(7), chosen)
    expected = [-sum(np.log(softmax(step)[word]) for word in chosen) for step in logits]
    assert_close(losses.distinctive_word_loss(logits, words), expected)
    assert_close(losses.memory_classification_loss(logits[0], words), expected[0])


def test_adaptive_weight_makes_a_term_one_quarter_of_the_main_loss_and_is_a_constant():
    def weighted(main, auxiliary):
        return losses.adaptive_weight(main, auxiliary) * auxiliary

    assert_close(weighted(-3.0, 40.0), 0.75)
    assert_close(jax.grad(weighted, (0, 1))(3.0, 40.0), (0, 0.75 / 40))
    assert losses.adaptive_weight(3.0, 0.0) == 0
