"""The runs that `train.init_from` and `data.groups` name, or that they ask to be trained first."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeGuard

import jax
import numpy as np
from flax import traverse_util

from jaxcap.base.errors import InputError, suggest
from jaxcap.base.files import absolute, as_path, copy_file, copy_tree, in_bucket, remove_tree
from jaxcap.batches.groups import FixedGroups
from jaxcap.config import Config
from jaxcap.config.loading import load_stage_config, settled_as, with_values
from jaxcap.config.registry import is_retrieval
from jaxcap.config.sources import shipped_names
from jaxcap.config.validation import check_config
from jaxcap.datasets import Dataset
from jaxcap.devices import hosts, parallel
from jaxcap.inference.judge import photos_of
from jaxcap.inference.retriever import check_is_vsepp
from jaxcap.runs.folder import BY_SIGLIP, RunFolder

logger = logging.getLogger(__name__)

# A run's folder or a file of groups, or else the config of a run that is still to be trained.
Stage = Path | Config | None

_MOST_STAGES = 4
_SOURCE_KEYS = ("path", "images", "prepared", "columns", "encoding", "skip_broken")


def earlier_run(config: Config) -> RunFolder | None:
    """The finished run that `train.init_from` names, if it names one."""
    return RunFolder(start) if _is_stored(start := start_of(config)) else None


def check_stages(config: Config, devices: int, depth: int = 1) -> None:
    """Refuses what would fail only once an earlier stage had been trained."""
    start, groups = start_of(config), groups_of(config)
    if _is_stored(start):
        _check_same_model(config, RunFolder(start))
    if _is_stored(groups) and groups.is_dir():
        check_is_vsepp(RunFolder(groups))
    if isinstance(groups, Config) and config.model.options.get("shortcuts") == "all":
        raise InputError(
            "The VSE++ in data.groups cannot share the features of model.shortcuts=all. "
            "Choose another value, or data.groups=siglip."
        )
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
    if config.data.groups == str(BY_SIGLIP):
        photos_of(source.folder, [example for example in source.examples if example.captions])
    for stage in (start_of(config), groups_of(config)):
        if _is_stored(stage) and stage.is_dir():
            RunFolder(stage).check_same_features(recipe)
        elif _is_stored(stage):
            FixedGroups(stage).check_fits(source, max(config.data.group_size - 1, 1))


def as_resumed(config: Config, folder: RunFolder) -> Config:
    """A run with a checkpoint no longer reads its stages' sources, which may have moved."""
    if not (folder.holds_run and folder.has_checkpoint):
        return config
    folder.read_manifest()
    stored = folder.config

    def kept(old: str | None, new: str | None) -> str | None:
        if not (old and new):
            return new
        is_place = as_path(old).is_absolute() or in_bucket(as_path(old))
        return old if is_place and as_path(old).name == as_path(new).name else new

    groups = kept(stored.data.groups, config.data.groups)
    start = kept(stored.train.init_from, config.train.init_from)
    return with_values(
        settled_as(config, stored), {"data.groups": groups, "train.init_from": start}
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

    start, groups = start_of(config), groups_of(config)
    if isinstance(start, Config):
        start = trained(start, "train.init_from", config.train.init_from, folder.start_stage)
    earlier = RunFolder(start) if start else None
    if isinstance(groups, Config):
        if earlier and _is_run_of(RunFolder(earlier.groups_stage), groups, prepared):
            groups = earlier.groups_stage
        else:
            groups = trained(groups, "data.groups", config.data.groups, folder.groups_stage)
    if groups and (own := folder.groups_source(config)):
        hosts.on_first(lambda: _copy(groups, own))
    return earlier


def _is_stored(stage: Stage) -> TypeGuard[Path]:
    return stage is not None and not isinstance(stage, Config)


@contextlib.contextmanager
def _in_stage(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        remedy = f"Overrides do not reach its training: run it on its own, and set {key} to its run"
        remedy += ", or to null for groups by features." if key == "data.groups" else "."
        raise InputError(f"In the stage that {key} asks for: {error} {remedy}") from None


def start_of(config: Config) -> Stage:
    """A config lends its way of training; the data, the model and the losses are this run's."""
    stage = _find(config.train.init_from, "train.init_from", config)
    if isinstance(stage, Config):
        if stage.data.scenes and (config.data.path or stage.data.scenes != config.data.scenes):
            raise InputError(
                f"train.init_from={config.train.init_from} names a config, which would be trained "
                "on this run's data and not on its own scenes. Train it, and name its run's folder."
            )
        return dataclasses.replace(
            config,
            train=stage.train,
            decode=stage.decode,
            implied=stage.implied,
            has_foreign_stages=config.has_foreign_stages or stage.has_foreign_stages,
        )
    return stage


def groups_of(config: Config) -> Stage:
    """VSE++ keeps its own seed, so that runs with other seeds are scored on the same groups."""
    if config.data.groups == str(BY_SIGLIP):  # It is neither trained nor copied.
        return None
    stage = _find(config.data.groups, "data.groups", config)
    if isinstance(stage, Config):
        if not is_retrieval(stage.model.name):
            raise InputError(
                f"data.groups needs a config of VSE++, such as flickr8k/vsepp, and "
                f"{config.data.groups} trains {stage.model.name}."
            )
        source = {key: getattr(config.data, key) for key in _SOURCE_KEYS}
        rarest = min(stage.data.min_word_count, config.data.min_word_count)
        data = dataclasses.replace(stage.data, min_word_count=rarest, **source)
        size = stage.train.batch_size + -stage.train.batch_size % parallel.global_device_count()
        train = dataclasses.replace(stage.train, batch_size=size)
        return dataclasses.replace(stage, data=data, features=config.features, train=train)
    return stage


def _find(name: str | None, key: str, config: Config) -> Stage:
    if name is None:
        return None
    path = as_path(name)
    if RunFolder(path).holds_run or (key == "data.groups" and path.suffix == ".json"):
        if not path.exists():
            raise InputError(f"{key}: {path} does not exist. Check the path.")
        return path
    if path.name == "config.yaml" and RunFolder(path.parent).holds_run:
        return path.parent
    if path.is_file() or name in shipped_names():
        return load_stage_config(name, config)
    known = [*shipped_names(), *([str(BY_SIGLIP)] if key == "data.groups" else [])]
    raise InputError(f"{key}: {name} is neither a run folder nor a config. {suggest(name, known)}")


def _check_same_model(config: Config, earlier: RunFolder) -> None:
    earlier.check_has_checkpoint()
    stored = earlier.config.model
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
    stored, manifest = run.config, run.read_manifest()
    stage = settled_as(stage, stored)
    places = {key: getattr(stage.data, key) for key in ("path", "images", "prepared")}
    data = dataclasses.replace(stored.data, **places)
    return dataclasses.replace(stored, data=data, features=stage.features) == stage and all(
        manifest[key] == prepared[key] for key in ("annotations", "preprocessing")
    )


def _copy(source: Path, target: Path) -> None:
    """A run keeps a copy, so that it can move, and its groups never change under it."""
    if str(absolute(source)) == str(absolute(target)):
        return
    if source.is_dir():
        remove_tree(target)
        copy_tree(source, target)
    else:
        copy_file(source, target)


def inherit(earlier: Any, growth: tuple[int, int], fresh: Any) -> Any:
    """`fresh` with the `earlier` parameters, except for new modules and new words.

    `growth` is the size of the earlier vocabulary, and that of the new one.
    """
    inherited, params = traverse_util.flatten_dict(earlier), {}
    for path, start in traverse_util.flatten_dict(jax.device_get(fresh)).items():
        params[path] = np.array(start)
        if (old := inherited.get(path)) is None:
            continue
        sizes = list(zip(old.shape, start.shape, strict=False))
        if old.ndim != start.ndim or any(a != b and (a, b) != growth for a, b in sizes):
            raise InputError(
                f"{'/'.join(path)} has the shape {old.shape} in the run of train.init_from and "
                f"{start.shape} here. Use that run's model keys."
            )
        params[path][tuple(map(slice, old.shape))] = old
    if new := sorted({"/".join(path[:-1]) for path in params.keys() - inherited.keys()}):
        logger.info("These parts are new, and start untrained: %s", ", ".join(new))
    if lost := sorted({"/".join(path[:-1]) for path in inherited.keys() - params.keys()}):
        logger.warning("This config has no use for the earlier run's %s.", ", ".join(lost))
    return traverse_util.unflatten_dict(params)
