"""Orbax checkpoints. The latest two and the best on validation are kept."""

import asyncio
import contextlib
import logging
import math
import time
import uuid
import zlib
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from orbax.checkpoint import checkpoint_managers as policies

from jaxcap.base.errors import InputError
from jaxcap.base.files import absolute, read_json, remove_tree
from jaxcap.runs.folder import steps_in

logger = logging.getLogger(__name__)

_ITEMS = ("params", "optimizer")
_METRICS = "metrics/metrics"  # Where Orbax keeps them.
_SECONDS_BEFORE_RETRY = 1.0


class DamagedCheckpointError(InputError):
    def __init__(self, folder: Path):
        super().__init__(f"The checkpoint {folder} is damaged or incomplete. Copy it again.")


class _PatientNumpyHandler(ocp.type_handlers.NumpyHandler):
    """Lets every read end before it reports that one failed.

    Orbax closes its event loop at the first failure, and each read that is still under way then
    prints a traceback from a thread of TensorStore's.
    """

    async def metadata(self, infos: Sequence[Any]) -> list[Any]:
        read = super().metadata
        return await _when_all_have_ended(read([info]) for info in infos)

    async def deserialize(self, infos: Sequence[Any], args: Any = None) -> list[Any]:
        read = super().deserialize
        return await _when_all_have_ended(
            read([info], args and [args[place]]) for place, info in enumerate(infos)
        )


