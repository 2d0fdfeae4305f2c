"""What an objective hands to the loop and to the model."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.devices.precision import for_computing
from jaxcap.models import Captioner, Pretrained
from jaxcap.models.captioner import frozen_params
from jaxcap.training.objective import Objective


def test_frozen_parameters_may_be_loaded_with_jax():
    class Transposing(Captioner):
        pretrained = Pretrained("toy/transposing", "1")

        def load_frozen(self):
            return {"kernel": jnp.ones((2, 3)).T}

    model = Transposing(9)
    loss = SimpleNamespace(model=model, init=lambda key, batch: frozen_params(model))
    objective = Objective(loss, SimpleNamespace(specimen=lambda: None))
    objective.init(jax.random.key(0))
    assert isinstance(objective.frozen()["kernel"], np.ndarray)


def test_only_floats_take_the_precision():
    params = {"ids": np.arange(3, dtype="i4"), "mask": np.ones(3, bool), "kernel": np.ones(3, "f2")}
    types = [x.dtype.name for x in for_computing(params, "bfloat16").values()]
    assert sorted(types) == ["bfloat16", "bool", "int32"]
