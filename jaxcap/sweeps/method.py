"""What makes two runs the same experiment, on any machine and in any later release."""

from pathlib import Path
from typing import Any

from jaxcap.cache import fingerprint
from jaxcap.config import Config, DataConfig, ModelConfig, flatten, load_config
from jaxcap.errors import InputError
from jaxcap.features.weights import find_weights
from jaxcap.files import read_json
from jaxcap.models.registry import options_of
from jaxcap.runs.folder import RunFolder
from jaxcap.scenes.settings import GENERATOR_VERSION, SceneSettings

# They change no score.
_INCIDENTAL = ("data.prepared", "train.log_every", "train.checkpoint_every", "decode.batch_size")
# They may hold paths, so a method says what lies there instead.
_PLACES = ("data.path", "data.groups", "features.backbone", "features.path", "train.init_from")
# Never extend these two, or a run that a later release scores again would change its name.
_NAMING_SCORES = (
    "format_version",
    "total",
    "examples",
    "unpredicted",
    "counted",
    "intervals",
    "baseline",
    "difference_intervals",
    "per_example",
    "subsets",
    "step",
    "decode",
)
_NAMING_DECODE = (
    "method",
    "max_length",
    "beam_size",
    "length_penalty",
    "temperature",
    "batch_size",
)


def settings_of(config: Config) -> dict[str, Any]:
    """The values that are neither defaults nor paths, so that a new key changes nothing."""
    options = {key: option.default for key, option in options_of(config.model.name).items()}
    plain = Config(model=ModelConfig("", options), data=DataConfig(scenes=SceneSettings()))
    defaults = flatten(plain)
    return {
        key: value
        for key, value in flatten(config).items()
        if key not in ("seed", *_INCIDENTAL, *_PLACES) and value != defaults.get(key)
    }


def method_of(config: Config, dataset: str | None) -> dict[str, Any]:
    """All that decides a run but its seed and its earlier stages."""
    method = settings_of(config)
    if config.data.path is None and config.data.scenes:
        method["generator"] = GENERATOR_VERSION
    elif dataset:
        method = {key: value for key, value in method.items() if "data.scenes." not in key}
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


def name_outside_stage(path: Path) -> str:
    """A name for a run or a file of groups that the sweep did not make, from its contents."""
    if not path.is_dir():
        return fingerprint(read_json(path))
    folder = RunFolder(path)
    manifest, config = folder.read_manifest(), load_config(folder.config_file)
    inputs = [manifest["annotations"], manifest["preprocessing"]]
    # Its own stages may be gone, and its scores tell it from a run that had others.
    scores = _digest_scores(file) if (file := path / "scores" / "val.json").is_file() else None
    return fingerprint([settings_of(config), config.seed, inputs, folder.steps_done, scores])


def _digest_scores(file: Path) -> str:
    scores = {key: v for key, v in read_json(file).items() if key in _NAMING_SCORES}
    if "decode" in scores:
        scores["decode"] = {key: v for key, v in scores["decode"].items() if key in _NAMING_DECODE}
    return fingerprint(scores)
