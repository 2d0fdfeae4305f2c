"""What a config trains on: checked first and cheaply, and then prepared or copied."""

import dataclasses
import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jaxcap.base.cache import building, use_compilation_cache
from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path, exists
from jaxcap.config import Config, DataConfig, flatten
from jaxcap.config.registry import reads_pixels
from jaxcap.datasets import Dataset
from jaxcap.datasets.holdout import SplitRecord
from jaxcap.devices import hosts
from jaxcap.features.division import Precedent, Recall, divided
from jaxcap.features.precomputed import is_precomputed
from jaxcap.features.preparation import (
    open_features,
    open_inputs,
    prepare,
    read_annotations,
    read_undivided,
    source_folder,
)
from jaxcap.features.prepared import PreparedDataset
from jaxcap.features.sharing import SharedCopy

logger = logging.getLogger(__name__)


class OpenedData(NamedTuple):
    source: Dataset
    annotations: str  # The source's fingerprint, which depends on the order that it was read in.
    contents: str | None  # Likewise, with the images' contents in the place of the ids.
    recipe: Mapping[str, Any]  # Of the features.
    origin: Mapping[str, Any]  # Likewise.
    prepare: Callable[[], PreparedDataset]  # The long work.


def open_data(
    config: Config, revision: str | None = None, *, store: bool = True, recall: Recall | None = None
) -> OpenedData:
    """Opens a config's data.

    Args:
      revision: That of the backbone on the Hub, if an earlier run has settled it.
      store: Whether to fill a `data.prepared` that is still empty.
      recall: Gives the split of the run that is resumed, evaluated or started from.
    """
    use_compilation_cache()
    if reads_pixels(name := config.model.name) and (config.features.path or config.data.prepared):
        key = "features.path" if config.features.path else "data.prepared"
        raise InputError(
            f"The model {name} reads pixels, and {key} holds none. Set {key}=null, and name the "
            "images in data.path."
        )
    shared = SharedCopy(config.data.prepared) if config.data.prepared else None
    if shared and shared.is_complete:
        if opened := _from_shared(config, shared, revision, recall):
            return opened
        shared = None
    if shared and not config.data.has_source:
        raise InputError(
            f"{shared.path} holds no finished prepared dataset. Check data.prepared, or add "
            "data.path=FOLDER to the command."
        )
    if not store:
        shared = None
    if shared:
        shared.check_can_store()
    source, features = open_inputs(config, revision, recall)

    def prepare_and_share() -> PreparedDataset:
        dataset = prepare(source, features)
        if shared and hosts.is_first() and not shared.is_complete:
            scenes = source.folder if _is_generated(config.data) else None
            shared.store(dataset, _settings(config), scenes)
        return dataset

    return OpenedData(
        source,
        source.fingerprint(),
        source.contents_fingerprint(),
        features.recipe,
        features.origin,
        prepare_and_share,
    )


def _from_shared(
    config: Config, shared: SharedCopy, revision: str | None, recall: Recall | None
) -> OpenedData | None:
    """Needs no image and no feature file, which a pod or a notebook may not have.

    Returns None if those are here, and are not the ones that the copy was made from.
    """
    data, manifest = config.data, shared.read_manifest()
    if not _has_features_of(config, manifest, revision):
        raise InputError(
            f"{shared.path} holds other features than this config's: they are from "
            f"{manifest['backbone']['name']}{_in_keys(manifest, config)}. "
            "Use those, or set data.prepared to a new folder."
        )
    shared.check_settings(_settings(config))
    source = None
    if _is_generated(data):  # Another processor may render them a little differently.
        with building(folder := source_folder(data)):
            shared.fetch_scenes(folder)
        source = read_annotations(data)
    elif data.has_source:
        source = read_undivided(config)
        if source.contents_fingerprint() and not shared.read_contents():
            _leave(shared, "does not say which images it was made from")
            return None

    dataset = shared.fetch()
    stored = dataset.source
    if source and (name := _replaced_image(source, stored)):
        _leave(shared, f"was made from other images than those here, such as {name}")
        return None
    source = _matching(source, stored, shared, data.skip_broken) if source else stored
    precedent = recall(source) if recall else None
    is_known = source.is_divided or (precedent and precedent.record.recall(source))
    if not is_known and not source.photos:
        # A draw without the photos would differ from the one that had them.
        precedent = Precedent(SplitRecord.of(stored), is_own=False)
    source = divided(source, precedent)
    if data.has_source or source.examples != stored.examples:
        dataset = dataset.divided_as(source)
    annotations, contents = dataset.manifest["annotations"], dataset.manifest.get("contents")
    recipe, origin = manifest["preprocessing"], manifest["backbone"]
    return OpenedData(source, annotations, contents, recipe, origin, lambda: dataset)


