"""Gradient accumulation."""

import dataclasses

import jax
import numpy as np
import optax
import pytest

from jaxcap.config import LossConfig
from jaxcap.training.step import TrainState, make_train_step
from tests.reference import assert_close
from tests.training.test_step import gdiscap, start, vacc

pytestmark = pytest.mark.slow


def gradients_and_metrics(loss, params, batch, devices, parts):
    recorder = optax.chain(optax.trace(decay=0), optax.scale(0))
    step = make_train_step(loss, recorder, jax.random.key(1), devices, parts, loss.group_size)
    state, metrics = step(TrainState(np.int32(0), params, recorder.init(params)), batch)
    return jax.device_get((state.optimizer[0].trace, metrics))


def test_micro_batches_give_the_whole_batchs_gradients_with_dropout_and_adaptive_weights():
    loss = gdiscap(dropout=0.2)
    params, batch = start(loss)
    whole, parted = (gradients_and_metrics(loss, params, batch, 1, parts) for parts in (1, 4))
    jax.tree.map(lambda a, b: assert_close(a, b, 1e-5), whole, parted)


@pytest.mark.skipif(jax.local_device_count() < 4, reason="needs four devices")
def test_the_cycle_loss_sees_one_micro_batch_which_is_the_same_on_any_devices():
    loss = dataclasses.replace(vacc(dropout=0), config=LossConfig(cycle=0.3))
    params, batch = start(loss)
    _, parted = gradients_and_metrics(loss, params, batch, devices=4, parts=2)
    step = make_train_step(loss, optax.scale(0), jax.random.key(1), 1)
    halves = [
        step(TrainState(np.int32(0), params, ()), jax.tree.map(lambda x, i=i: x[i::2], batch))[1]
        for i in range(2)
    ]
    assert_close(parted["cycle"], np.mean([half["cycle"] for half in halves]))
