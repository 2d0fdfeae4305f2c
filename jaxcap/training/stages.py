"""The runs that `train.init_from` and `data.groups` name, or that they ask to be trained first."""

import dataclasses
import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from jaxcap.config import Config, load_config
from jaxcap.config.sources import shipped_names
from jaxcap.data.similarity import FixedGroups
from jaxcap.datasets import Dataset
from jaxcap.errors import InputError, suggest
from jaxcap.models.registry import is_retrieval
from jaxcap.runs.folder import RunFolder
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
    start = _start_of(config)
    if isinstance(start, Path):
        _check_same_model(config, RunFolder(start))
    for key, stage in {"train.init_from": start, "data.groups": _groups_of(config)}.items():
        if not isinstance(stage, Config):
            continue
        if depth == _MOST_STAGES:
            raise InputError(f"{key} leads through over {_MOST_STAGES} stages. Is it a circle?")
        try:
            check_config(stage, devices)
        except InputError as error:
            raise InputError(
                f"In the stage that {key} asks for: {error} Train that stage on its own, "
                f"and set {key} to its run."
            ) from None
        check_stages(stage, devices, depth + 1)


def check_fixed_groups(config: Config, source: Dataset) -> None:
    if not (isinstance(file := _groups_of(config), Path) and file.is_file()):
        return
    groups, needed = FixedGroups(file), max(config.data.group_size - 1, 1)
    listed = [
        groups.within({e.id for e in source.examples if e.split == s and e.captions}, s, needed)
        for s in source.counts()
    ]
    if not any(listed):
        raise InputError(f"{file} has none of the ids in {source.folder}. Check data.groups.")


def complete_stages(
    config: Config, folder: RunFolder, fit: Callable[[Config, Path], object]
) -> RunFolder | None:
    """Gives `folder` its own source of groups, and returns the run to start from, if any."""

    def trained(stage: Config, key: str, name: str | None, place: Path) -> Path:
        logger.info("Training %s first, in %s. To skip this, set %s to a run.", name, place, key)
        fit(stage, place)
        return place

    start, groups = _start_of(config), _groups_of(config)
    if isinstance(start, Config):
        start = trained(start, "train.init_from", config.train.init_from, folder.start_stage)
    earlier = RunFolder(start) if start else None
    if isinstance(groups, Config):
        if earlier and _shares_groups(config, earlier):
            groups = earlier.groups_stage
        else:
            groups = trained(groups, "data.groups", config.data.groups, folder.groups_stage)
    if groups and (own := folder.groups_source(config)):
        _copy(groups, own)
    return earlier


def _start_of(config: Config) -> Stage:
    """A config lends its way of training; the data, the model and the losses are this run's."""
    stage = _find(config.train.init_from, "train.init_from")
    if isinstance(stage, Config):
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
        data = dataclasses.replace(stage.data, **source)
        return dataclasses.replace(stage, data=data, features=config.features)
    return stage


def _find(name: str | None, key: str) -> Stage:
    if name is None:
        return None
    path = Path(name).expanduser()
    if RunFolder(path).holds_run or (key == "data.groups" and path.suffix == ".json"):
        if not path.exists():
            raise InputError(f"{key}: {path} does not exist. Check the path.")
        return path
    if path.is_file() or name in shipped_names():
        return load_config(name)
    raise InputError(
        f"{key}: {name} is neither a run folder nor a config. {suggest(name, shipped_names())}"
    )


def _check_same_model(config: Config, earlier: RunFolder) -> None:
    stored = load_config(earlier.config_file).model
    sizes = {key: value for key, value in stored.options.items() if type(value) is int}
    ours = {"name": config.model.name, **config.model.options}
    for key, value in ({"name": stored.name} | sizes).items():
        if ours.get(key) != value:
            raise InputError(
                f"Cannot start from {earlier.path}: model.{key} is {value} there and "
                f"{ours.get(key)} here. Use that run's model, or another train.init_from."
            )


def _shares_groups(config: Config, earlier: RunFolder) -> bool:
    """Whether the earlier run has already trained the VSE++ that this one asks for."""
    stage = RunFolder(earlier.groups_stage)
    return stage.has_checkpoint and load_config(stage.config_file) == _groups_of(config)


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