def _replaced_image(source: Dataset, stored: Dataset) -> str | None:
    """Images are paired through their examples, since their names may have changed too."""
    held = {example.id: example.images for example in stored.examples}
    for example in source.examples:
        for name, theirs in zip(example.images, held.get(example.id, ()), strict=False):
            if len({source.contents.get(name), stored.contents.get(theirs)} - {None}) > 1:
                return name
    return None


def _leave(shared: SharedCopy, reason: str) -> None:
    logger.warning(
        "%s %s, so it is not used. Set data.prepared to a new folder to keep the new features.",
        shared.path,
        reason,
    )


def _matching(source: Dataset, stored: Dataset, shared: SharedCopy, skip_broken: bool) -> Dataset:
    """`source` with the copy's contents, if it has the copy's examples in whichever splits."""
    held = {example.id: example.images for example in stored.examples}
    examples = tuple(e for e in source.examples if e.id in held or not skip_broken)
    if skipped := len(source.examples) - len(examples):
        logger.warning("Skipping %s examples that %s lacks.", f"{skipped:,}", shared.path)
    ours, theirs = ({e.id: tuple(e.cells) for e in each} for each in (examples, stored.examples))
    if ours != theirs:
        raise InputError(
            f"{shared.path} holds other examples or captions than {source.folder}. "
            "Set data.prepared to a new folder."
        )
    # An image may lie in another folder here, or in none.
    contents = {
        name: stored.contents[own]
        for example in examples
        for name, own in zip(example.images, held[example.id], strict=True)
        if own in stored.contents
    }
    return dataclasses.replace(source, examples=examples, contents=contents)


def _has_features_of(config: Config, manifest: Mapping[str, Any], revision: str | None) -> bool:
    recipe, origin = manifest["preprocessing"], manifest["backbone"]
    if is_precomputed(recipe) != bool(path := config.features.path):
        return False
    if path and not exists(as_path(path)):
        return True
    if origin["name"] == config.features.backbone:
        revision = revision or origin["revision"]
    features = open_features(config, revision)
    return features.recipe == recipe and features.origin.get("code") == origin.get("code")


def _settings(config: Config) -> dict[str, Any]:
    keys = ["features.max_regions"] if config.features.path else []
    values = flatten(config)
    keys += [key for key in values if key.startswith("data.scenes.") and _is_generated(config.data)]
    return {key: values[key] for key in keys}


def _in_keys(manifest: Mapping[str, Any], config: Config) -> str:
    if is_precomputed(recipe := manifest["preprocessing"]):
        return ", for which features.path must be set"
    if ("shortcuts" in recipe) != (config.model.options.get("shortcuts") == "all"):
        return f" with model.shortcuts={'all' if 'shortcuts' in recipe else 'none'}"
    if "stage" not in recipe:  # The backbone has no settings.
        return ", as another model or release of jaxcap uses it"
    keys = ("stage", "image_height", "image_width")
    as_it_was = ", as its code and weights were then," if "code" in manifest["backbone"] else ""
    return f"{as_it_was} with " + " ".join(f"features.{key}={recipe[key]}" for key in keys)


def _is_generated(data: DataConfig) -> bool:
    return data.path is None and data.scenes is not None
