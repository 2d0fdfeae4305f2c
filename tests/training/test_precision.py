"""bfloat16: the products use it, and nothing that is stored or summed does."""

import dataclasses

import jax
import numpy as np
import optax
import pytest

from experiments.benchmark import products
from jaxcap.config import LossConfig
from jaxcap.models import VSEPP, DIRLCaptioner, SlotMatchCaptioner
from jaxcap.training.captioning import CaptionLoss
from jaxcap.training.retrieval import RetrievalLoss
from jaxcap.training.step import TrainState, make_train_step
from tests.models.methods import tiny_batch, tiny_loss
from tests.reference import assert_close
from tests.training.test_step import (
    STATISTICS,
    VOCABULARY,
    gdiscap,
    gradients_and_metrics,
    start,
    vacc,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("method", ["vacc", "duda", "mvam", "transformer", "m2"])
def test_every_product_of_a_model_is_in_bfloat16_and_its_state_in_float32(method):
    groups = ["model.group_attention=true", "data.group_size=2"]
    loss = tiny_loss(method, groups if method in ("transformer", "m2") else ["loss.cycle=0"])
    loss, optimizer = dataclasses.replace(loss, precision="bfloat16"), optax.adam(1e-3)
    batch = tiny_batch(loss.model)
    params = jax.eval_shape(loss.init, jax.random.key(0), batch)
    state = TrainState(np.int32(0), params, jax.eval_shape(optimizer.init, params))
    step = make_train_step(loss, optimizer, jax.random.key(1), 1)
    traced, results = jax.make_jaxpr(step, return_shape=True)(state, batch)
    assert set.union(*(types for types, _ in products(traced.jaxpr))) == {"bfloat16"}
    assert {x.dtype.name for x in jax.tree.leaves((state, results))} == {"float32", "int32"}


@pytest.mark.parametrize("make_loss", [vacc, gdiscap])
def test_gradients_in_bfloat16_are_close_to_those_in_float32(make_loss):
    loss = make_loss(dropout=0)
    params, batch = start(loss)
    exact, expected = gradients_and_metrics(loss, params, batch, 1)
    halved = dataclasses.replace(loss, precision="bfloat16")
    gradients, metrics = gradients_and_metrics(halved, params, batch, 1)
    assert_close(metrics["loss"], expected["loss"], 0.01)
    error = optax.tree.norm(optax.tree.sub(gradients, exact)) / optax.tree.norm(exact)
    assert 0 < error < 0.15


@pytest.mark.parametrize(
    "loss",
    [
        RetrievalLoss(VSEPP(VOCABULARY, 8, 4), STATISTICS, "bfloat16"),
        *(
            CaptionLoss(model, LossConfig(contrast=0.1), STATISTICS, precision="bfloat16")
            for model in (
                DIRLCaptioner(VOCABULARY, 4, 4, 1, 1, 1),
                SlotMatchCaptioner(VOCABULARY, 8),
            )
        ),
    ],
    ids=["vsepp", "dirl", "slotmatch"],
)
def test_the_other_models_take_a_step_in_bfloat16(loss):
    batch, optimizer = tiny_batch(loss.model), optax.sgd(1)
    values = np.zeros((*batch.features.mask.shape, len(STATISTICS.mean)), np.float16)
    batch = batch._replace(features=batch.features._replace(values=values))
    params = jax.eval_shape(loss.init, jax.random.key(0), batch)
    step = make_train_step(loss, optimizer, jax.random.key(1), 1)
    state = TrainState(np.int32(0), params, optimizer.init(params))
    traced, results = jax.make_jaxpr(step, return_shape=True)(state, batch)
    assert {"bfloat16"} in [types for types, _ in products(traced.jaxpr)]
    assert {x.dtype.name for x in jax.tree.leaves(results)} == {"float32", "int32"}
