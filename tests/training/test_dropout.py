"""Dropout from each example's key: its masks are fair, independent, and the example's own."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcap.training.dropout import apply_with_keys
from tests.reference import assert_close


class Twice(nn.Module):
    rate: float = 0.3
    broadcast_dims: tuple[int, ...] = ()

    @nn.compact
    def __call__(self, x, train=True):
        drop = nn.Dropout(self.rate, self.broadcast_dims)
        return drop(x, not train), drop(inputs=x, deterministic=not train)


def dropped(model, keys, *args):
    return np.array(apply_with_keys(model, {}, keys, *args, method=type(model).__call__))


def keys(count):
    return jax.random.split(jax.random.key(0), count)


def test_masks_keep_the_right_share_and_are_uncorrelated():
    outputs = dropped(Twice(), keys(4), jnp.ones((4, 100, 512)))
    assert_close(np.unique(outputs), [0, 1 / 0.7])
    masks = (outputs > 0).reshape(8, -1)
    assert masks.mean(1) == pytest.approx(0.7, abs=0.01)
    # Layers, examples, and elements that are next to each other along either axis.
    series = np.concatenate([np.roll(masks, shift, axis=1) for shift in (0, 1, 2, 512)])
    assert np.abs(np.corrcoef(series) - np.eye(32)).max() < 5 / np.sqrt(masks.shape[1])


def test_an_examples_mask_ignores_the_rest_of_the_batch():
    together = dropped(Twice(), keys(4), jnp.ones((4, 50)))
    np.testing.assert_equal(dropped(Twice(), keys(4)[2:], jnp.ones((2, 50))), together[:, 2:])


def test_broadcast_axes_share_a_mask_and_evaluation_drops_nothing():
    model, ones = Twice(broadcast_dims=(1,)), jnp.ones((4, 3, 50))
    outputs = dropped(model, keys(4), ones)
    assert (outputs == outputs[:, :, :1]).all()
    assert (outputs == 0).any()
    assert (dropped(model, keys(4), ones, False) == 1).all()


def test_dropout_in_a_models_own_loop_differs_at_every_turn():
    class Looping(nn.Module):
        @nn.compact
        def __call__(self, x):
            def turn(layer, carry, x):
                return carry, layer(x, False)

            return nn.scan(turn, split_rngs={"dropout": True})(nn.Dropout(0.5), (), x)[1]

    first, second = dropped(Looping(), keys(4), jnp.ones((2, 4, 50)))
    assert (first != second).any()