async def _when_all_have_ended(reads: Iterable[Awaitable[Sequence[Any]]]) -> list[Any]:
    values: list[Any] = []
    for result in await asyncio.gather(*reads, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        values += result
    return values


def _register_patient_handler() -> None:
    absl = logging.getLogger("absl")
    was_disabled, absl.disabled = absl.disabled, True  # Orbax warns of any override.
    ocp.type_handlers.register_type_handler(np.ndarray, _PatientNumpyHandler(), override=True)
    absl.disabled = was_disabled


_register_patient_handler()


class Checkpoints:
    """A context manager over one run's `checkpoints/`. It stores and returns NumPy arrays.

    With `read_only` a save is only counted, which keeps a host in step with the one that writes.
    """

    def __init__(self, folder: Path, *, read_only: bool = False):
        self._folder, self._is_saving = folder, False
        self._manager = None if read_only else _open_manager(folder)
        self._metrics = {step: self._read_metrics(step) for step in steps_in(folder)}
        self.latest_step = max(self._metrics, default=None)
        # Validations since the merit last rose. A tie is kept as the best, but is no rise.
        self.stale = int(self._metrics.get(self.latest_step or 0, {}).get("stale", 0))
        self._record, self._best_step = max(self._ranking(), default=(-math.inf, 0))

    def __enter__(self) -> Self:
        logging.getLogger("absl").addFilter(_is_not_about_a_full_disk)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._manager:
                with self._explaining_failure():
                    self._manager.close()  # Waits for a save that is still being written.
        finally:
            logging.getLogger("absl").removeFilter(_is_not_about_a_full_disk)

    def save(self, step: int, params: Any, optimizer: Any, merit: float | None) -> None:
        """Starts a save. `merit` is the validation score, signed so that more is better."""
        if merit is not None:
            self.stale = 0 if merit > self._record else self.stale + 1
            self._record, self._best_step = max((self._record, self._best_step), (merit, step))
        self.latest_step = step
        if not self._manager:
            return
        # Copied, since the next step overwrites a processor's arrays while the save goes on.
        items = dict(zip(_ITEMS, jax.tree.map(np.array, (params, optimizer)), strict=True))
        metrics: dict[str, float] = {"stale": self.stale, "best_step": self._best_step}
        metrics |= {} if merit is None else {"merit": merit}
        metrics |= {f"{name}_checksum": _checksum(tree) for name, tree in items.items()}
        request = {name: ocp.args.StandardSave(tree) for name, tree in items.items()}
        self._is_saving = True
        with self._explaining_failure():
            self._manager.save(
                step, args=ocp.args.Composite(**request), metrics=metrics, force=True
            )

    def check_saves(self) -> None:
        """Raises if a save has failed in the background. It does not wait for one."""
        if self._manager and self._is_saving and not self._manager.is_saving_in_progress():
            self._is_saving = False
            with self._explaining_failure():
                self._manager.wait_until_finished()

    def restore_best(self) -> tuple[int, Any]:
        """The step and parameters of highest merit, or the latest if none was validated."""
        if not self._metrics:
            raise InputError(f"{self._folder} holds no checkpoint yet. Let the run train further.")
        ranked = [step for _, step in self._ranking()]
        best = next(filter(self._may_be_best_unscored, ranked), ranked[0])
        for step in ranked:
            with contextlib.suppress(DamagedCheckpointError):
                params = self.restore(step, "params")
                if step != best:
                    damage = DamagedCheckpointError(self._folder / str(best))
                    logger.warning("%s Until then, step %d stands in for it.", damage, step)
                return step, params
        raise DamagedCheckpointError(self._folder / str(ranked[0]))

    def restore(self, step: int, item: str, like: Any = None) -> Any:
        """The `params` or the `optimizer` of a step, as a tree `like` the one given."""
        folder = self._folder / str(step)
        request = ocp.args.StandardRestore(jax.device_get(like))
        try:
            handler = ocp.StandardCheckpointHandler(multiprocessing_options=_this_host_alone())
            tree = handler.restore(_for_orbax(folder / item), args=request)
        except MemoryError:
            raise
        except Exception as error:  # Orbax and TensorStore fail with many types.
            raise DamagedCheckpointError(folder) from error
        # A checkpoint may have no checksums.
        if self._metrics[step].get(f"{item}_checksum") not in (None, _checksum(tree)):
            raise DamagedCheckpointError(folder)
        return tree

    def set_aside_damaged(self, place: Path) -> None:
        """Moves each checkpoint that cannot be resumed from into `place`, and says so."""
        if damaged := [step for step in self._metrics if not self._is_whole(step)]:
            time.sleep(_SECONDS_BEFORE_RETRY)  # A network disk or a bucket fails now and then.
            damaged = [step for step in damaged if not self._is_whole(step)]
        last_good = max(self._metrics.keys() - damaged, default=0)
        if damaged and not last_good:
            raise InputError(
                f"No checkpoint in {self._folder} can be read. If its disk is sound, they are "
                "damaged: copy them again, or delete that folder to train from the start."
            )
        for step in damaged:
            if self._is_superseded(step):  # A kill cut its deletion short.
                remove_tree(self._folder / str(step))
                continue
            target = place / f"{step}-{uuid.uuid4().hex[:8]}"
            place.mkdir(exist_ok=True)
            (self._folder / str(step)).rename(target)
            lost = f" The steps after {last_good} will be taken again." if step > last_good else ""
            logger.warning(
                "The checkpoint of step %d is damaged, and is now in %s.%s", step, target, lost
            )

    def _ranking(self) -> list[tuple[float, int]]:
        """Each checkpoint's merit and step, the best first."""
        return sorted(((_merit(own), step) for step, own in self._metrics.items()), reverse=True)

    def _is_superseded(self, step: int) -> bool:
        *older, latest = sorted(self._metrics)
        return step in older[:-1] and self._metrics[latest].get("best_step", step) != step

    def _may_be_best_unscored(self, step: int) -> bool:
        """Whether its merit is lost to damage, and no later checkpoint names another as best."""
        is_passed_over = self._metrics[max(self._metrics)].get("best_step", step) != step
        return not (self._metrics[step] or is_passed_over or self._has_whole_records(step))

    def _has_whole_records(self, step: int) -> bool:
        folder = self._folder / str(step)
        try:
            if "metrics" in read_json(folder / "_CHECKPOINT_METADATA")["item_handlers"]:
                read_json(folder / _METRICS)
        except (InputError, LookupError, TypeError):
            return False
        return True

    def _is_whole(self, step: int) -> bool:
        try:
            for item in _ITEMS:
                self.restore(step, item)
        except DamagedCheckpointError:
            return False
        return self._has_whole_records(step)

    def _read_metrics(self, step: int) -> dict[str, float]:
        try:
            return dict(read_json(self._folder / str(step) / _METRICS))
        except (ValueError, TypeError):
            return {}

    @contextlib.contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # TensorStore reports a full disk as a ValueError.
            reason = "the disk is full" if _is_full_disk(error) else str(error).strip().rstrip(".")
            raise OSError(f"Cannot write a checkpoint in {self._folder}: {reason}.") from error


def _open_manager(folder: Path) -> ocp.CheckpointManager:
    folder.mkdir(parents=True, exist_ok=True)
    best = policies.BestN(get_metric_fn=_merit, n=1, keep_checkpoints_without_metrics=False)
    options = ocp.CheckpointManagerOptions(
        best_fn=_merit,
        preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(2), best]),
        create=False,
        cleanup_tmp_directories=True,
        multiprocessing_options=_this_host_alone(),
    )
    return ocp.CheckpointManager(_for_orbax(folder), options=options)


def _this_host_alone() -> ocp.options.MultiprocessingOptions:
    """Every host holds the whole state, so Orbax need not wait for the others."""
    if jax.process_count() == 1:
        return ocp.options.MultiprocessingOptions()
    host = jax.process_index()
    return ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})


def _for_orbax(path: Path) -> epath.Path:
    return epath.Path(absolute(path))


def _is_full_disk(error: BaseException | None) -> bool:
    return any(words in str(error) for words in ("No space left", "quota exceeded"))


def _is_not_about_a_full_disk(record: logging.LogRecord) -> bool:
    """Orbax would log several tracebacks ahead of our one message."""
    return not (record.exc_info and _is_full_disk(record.exc_info[1]))


def _merit(metrics: dict[str, float]) -> float:
    return metrics.get("merit", -math.inf)


def _checksum(tree: Any) -> int:
    """A sum, because a tree restored without a template lists its arrays in another order."""
    return sum(zlib.crc32(np.asarray(x).tobytes()) for x in jax.tree.leaves(tree)) % 2**32
