"""Every method, ablation and wrong hook-up learns a tiny set by heart.

Compiling is nearly all of the time, so rows with the same model share one step, in which a row's
unused terms are multiplied by zero. tests/models/test_switches.py shows that this is the same as
leaving them out, and that groups alone change no term.
"""

import functools
from types import SimpleNamespace

import jax
import numpy as np
import optax
import pytest

from jaxcap.config import LossConfig
from jaxcap.decoding import greedy_search
from jaxcap.devices import parallel
from jaxcap.models import Inputs
from jaxcap.training.caption_loss import CaptionLoss
from jaxcap.training.step import TrainState, make_train_step
from tests.models.methods import (
    CAPTIONS,
    GDISCAP_RUNGS,
    STATISTICS,
    VACC_ROWS,
    tiny_batch,
    tiny_loss,
)
from tests.reference import random_params

STEPS = 150
WEIGHTS = {
    "cycle": 0.001,
    "sparsity": 0.00125,
    "distinctive_words": 0.25,
    "memory_classification": 0.25,
}

ROWS = VACC_ROWS | {
    " + ".join([method, *list(GDISCAP_RUNGS)[:count]]): (
        method,
        list(GDISCAP_RUNGS.values())[:count],
    )
    for method in ("transformer", "m2")
    for count in range(len(GDISCAP_RUNGS) + 1)
}
OPTIMIZER = optax.flatten(optax.adam(1e-2))  # One array compiles sooner than many.


class SwitchedLoss(CaptionLoss):
    """Takes a batch together with a factor for each auxiliary term."""

    def terms(self, params, batch_and_factors, keys):
        batch, factors = batch_and_factors
        terms = super().terms(params, batch, keys)
        return terms | {
            n: terms[n]._replace(total=f[0] * terms[n].total) for n, f in factors.items()
        }


@functools.cache
def step_and_start(model):
    config = LossConfig(**{name: WEIGHTS[name] for name in model.auxiliary_losses})
    loss, batch = SwitchedLoss(model, config, STATISTICS, group_size=2), tiny_batch(model)
    params = random_params(SimpleNamespace(init=lambda key: {"params": loss.init(key, batch)}))
    state = TrainState(np.int32(0), params, jax.device_get(jax.jit(OPTIMIZER.init)(params)))
    return make_train_step(loss, OPTIMIZER, jax.random.key(0), devices=1), state


@functools.partial(jax.jit, static_argnums=0)
def decode(model, params, features):
    bound = model.bind({"params": params})
    encoding = bound.encode(Inputs(features.values.astype(np.float32), features.mask, 2))

    def step(cache, tokens, position):
        arguments = (encoding, tokens[..., None], cache, position)
        decoded = model.apply({"params": params}, *arguments, method="decode")
        return decoded.logits[:, :, 0], decoded.cache

    return greedy_search(step, bound.init_cache(encoding, 1, 3), max_length=2).tokens[:, 0]


def test_the_manual_lists_every_row():
    assert (len(VACC_ROWS), len(GDISCAP_RUNGS)) == (12, 4)


@pytest.mark.parametrize(("method", "overrides"), ROWS.values(), ids=ROWS)
def test_training_reproduces_the_captions(method, overrides):
    loss = tiny_loss(method, overrides)
    batch, (step, state) = tiny_batch(loss.model), step_and_start(loss.model)
    factors = {
        name: np.float32([getattr(loss.config, name) / WEIGHTS[name]])
        for name in loss.model.auxiliary_losses
    }
    state, first = step(parallel.replicate(state, 1), (batch, factors))
    for _ in range(STEPS):
        state, last = step(state, (batch, factors))

    assert np.isfinite(list(last.values())).all()
    assert {name for name in factors if first[name] > 0} == set(loss.config.auxiliary)
    # These two oppose the captions: one shuts the gates, and one wants its words at every position.
    for name in {"cross_entropy", *loss.config.auxiliary} - {"sparsity", "distinctive_words"}:
        assert last[name] < first[name], name
    trained = jax.device_get(state.params)
    np.testing.assert_array_equal(decode(loss.model, trained, batch.features), CAPTIONS)
