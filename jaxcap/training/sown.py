"""The losses that a model leaves with `self.sow`. Each is used or refused, and none is dropped."""

import contextlib
from collections.abc import Callable, Collection, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict

from jaxcap.base.errors import InputError

COLLECTIONS = ("losses", "intermediates")
UNLISTED = "losses/"  # Starts the name of a sown loss that has no key, and so the weight 1.


def sown_losses(variables: Mapping[str, Any], listed: Collection[str] = ()) -> dict[str, jax.Array]:
    """The sum of all that was sown under each name. `listed` are those that `loss.terms` names."""
    losses: dict[str, Any] = {}
    for collection in COLLECTIONS:
        for (*_, name), values in flatten_dict(variables.get(collection, {})).items():
            if name not in listed and collection == "intermediates":
                if _is_loss(collection, name):
                    raise InputError(
                        f'The model sows {name} in "intermediates", which is not trained on. To '
                        f'train on it, sow it in "losses" or set loss.terms={name}. Otherwise give '
                        'it a name without "loss".'
                    )
                continue
            key = name if name in listed else UNLISTED + name
            losses[key] = losses.get(key, 0) + sum(map(jnp.float32, jax.tree.leaves(values)))
    if missing := [name for name in listed if name not in losses]:
        raise InputError(
            f"loss.terms lists {missing[0]}, which the model does not sow. Name a term of your "
            "own as module:function."
        )
    return losses


def refusing_hidden_losses() -> contextlib.AbstractContextManager:
    """Flax ignores a `sow` to other collections, and to any that `nn.scan` does not lift."""

    def intercept(call: Callable, args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module

        def sow(col: str, name: str, *args: Any, **kwargs: Any) -> bool:
            if col not in COLLECTIONS and "loss" in f"{col} {name}".lower():
                raise InputError(
                    f'{type(module).__name__} sows {name} in "{col}", which is not trained on. To '
                    'train on it, sow it in "losses". Otherwise use names without "loss".'
                )
            is_stored = type(module).sow(module, col, name, *args, **kwargs)
            if not is_stored and _is_loss(col, name):
                raise InputError(
                    f"{type(module).__name__} sows {name} inside a transformation such as nn.scan, "
                    "where Flax drops it. Return the value, and sow it outside."
                )
            return is_stored

        if module.scope is not None:  # A bound module is a copy for this call alone.
            object.__setattr__(module, "sow", sow)
        return call(*args, **kwargs)

    return nn.intercept_methods(intercept)


def _is_loss(collection: str, name: str) -> bool:
    return collection == "losses" or (collection == "intermediates" and "loss" in name.lower())
