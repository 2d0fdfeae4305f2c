"""The runs that `train.init_from` and `data.groups` name, or that they ask to be trained first."""

import contextlib
import dataclasses
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from jaxcap.config import Config, load_config
from jaxcap.config.sources import shipped_names
from jaxcap.data.similarity import FixedGroups
from jaxcap.datasets import Dataset
from jaxcap.errors import InputError, suggest
from jaxcap.models.registry import is_retrieval
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.grouping import check_is_vsepp
from jaxcap.training import parallel
from jaxcap.validation import check_config

logger = logging.getLogger(__name__)

# A run's folder or a file of groups, or else the config of a run that is still to be trained.
Stage = Path | Config | None

_MOST_STAGES = 4


def earlier_run(config: Config) -> RunFolder | None:
    """The finished run that `train.init_from` names, if it names one."""
    return RunFolder(start) if isinstance(start := _start_of(config), Path) else None


def check_stages(config: Config, devices: int, depth: int = 1) -> None:
    """Refuses what would fail only once an earlier stage had been trained."""
    start, groups = _start_of(config), _groups_of(config)
    if isinstance(start, Path):
        _check_same_model(config, RunFolder(start))
    if isinstance(groups, Path) and groups.is_dir():
        check_is_vsepp(RunFolder(groups))
    for key, stage in {"train.init_from": start, "data.groups": groups}.items():
        if not isinstance(stage, Config):
            continue
        if depth == _MOST_STAGES:
            raise InputError(f"{key} leads through over {_MOST_STAGES} stages. Is it a circle?")
        with _in_stage(key):
            check_config(stage, devices)
        check_stages(stage, devices, depth + 1)


def check_stage_inputs(config: Config, source: Dataset, recipe: Mapping[str, Any]) -> None:
    """Refuses earlier runs of other features, and a file of groups for other photos."""
    for stage in (_start_of(config), _groups_of(config)):
        if isinstance(stage, Path) and stage.is_dir():
            RunFolder(stage).check_same_features(recipe)
        elif isinstance(stage, Path):
            FixedGroups(stage).check_fits(source, max(config.data.group_size - 1, 1))


def as_resumed(config: Config, folder: RunFolder) -> Config:
    """A run with a checkpoint no longer reads its stages' sources, which may have moved."""
    if not (folder.holds_run and folder.has_checkpoint):
        return config
    folder.read_manifest()
    stored = load_config(folder.config_file)

    def kept(old: str | None, new: str | None) -> str | None:
        has_moved = old and new and Path(old).is_absolute() and Path(old).name == Path(new).name
        return old if has_moved else new

    groups = kept(stored.data.groups, config.data.groups)
    if stored.data.groups is None and groups in shipped_names():
        # The run may be older than its shipped config's VSE++.
        logger.info("%s groups photos by their features, and goes on doing so.", folder.path)
        groups = None
    start = kept(stored.train.init_from, config.train.init_from)
    return dataclasses.replace(
        config,
        data=dataclasses.replace(config.data, groups=groups),
        train=dataclasses.replace(config.train, init_from=start),
    )


def complete_stages(
    config: Config,
    folder: RunFolder,
    prepared: Mapping[str, Any],
    fit: Callable[[Config, Path], object],
) -> RunFolder | None:
    """Gives `folder` its own source of groups, and returns the run to start from, if any.

    `prepared` is the data's manifest.
    """

    def trained(stage: Config, key: str, name: str | None, place: Path) -> Path:
        logger.info("Training %s first, in %s. To skip this, set %s to a run.", name, place, key)
        with _in_stage(key):
            fit(stage, place)
        return place

    start, groups = _start_of(config), _groups_of(config)
    if isinstance(start, Config):
        start = trained(start, "train.init_from", config.train.init_from, folder.start_stage)
    earlier = RunFolder(start) if start else None
    if isinstance(groups, Config):
        if earlier and _is_run_of(RunFolder(earlier.groups_stage), groups, prepared):
            groups = earlier.groups_stage
        else:
            groups = trained(groups, "data.groups", config.data.groups, folder.groups_stage)
    if groups and (own := folder.groups_source(config)):
        _copy(groups, own)
    return earlier


