"""Each switch of the papers' tables changes the terms and parameters it should, and no others."""

import functools
import zlib

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxcap.devices import parallel
from tests.models.methods import GDISCAP_RUNGS, tiny_batch, tiny_loss
from tests.reference import normal

CC, NO_CC = "loss.cycle=0.001", "loss.cycle=0"
GROUP, DIS_LOSS, GMA, MEM_CLS = GDISCAP_RUNGS.values()
CHANGE_TERMS = {"cross_entropy", "cycle", "sparsity"}
GMA_TERMS = {"cross_entropy", "distinctive_words", "attention_spread"}

# The method, what is set before, the switch, and the terms and modules that it touches.
SWITCHES = {
    "VP": (
        "vacc",
        (),
        "model.viewpoint_encoding=false",
        CHANGE_TERMS,
        {"encoder/viewpoint", "encoder/gate/conv5/kernel"},
    ),
    "Diff": ("vacc", (), "model.fused_difference=false", CHANGE_TERMS, {"encoder/difference"}),
    "CC on VACC": ("vacc", (), NO_CC, {"cycle"}, {"cycle"}),
    "CC on DUDA": ("duda", (), CC, {"cycle"}, {"cycle"}),
    "CC on M-VAM": ("mvam", (), CC, {"cycle"}, {"cycle"}),
    "VACC (I)": ("vacc", (), "model.cycle_inputs=images", {"cycle"}, set()),
    "M-VAM (U)": ("mvam", (CC,), "model.cycle_inputs=unchanged", {"cycle"}, set()),
    # Groups alone decide only which photos share a batch.
    "ImageGroup": ("m2", (), GROUP, set(), set()),
    "DisLoss": ("m2", (GROUP,), DIS_LOSS, {"distinctive_words"}, set()),
    "GMA": ("m2", (GROUP, DIS_LOSS), GMA, GMA_TERMS, {"group_memory_attention_0"}),
    "MemCls": ("m2", (GROUP, DIS_LOSS, GMA), MEM_CLS, {"memory_classification"}, {"classifier"}),
    "MemCls without GMA": ("m2", (GROUP,), MEM_CLS, {"memory_classification"}, {"classifier"}),
}


@functools.cache
def terms_and_shapes(method, overrides):
    """A parameter's values follow from its name, so two models agree wherever they can."""
    loss = tiny_loss(method, overrides)
    batch, key = tiny_batch(loss.model), jax.random.key(0)
    leaves = flatten_dict(jax.eval_shape(loss.init, key, batch), sep="/")
    shapes = {name: leaf.shape for name, leaf in leaves.items()}
    params = {
        n: normal(*shape, 1, seed=zlib.crc32(n.encode()))[..., 0] / 3 for n, shape in shapes.items()
    }

    def totals(params, batch):
        terms = loss.terms(params, batch, jax.random.split(key, len(batch.captions)))
        return {name: tally.total[None] for name, tally in terms.items()}

    return parallel.map_in_parallel(totals, 1)(unflatten_dict(params, sep="/"), batch), shapes


@pytest.mark.slow
@pytest.mark.parametrize("case", SWITCHES.values(), ids=SWITCHES)
def test_a_switch_changes_exactly_what_it_should(case):
    method, base, switch, terms, modules = case
    old_terms, old_shapes = terms_and_shapes(method, base)
    new_terms, new_shapes = terms_and_shapes(method, (*base, switch))

    shared = old_terms.keys() & new_terms.keys()
    same = {name for name in shared if np.allclose(old_terms[name], new_terms[name], 1e-6, 0)}
    assert (old_terms.keys() | new_terms.keys()) - same == terms
    names = old_shapes.keys() | new_shapes.keys()
    reshaped = {name for name in names if old_shapes.get(name) != new_shapes.get(name)}
    assert reshaped == {name for name in names if name.startswith(tuple(modules))}
    assert all(any(name.startswith(module) for name in reshaped) for module in modules)
