"""From a sweep's rows to the runs that they need, each of them once."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxcap.cache import fingerprint
from jaxcap.config import Config, DecodeConfig, load_config
from jaxcap.config.loading import parse_overrides
from jaxcap.errors import InputError
from jaxcap.files import PathLike, absolute
from jaxcap.sweeps.definition import Row, Sweep, read_sweep
from jaxcap.sweeps.method import method_of, name_outside_stage, settings_of
from jaxcap.training.stages import check_stages, groups_of, start_of
from jaxcap.validation import check_config


@dataclasses.dataclass(frozen=True)
class Job:
    """One run: `fit(job.config, job.folder)`, once the jobs that it `needs` have finished."""

    name: str  # The row that asked for it, or the config of a stage.
    config: Config
    folder: Path
    method: dict[str, Any]
    needs: tuple["Job", ...]

    @property
    def rescores(self) -> bool:
        """If so it trains nothing, and evaluates the one job that it needs."""
        return "rescore" in self.method

    @property
    def key(self) -> str:
        """The name of its folder and of its result."""
        return self.folder.name

    def __str__(self) -> str:
        return f"{self.name}, seed {self.config.seed}"


def list_jobs(file: PathLike, workdir: PathLike, overrides: Sequence[str] = ()) -> list[Job]:
    """Every run of a sweep's file, in an order in which they can be trained."""
    return in_order(plan(read_sweep(file), workdir, overrides).values())


def plan(sweep: Sweep, workdir: PathLike, overrides: Sequence[str] = ()) -> dict[str, list[Job]]:
    """Each row's jobs, one for each of its seeds. Refuses any row whose config cannot train."""
    planner = _Planner(sweep, absolute(workdir), overrides)
    jobs = {}
    for row in sweep.rows:
        with blaming(f"{row.place}, row {row.name!r}"):
            jobs[row.name] = [planner.job_of(row.name, seed) for seed in row.seeds]
    return jobs


def in_order(rows: Iterable[Sequence[Job]]) -> list[Job]:
    """Every row's first seed comes first, so that half a sweep is already a whole table."""
    ordered: dict[str, Job] = {}

    def add(job: Job) -> None:
        for need in job.needs:
            add(need)
        ordered.setdefault(job.key, job)

    for job in filter(None, itertools.chain(*itertools.zip_longest(*rows))):
        add(job)
    return list(ordered.values())


@contextlib.contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


class _Planner:
    def __init__(self, sweep: Sweep, workdir: Path, overrides: Sequence[str]):
        self._rows = {row.name: row for row in sweep.rows}
        self._dataset, self._workdir, self._overrides = sweep.dataset, workdir, overrides
        self._configs: dict[str, Config] = {}

    def job_of(self, name: str, seed: int) -> Job:
        row = self._rows[name]
        config, start = dataclasses.replace(self._config_of(row), seed=seed), None
        if row.rescore:
            return self._rescoring(name, self.job_of(row.rescore, seed), config.decode)
        if row.init_from:
            start = self.job_of(row.init_from, seed)
            _check_can_start(config, start)
            config = _with(config, "train", init_from=None)
        check_stages(config, devices=1)
        job = self._job(name, config, start)
        check_config(job.config, devices=1)
        return job

    def _config_of(self, row: Row) -> Config:
        if row.name not in self._configs:
            overrides = [*row.overrides, *self._overrides]
            if "seed" in parse_overrides(overrides):
                raise InputError("A sweep sets the seed. List yours in the file, as `seeds: [3]`.")
            self._configs[row.name] = load_config(row.config, overrides)
        return self._configs[row.name]

    def _job(self, name: str, config: Config, start: Job | None = None) -> Job:
        """Makes a job of each stage that `fit` would train inside the run, for rows to share."""
        method, needs = method_of(config, self._dataset), []
        earlier, groups = start or start_of(config), groups_of(config)
        if isinstance(earlier, Config):
            earlier = self._job(str(config.train.init_from), earlier)
        if isinstance(earlier, Job):
            needs.append(earlier)
            method["train.init_from"] = fingerprint(earlier.method)
            config = _with(config, "train", init_from=str(earlier.folder))
        elif earlier:
            method["train.init_from"] = name_outside_stage(earlier)
        if isinstance(groups, Config):
            # Its batch was rounded to this machine's devices, which no fingerprint may depend on.
            source = str(config.data.groups)
            shared = self._job(source, dataclasses.replace(groups, train=load_config(source).train))
            needs.append(dataclasses.replace(shared, config=groups))
            method["data.groups"] = shared.key
            config = _with(config, "data", groups=str(shared.folder))
        elif groups:
            method["data.groups"] = name_outside_stage(groups)
        return Job(name, config, self._folder(config, method), method, tuple(needs))

    def _rescoring(self, name: str, base: Job, decode: DecodeConfig) -> Job:
        config = dataclasses.replace(base.config, decode=decode)
        check_config(config, devices=1)
        if (settings := settings_of(config)) == settings_of(base.config):
            return base
        method = {key: value for key, value in settings.items() if key.startswith("decode.")}
        method["rescore"] = fingerprint(base.method)
        return Job(name, config, self._folder(config, method), method, (base,))

    def _folder(self, config: Config, method: dict[str, Any]) -> Path:
        model = re.sub(r"\W", "_", config.model.name)
        return self._workdir / f"{model}-{fingerprint(method)}-seed{config.seed}"


def _with(config: Config, section: str, **values: Any) -> Config:
    changed = dataclasses.replace(getattr(config, section), **values)
    return dataclasses.replace(config, **{section: changed})


def _check_can_start(config: Config, start: Job) -> None:
    def fixed(of: Config) -> dict[str, Any]:
        sizes = {f"model.{k}": v for k, v in of.model.options.items() if type(v) is int}
        features = {f"features.{key}": value for key, value in vars(of.features).items()}
        return {"model.name": of.model.name, **sizes, **features}

    ours = fixed(config)
    for key, value in fixed(start.config).items():
        if ours.get(key) != value:
            raise InputError(
                f"Cannot start from the row {start.name!r}: {key} is {value} there and "
                f"{ours.get(key)} here. Give both rows the same."
            )
