"""One update of the parameters, which is the same on any number of devices."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import optax

from jaxcap.base.errors import InputError
from jaxcap.devices import parallel
from jaxcap.models.captioner import join_params

Metrics = dict[str, jax.Array]


class Tally(NamedTuple):
    """A mean that is not yet divided, because a mean of means depends on how a batch is split."""

    total: jax.Array
    weight: jax.Array

    @classmethod
    def of(cls, values: jax.Array, mask: jax.Array) -> Self:
        return cls(jnp.where(mask, values, 0).sum(), mask.sum(dtype=jnp.float32))

    @classmethod
    def of_term(cls, name: str, values: jax.Array, *masks: jax.Array) -> Self:
        """Under the mask of the values' shape. A single value counts for all of the first."""
        for mask in masks:
            if jnp.shape(values) in ((), mask.shape):
                return cls.of(values, mask)
        raise InputError(
            f"The loss term {name} has the shape {jnp.shape(values)}. Reduce it to a single value, "
            f"or to a shape that follows the batch: {', '.join(str(m.shape) for m in masks)}."
        )


class Loss(Protocol):
    """The part of an objective that runs on the devices."""

    def terms(self, params: Any, batch: Any, keys: jax.Array) -> dict[str, Tally]:
        """Named sums over this device's examples, each of which has its own random key."""

    def weights(self, means: Mapping[str, jax.Array]) -> dict[str, jax.Array | float]:
        """Each term's weight, given the terms' global means. A term without one is only logged."""

    def constrain(self, params: Any) -> Any:
        """Moves parameters back into their allowed range after an update."""


class TrainState(NamedTuple):
    step: Any  # The number of updates made.
    params: Any  # Those that are trained.
    optimizer: Any
    frozen: Any = None  # The others, which pass through each step as they are.


def make_train_step(
    loss: Loss,
    optimizer: optax.GradientTransformation,
    key: jax.Array,
    devices: int,
    micro_batches: int = 1,
    group_size: int = 1,
) -> Callable[[TrainState, Any], tuple[TrainState, Metrics]]:
    """With `micro_batches`, a step works through that many parts of its batch, in whole groups."""

    def train_step(state: TrainState, batch: Any) -> tuple[TrainState, Metrics]:
        step_key = jax.random.fold_in(key, state.step)
        keys = parallel.keys_of_examples(step_key, len(jax.tree.leaves(batch)[0]))
        if micro_batches == 1:
            gradients, terms = _gradients(loss, state, (batch, keys))
        else:
            parts = _dealt_out((batch, keys), micro_batches, group_size)
            gradients, terms = _accumulated_gradients(loss, state, parts)
        gradients, terms = parallel.sum_over_devices((gradients, terms))
        updates, optimizer_state = optimizer.update(gradients, state.optimizer, state.params)
        params = loss.constrain(optax.apply_updates(state.params, updates))
        metrics = _means(terms) | {
            "loss": _share_of_loss(loss, terms, terms),
            "gradient_norm": optax.tree.norm(gradients),
        }
        return TrainState(state.step + 1, params, optimizer_state, state.frozen), metrics

    return parallel.update_in_parallel(train_step, devices)


def _gradients(
    loss: Loss, state: TrainState, part: Any, overall: dict[str, Tally] | None = None
) -> tuple[Any, dict[str, Tally]]:
    """Of this device's examples and their keys. `overall` tallies the batch, if that has more."""

    def share(params: Any) -> tuple[jax.Array, dict[str, Tally]]:
        terms = loss.terms(join_params(state.frozen, params), *part)
        whole = overall or parallel.sum_over_devices(jax.lax.stop_gradient(terms))
        return _share_of_loss(loss, terms, whole), terms

    return jax.grad(share, has_aux=True)(state.params)


def _accumulated_gradients(
    loss: Loss, state: TrainState, parts: Any
) -> tuple[Any, dict[str, Tally]]:
    params = join_params(state.frozen, state.params)
    # Each part is weighed by the whole batch's tallies. Unless a weight depends on a term's
    # value, as in GdisCap's Eq. 14, the compiler drops all of this pass but the counting.
    overall = parallel.sum_over_devices(_sum_over(parts, lambda part: loss.terms(params, *part)))
    return _sum_over(parts, functools.partial(_gradients, loss, state, overall=overall))


def _share_of_loss(loss: Loss, terms: dict[str, Tally], overall: dict[str, Tally]) -> jax.Array:
    """The part of the global loss that is due to `terms`. The parts add up to it."""
    weights = loss.weights(_means(overall)).items()
    return jnp.asarray(
        sum(w * terms[name].total / jnp.maximum(overall[name].weight, 1) for name, w in weights)
    )


def _means(terms: dict[str, Tally]) -> Metrics:
    return {name: tally.total / jnp.maximum(tally.weight, 1) for name, tally in terms.items()}


def _dealt_out(tree: Any, parts: int, group_size: int) -> Any:
    """Deals groups to the parts in turn, so that a part is the same on any number of devices."""

    def deal(x: jax.Array) -> jax.Array:
        groups = x.reshape(-1, parts, group_size, *x.shape[1:])
        return groups.swapaxes(0, 1).reshape(parts, -1, *x.shape[1:])

    return jax.tree.map(deal, tree)


def _sum_over(parts: Any, function: Callable[[Any], Any]) -> Any:
    function = jax.jit(function)  # So that it is traced once.
    zeros = optax.tree.zeros_like(jax.eval_shape(function, jax.tree.map(lambda x: x[0], parts)))

    def add(total: Any, part: Any) -> tuple[Any, None]:
        return optax.tree.add(total, function(part)), None

    return jax.lax.scan(add, zeros, parts)[0]
