"""Orbax checkpoints. The latest and the best on validation are kept."""

import math
from pathlib import Path
from typing import Any, Self

import jax
import orbax.checkpoint as ocp
from orbax.checkpoint import checkpoint_managers as policies

from jaxcap.errors import InputError


def _merit(metrics: dict[str, float]) -> float:
    return metrics.get("merit", -math.inf)


class Checkpoints:
    """A context manager over one run's `checkpoints/`. It stores and returns NumPy arrays."""

    def __init__(self, folder: Path, *, read_only: bool = False):
        self._folder = folder
        best = policies.BestN(get_metric_fn=_merit, n=1, keep_checkpoints_without_metrics=False)
        options = ocp.CheckpointManagerOptions(
            best_fn=_merit,
            preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(1), best]),
            create=not read_only,
            cleanup_tmp_directories=not read_only,
        )
        self._manager = ocp.CheckpointManager(folder.absolute(), options=options)
        # Validations since the merit last rose. A tie is kept as the best, but is no rise.
        self.stale, self._record = 0, -math.inf
        if not read_only and (latest := self.latest_step):
            self.stale = int(self._metrics(latest).get("stale", 0))
            self._record = _merit(self._metrics(self._manager.best_step() or latest))

    def _metrics(self, step: int) -> dict[str, float]:
        return self._manager.metrics(step) or {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._manager.close()  # Waits for a save that is still being written.

    @property
    def latest_step(self) -> int | None:
        return self._manager.latest_step()

    def save(self, step: int, params: Any, optimizer: Any, merit: float | None) -> None:
        """Starts a save. `merit` is the validation score, signed so that more is better."""
        items = ocp.args.Composite(
            params=ocp.args.StandardSave(jax.device_get(params)),
            optimizer=ocp.args.StandardSave(jax.device_get(optimizer)),
        )
        if merit is not None:
            self.stale = 0 if merit > self._record else self.stale + 1
            self._record = max(self._record, merit)
        metrics = {"stale": self.stale} | ({} if merit is None else {"merit": merit})
        self._manager.save(step, args=items, metrics=metrics, force=True)

    def restore_best(self) -> tuple[int, Any]:
        """The step and parameters of highest merit, or the latest if none was validated."""
        step = self._manager.best_step() or self.latest_step
        if step is None:
            raise InputError(f"{self._folder} holds no checkpoint yet. Let the run train further.")
        return step, self.restore(step, "params")

    def restore(self, step: int, item: str, like: Any = None) -> Any:
        """The `params` or the `optimizer` of a step, as a tree `like` the one given."""
        request = ocp.args.Composite(**{item: ocp.args.StandardRestore(jax.device_get(like))})
        try:
            return self._manager.restore(step, args=request)[item]
        except Exception as error:  # Orbax and TensorStore fail with many types.
            raise InputError(
                f"The checkpoint {self._folder / str(step)} is damaged or incomplete. "
                "Copy it again, or move it away to use an earlier one."
            ) from error
