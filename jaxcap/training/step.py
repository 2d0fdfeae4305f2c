"""One update of the parameters, which is the same on any number of devices."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxcap.training import parallel
from jaxcap.training.objective import Loss

Metrics = dict[str, jax.Array]


class TrainState(NamedTuple):
    step: Any  # The number of updates made.
    params: Any
    optimizer: Any


def make_train_step(
    loss: Loss, optimizer: optax.GradientTransformation, key: jax.Array, devices: int
) -> Callable[[TrainState, Any], tuple[TrainState, Metrics]]:
    def train_step(state: TrainState, batch: Any) -> tuple[TrainState, Metrics]:
        step_key = jax.random.fold_in(key, state.step)
        gradients, metrics = _gradients(loss, state.params, batch, step_key)
        updates, optimizer_state = optimizer.update(gradients, state.optimizer, state.params)
        params = loss.constrain(optax.apply_updates(state.params, updates))
        metrics["gradient_norm"] = optax.tree.norm(gradients)
        return TrainState(state.step + 1, params, optimizer_state), metrics

    return parallel.update_in_parallel(train_step, devices)


def _gradients(loss: Loss, params: Any, batch: Any, key: jax.Array) -> tuple[Any, Metrics]:
    keys = parallel.keys_of_examples(key, len(jax.tree.leaves(batch)[0]))

    def share_of_loss(params: Any) -> tuple[Any, Metrics]:
        """This device's part of the global loss; the parts add up to it."""
        terms = loss.terms(params, batch, keys)
        overall = parallel.sum_over_devices(jax.lax.stop_gradient(terms))
        counts = {name: jnp.maximum(tally.weight, 1) for name, tally in overall.items()}
        means = {name: tally.total / counts[name] for name, tally in overall.items()}
        weights = loss.weights(means).items()
        share = sum(weight * terms[name].total / counts[name] for name, weight in weights)
        return share, means | {"loss": jnp.asarray(sum(w * means[name] for name, w in weights))}

    gradients, metrics = jax.grad(share_of_loss, has_aux=True)(params)
    return parallel.sum_over_devices(gradients), metrics
