"""Adam, with the schedule, weight decay and clipping that a config asks for."""

import jax
import optax

from jaxcap.config import TrainConfig

FINAL_RATE_FRACTION = 0.02


def learning_rate_schedule(config: TrainConfig) -> optax.Schedule:
    """A linear warm-up, then a constant rate or a cosine that ends at `decay_steps`.

    It ignores `steps`, so that a run can be extended without changing its past.
    """
    peak, warmup = config.learning_rate, config.warmup_steps
    rising = optax.linear_schedule(peak / (warmup + 1), peak, warmup)
    if config.decay_steps is None:
        settled = optax.constant_schedule(peak)
    else:
        span = max(config.decay_steps - warmup, 1)
        settled = optax.cosine_decay_schedule(peak, span, alpha=FINAL_RATE_FRACTION)
    return optax.join_schedules([rising, settled], [warmup])


def make_optimizer(config: TrainConfig) -> optax.GradientTransformation:
    clip = optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity()
    adam = optax.adamw(
        learning_rate_schedule(config),
        b2=config.adam_beta2,
        weight_decay=config.weight_decay,
        # Biases, gains and the papers' scalars do not decay.
        mask=lambda params: jax.tree.map(lambda x: x.ndim > 1, params),
    )
    return optax.chain(clip, adam)
