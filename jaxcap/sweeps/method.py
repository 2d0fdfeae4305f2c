"""What makes two runs the same experiment, on any machine and in any later release."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import read_json
from jaxcap.base.weights import find_weights
from jaxcap.config import Config, flatten, load_config
from jaxcap.config.loading import settled_as
from jaxcap.config.registry import options_of
from jaxcap.config.schema import keys_that
from jaxcap.migrations.sweep_results import naming_scores, naming_settings
from jaxcap.runs.folder import RunFolder
from jaxcap.scenes.settings import GENERATOR_VERSION
from jaxcap.sweeps.own_code import digest_own_code, is_own

_LEFT_OUT = ("seed", *keys_that("incidental"), *keys_that("path"))


def settings_of(config: Config) -> dict[str, Any]:
    """The resolved value of every key that decides a score, but for the seed and the paths."""
    return {key: value for key, value in flatten(config).items() if key not in _LEFT_OUT}


def method_of(config: Config, dataset: str | None) -> dict[str, Any]:
    """All that decides a run but its seed and its earlier stages."""
    method = settings_of(config) | code_of(config)
    if config.data.path is None and config.data.scenes:
        method["generator"] = GENERATOR_VERSION
    elif dataset:
        method = {key: value for key, value in method.items() if "data.scenes" not in key}
        method["dataset"] = dataset
    else:
        raise InputError(
            "Results are stored without data.path, so the data needs a name. "
            "Add a line such as `dataset: my photos` to the sweep's file."
        )
    if config.features.path:
        return method | {"features": "precomputed"}
    backbone = config.features.backbone
    if "://" in backbone or Path(backbone).expanduser().exists():
        backbone = find_weights(backbone).sha256[:16]
    return method | {"features": backbone}


def code_of(*configs: Config) -> dict[str, str]:
    """A method's entry for any models, backbones, loss terms or rewards of the user's own."""
    digests = "".join(map(digest_own_code, configs))
    return {"code": digests} if digests else {}


def fingerprint_of(method: Mapping[str, Any]) -> str:
    """Depends on no default of today's, and stays as it is when a release adds a key."""
    return fingerprint(naming_settings(method))


def option_defaults(model: str) -> dict[str, Any]:
    return {f"model.{key}": option.default for key, option in options_of(model).items()}


def with_lengths_of(run: RunFolder, config: Config) -> Config:
    """`config` with the lengths that `run` took from the data, where it leaves them open."""
    stated = dataclasses.replace(config, implied=frozenset())
    return settled_as(stated, load_config(run.config_file))


def name_outside_stage(path: Path) -> str:
    """A name for a run or a file of groups that the sweep did not make, from its contents."""
    if not path.is_dir():
        return fingerprint(read_json(path))
    folder = RunFolder(path)
    manifest, config = folder.read_manifest(), load_config(folder.config_file)
    model = config.model.name
    settings = naming_settings(settings_of(config), option_defaults(model) if is_own(model) else {})
    inputs = [manifest["annotations"], manifest["preprocessing"]]
    # Its own stages may be gone, and its scores tell it from a run that had others.
    file = path / "scores" / "val.json"
    scores = fingerprint(naming_scores(read_json(file))) if file.is_file() else None
    return fingerprint([settings, config.seed, inputs, folder.steps_done, scores])
