"""Layers that are arranged for speed, against Flax's plain ones: values and gradients."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest

from jaxcap.models.change.convolutions import Conv, MaxPoolOfConv, MeanOfConv
from jaxcap.models.change.lstm import LSTMWeights, lstm
from jaxcap.models.layers import Dense, softmax
from tests.reference import assert_close, normal, random_params

CONV = nn.Conv(3, (3, 3))


def assert_same(fast, plain, *inputs):
    def value_and_gradients(function):
        value, backward = jax.vjp(function, *inputs)
        return value, backward(normal(*value.shape, seed=1))

    jax.tree.map(assert_close, *jax.jit(lambda: [value_and_gradients(f) for f in (fast, plain)])())


def pooled(variables, maps):
    odd = [(0, size % 2) for size in maps.shape[1:]]
    return nn.max_pool(CONV.apply(variables, maps[..., None]), (2, 2), (2, 2), odd)


@pytest.mark.parametrize("grid", [(4, 6), (3, 5), (1, 1)])
def test_pooled_convolution(grid):
    maps = normal(2, *grid)
    variables = {"params": random_params(CONV, maps[..., None])}
    assert_same(MaxPoolOfConv(3).apply, pooled, variables, maps)


@pytest.mark.parametrize("grid", [(3, 4), (1, 2)])
def test_convolution_and_its_mean(grid):
    maps = normal(2, *grid, 5)
    variables = {"params": random_params(CONV, maps)}
    assert_same(Conv(3).apply, CONV.apply, variables, maps)
    assert_same(MeanOfConv(3).apply, lambda *a: CONV.apply(*a).mean((1, 2)), variables, maps)


def test_dense_and_softmax():
    x = normal(2, 3, 5)
    assert_same(Dense(4).apply, nn.Dense(4).apply, {"params": random_params(nn.Dense(4), x)}, x)
    assert_same(softmax, nn.softmax, x)


def test_lstm_in_halves_has_the_parameters_and_the_results_of_flaxs():
    cell, state, x = nn.LSTMCell(4), tuple(normal(2, 3, 4, seed=2)), normal(3, 7)

    def in_halves(variables, state, x):
        (first, second), recurrent, bias = LSTMWeights(4).apply(variables, (2, 5))
        gates = x[:, :2] @ first + x[:, 2:] @ second + state[1] @ recurrent + bias
        return jnp.stack(lstm(state[0], gates))

    variables = {"params": random_params(cell, state, x)}
    assert_same(in_halves, lambda *a: jnp.stack(cell.apply(*a)[0]), variables, state, x)