@contextlib.contextmanager
def _in_stage(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        remedy = f"Overrides do not reach its training: run it on its own, and set {key} to its run"
        remedy += ", or to null for groups by features." if key == "data.groups" else "."
        raise InputError(f"In the stage that {key} asks for: {error} {remedy}") from None


def _start_of(config: Config) -> Stage:
    """A config lends its way of training; the data, the model and the losses are this run's."""
    stage = _find(config.train.init_from, "train.init_from")
    if isinstance(stage, Config):
        if stage.data.scenes and (config.data.path or stage.data.scenes != config.data.scenes):
            raise InputError(
                f"train.init_from={config.train.init_from} names a config, which would be trained "
                "on this run's data and not on its own scenes. Train it, and name its run's folder."
            )
        return dataclasses.replace(config, train=stage.train, decode=stage.decode)
    return stage


def _groups_of(config: Config) -> Stage:
    """VSE++ keeps its own seed, so that runs with other seeds are scored on the same groups."""
    stage = _find(config.data.groups, "data.groups")
    if isinstance(stage, Config):
        if not is_retrieval(stage.model.name):
            raise InputError(
                f"data.groups needs a config of VSE++, such as flickr8k/vsepp, and "
                f"{config.data.groups} trains {stage.model.name}."
            )
        source = {key: getattr(config.data, key) for key in ("path", "columns", "skip_broken")}
        rarest = min(stage.data.min_word_count, config.data.min_word_count)
        data = dataclasses.replace(stage.data, min_word_count=rarest, **source)
        size = stage.train.batch_size + -stage.train.batch_size % parallel.device_count()
        train = dataclasses.replace(stage.train, batch_size=size)
        return dataclasses.replace(stage, data=data, features=config.features, train=train)
    return stage


def _find(name: str | None, key: str) -> Stage:
    if name is None:
        return None
    path = Path(name).expanduser()
    if RunFolder(path).holds_run or (key == "data.groups" and path.suffix == ".json"):
        if not path.exists():
            raise InputError(f"{key}: {path} does not exist. Check the path.")
        return path
    if path.name == "config.yaml" and RunFolder(path.parent).holds_run:
        return path.parent
    if path.is_file() or name in shipped_names():
        return load_config(name)
    raise InputError(
        f"{key}: {name} is neither a run folder nor a config. {suggest(name, shipped_names())}"
    )


def _check_same_model(config: Config, earlier: RunFolder) -> None:
    earlier.check_has_checkpoint()
    stored = load_config(earlier.config_file).model
    sizes = {key: value for key, value in stored.options.items() if type(value) is int}
    ours = {"name": config.model.name, **config.model.options}
    for key, value in ({"name": stored.name} | sizes).items():
        if ours.get(key) != value:
            raise InputError(
                f"Cannot start from {earlier.path}: model.{key} is {value} there and "
                f"{ours.get(key)} here. Use that run's model, or another train.init_from."
            )
    for key, value in stored.options.items():
        if type(value) is not float and ours.get(key) != value:
            logger.warning(
                "model.%s is %s in %s, and %s here.", key, value, earlier.path, ours[key]
            )


def _is_run_of(run: RunFolder, stage: Config, prepared: Mapping[str, Any]) -> bool:
    """Whether `run` is the VSE++ that `stage` would train, wherever its data lay."""
    if not run.has_checkpoint:
        return False
    stored, manifest = load_config(run.config_file), run.read_manifest()
    data = dataclasses.replace(stored.data, path=stage.data.path)
    return dataclasses.replace(stored, data=data, features=stage.features) == stage and all(
        manifest[key] == prepared[key] for key in ("annotations", "preprocessing")
    )


def _copy(source: Path, target: Path) -> None:
    """A run keeps a copy, so that it can move, and its groups never change under it."""
    if target.exists() and source.samefile(target):
        return
    if source.is_dir():
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
