"""What a config trains on: checked first and cheaply, and then prepared or copied."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jaxcap import hosts
from jaxcap.cache import building, use_compilation_cache
from jaxcap.config import Config, DataConfig, flatten
from jaxcap.data.preparation import open_features, open_inputs, prepare, read_source, source_folder
from jaxcap.data.prepared import PreparedDataset
from jaxcap.data.sharing import SharedCopy
from jaxcap.datasets import Dataset
from jaxcap.errors import InputError
from jaxcap.features.precomputed import is_precomputed
from jaxcap.files import as_path, exists

logger = logging.getLogger(__name__)


class Material(NamedTuple):
    source: Dataset
    annotations: str  # The source's fingerprint, which depends on the order that it was read in.
    recipe: Mapping[str, Any]  # Of the features.
    prepare: Callable[[], PreparedDataset]  # The long work.


def open_material(config: Config, revision: str | None = None, *, store: bool = True) -> Material:
    """`revision` is that of the backbone on the Hub, if an earlier run has settled it.

    With `store`, a `data.prepared` that is still empty gets filled.
    """
    use_compilation_cache()
    shared = SharedCopy(config.data.prepared) if config.data.prepared else None
    if shared and shared.is_complete:
        return _from_shared(config, shared, revision)
    if shared and not config.data.has_source:
        raise InputError(
            f"{shared.path} holds no finished prepared dataset. Check data.prepared, or add "
            "data.path=FOLDER to the command."
        )
    if not store:
        shared = None
    if shared:
        shared.check_can_store()
    source, features = open_inputs(config, revision)

    def prepare_and_share() -> PreparedDataset:
        dataset = prepare(source, features)
        if shared and hosts.is_first() and not shared.is_complete:
            scenes = source.folder if _is_generated(config.data) else None
            shared.store(dataset, _settings(config), scenes)
        return dataset

    return Material(source, source.fingerprint(), features.recipe, prepare_and_share)


def _from_shared(config: Config, shared: SharedCopy, revision: str | None) -> Material:
    """Needs no image and no feature file, which a pod or a notebook may not have."""
    data, manifest = config.data, shared.read_manifest()
    if not _has_features_of(config, manifest, revision):
        raise InputError(
            f"{shared.path} holds other features than this config's: they are from "
            f"{manifest['backbone']['name']}{_in_keys(manifest['preprocessing'])}. "
            "Use those, or set data.prepared to a new folder."
        )
    shared.check_settings(_settings(config))
    dataset = shared.fetch()
    source = _matching_source(data, shared, dataset) if data.has_source else dataset.as_source()
    return Material(source, manifest["annotations"], manifest["preprocessing"], lambda: dataset)


def _matching_source(data: DataConfig, shared: SharedCopy, dataset: PreparedDataset) -> Dataset:
    if _is_generated(data):
        with building(folder := source_folder(data)):
            shared.fetch_scenes(folder)
    source = read_source(data)
    if data.skip_broken:
        kept = {example.id for example in dataset.as_source().examples}
        examples = tuple(example for example in source.examples if example.id in kept)
        if skipped := len(source.examples) - len(examples):
            logger.warning("Skipping %s examples that %s lacks.", f"{skipped:,}", shared.path)
        source = Dataset(source.format, source.folder, examples)
    if source.fingerprint() != dataset.manifest["annotations"]:
        raise InputError(
            f"{shared.path} holds other examples or captions than {source.folder}. "
            "Set data.prepared to a new folder."
        )
    return source


def _has_features_of(config: Config, manifest: Mapping[str, Any], revision: str | None) -> bool:
    recipe, origin = manifest["preprocessing"], manifest["backbone"]
    if is_precomputed(recipe) != bool(path := config.features.path):
        return False
    if path and not exists(as_path(path)):
        return True
    if origin["name"] == config.features.backbone:
        revision = revision or origin["revision"]
    return open_features(config, revision).recipe == recipe


def _settings(config: Config) -> dict[str, Any]:
    keys = ["features.max_regions"] if config.features.path else []
    values = flatten(config)
    keys += [key for key in values if key.startswith("data.scenes.") and _is_generated(config.data)]
    return {key: values[key] for key in keys}


def _in_keys(recipe: Mapping[str, Any]) -> str:
    if is_precomputed(recipe):
        return ", for which features.path must be set"
    keys = ("stage", "image_height", "image_width")
    return " with " + " ".join(f"features.{key}={recipe[key]}" for key in keys)


def _is_generated(data: DataConfig) -> bool:
    return data.path is None and data.scenes is not None
