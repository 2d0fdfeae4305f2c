"""The training loop. It knows an objective, and nothing of models or data."""

import logging
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax

from jaxcap.config import Config, TrainConfig
from jaxcap.errors import DivergenceError
from jaxcap.metrics import LOWER_IS_BETTER
from jaxcap.runs.checkpoints import Checkpoints
from jaxcap.runs.folder import RunFolder
from jaxcap.training import parallel
from jaxcap.training.monitor import Monitor
from jaxcap.training.objective import Objective
from jaxcap.training.optimizer import make_optimizer
from jaxcap.training.step import Metrics, TrainState, make_train_step

logger = logging.getLogger(__name__)


def train(
    objective: Objective,
    config: Config,
    folder: RunFolder,
    warm_start: Callable[[Any], Any] | None = None,
) -> None:
    """Trains from the folder's latest checkpoint, or from the start, up to `train.steps`.

    `warm_start` maps fresh parameters to those that a new run starts with.
    """
    settings, devices = config.train, parallel.device_count()
    init_key, step_key = jax.random.split(jax.random.key(config.seed))
    optimizer = make_optimizer(settings)
    train_step = make_train_step(objective.loss, optimizer, step_key, devices)

    with Checkpoints(folder.checkpoints) as checkpoints:
        step = checkpoints.latest_step or 0
        if step >= settings.steps or _has_stalled(checkpoints, settings):
            logger.info("%s has already trained for %d steps.", folder.path, step)
            return
        params = objective.init(init_key)
        state = _starting_state(
            warm_start(params) if warm_start else params, optimizer, checkpoints
        )
        state = parallel.replicate(state, devices)
        batches = objective.batches(step)

        def advance(state: TrainState, step: int) -> tuple[TrainState, Metrics]:
            return train_step(state, objective.complete(state.params, next(batches), step))

        with Monitor(folder.logs, settings, step) as monitor:
            while step < settings.steps and not _has_stalled(checkpoints, settings):
                steps = range(step, step := _next_pause(step, settings))
                try:
                    state = _train_through(steps, state, advance, monitor)
                except FloatingPointError as error:
                    raise DivergenceError(_advice(str(error), checkpoints.latest_step)) from None
                merit = None
                is_due = step % settings.validate_every == 0 or step == settings.steps
                if is_due and (scores := objective.validate(state.params)):
                    monitor.validated(step, scores)
                    merit = _merit(scores, settings.best_metric)
                checkpoints.save(step, state.params, state.optimizer, merit)


def _has_stalled(checkpoints: Checkpoints, settings: TrainConfig) -> bool:
    if settings.patience is None or checkpoints.stale < settings.patience:
        return False
    logger.info(
        "Stopping early: %s has not improved in %d validations (train.patience).",
        settings.best_metric,
        checkpoints.stale,
    )
    return True


def _starting_state(
    params: Any, optimizer: optax.GradientTransformation, checkpoints: Checkpoints
) -> TrainState:
    moments, step = jax.jit(optimizer.init)(params), checkpoints.latest_step
    logger.info("The model has %s parameters.", f"{optax.tree.size(params):,}")
    if step:
        logger.info("Resuming from step %d.", step)
        params = checkpoints.restore(step, "params", like=params)
        moments = checkpoints.restore(step, "optimizer", like=moments)
    return TrainState(np.int32(step or 0), params, moments)


def _next_pause(step: int, settings: TrainConfig) -> int:
    """The next step after which there is a checkpoint. Every validation has one."""
    periods = (settings.validate_every, settings.checkpoint_every)
    return min(settings.steps, *((step // period + 1) * period for period in periods))


def _train_through(
    steps: range, state: TrainState, advance: Callable, monitor: Monitor
) -> TrainState:
    """Returns the state after `steps`, or raises FloatingPointError if it is not finite."""

    def report(step: int, metrics: Any) -> None:
        values = {name: float(value) for name, value in jax.device_get(metrics).items()}
        if not np.isfinite(list(values.values())).all():
            raise FloatingPointError(f"The loss or its gradient is not finite at step {step}.")
        monitor.trained(step, values)

    state, metrics = advance(state, steps[0])
    for step in steps[1:]:
        # The next step is queued before this one's metrics are read, so the devices never wait.
        state, upcoming = advance(state, step)
        report(step, metrics)
        metrics = upcoming
    report(steps.stop, metrics)
    if not all(np.isfinite(x).all() for x in jax.tree.leaves(jax.device_get(state))):
        raise FloatingPointError(f"The weights are not finite after step {steps.stop}.")
    return state


def _merit(scores: dict[str, float], metric: str) -> float | None:
    if metric not in scores:
        return None  # It could judge no example, and the scorer has said why.
    return -scores[metric] if metric in LOWER_IS_BETTER else scores[metric]


def _advice(problem: str, last_good_step: int | None) -> str:
    kept = f"The checkpoint of step {last_good_step} is kept." if last_good_step else ""
    return (
        f"{problem} {kept or 'There was no checkpoint yet.'} "
        "Start a new --workdir with a lower train.learning_rate, or with train.clip_norm."
    )
