"""Opening what `data.groups` names: a VSE++ run, or a file of fixed groups."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from jaxcap.base.errors import InputError
from jaxcap.base.files import exists
from jaxcap.batches.groups import FixedGroups, Similarity, by_features
from jaxcap.config import Config, load_config
from jaxcap.config.registry import is_retrieval
from jaxcap.inference.retriever import Retriever
from jaxcap.inference.trained import Trained
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.neighbours import KeptGroups, stored_in

if TYPE_CHECKING:
    from jaxcap.features.prepared import PreparedDataset


def similarity_of(
    folder: RunFolder, config: Config, dataset: "PreparedDataset", *, store: bool
) -> Similarity:
    """The run's own similar photos. With `store`, those that it lacks are added to it."""
    source = folder.groups_source(config)
    opened = functools.cache(lambda: open_similarity(source, dataset))
    if source is not None and source.suffix == ".json":
        return opened()
    return stored_in(folder, lambda *search: opened()(*search), dataset.contents, store=store)


def open_similarity(source: Path | None, dataset: "PreparedDataset") -> Similarity:
    if source is None:
        return by_features
    if source.suffix == ".json":
        return FixedGroups(source)
    check_is_vsepp(folder := RunFolder(source))
    folder.check_same_features(dataset.manifest["preprocessing"])
    trained = Trained.load(folder)
    retriever = Retriever(trained.config, trained.vocabulary, trained.statistics)
    own = functools.partial(retriever.neighbours, trained.params, dataset.pooled)
    if exists(folder.kept_groups_file):
        kept = KeptGroups.load(folder.kept_groups_file)
        if kept.annotations == dataset.manifest["annotations"]:
            return kept.ahead_of(own)
    return own


def check_is_vsepp(folder: RunFolder) -> None:
    folder.check_has_checkpoint()
    if not is_retrieval(name := load_config(folder.config_file).model.name):
        raise InputError(
            f"data.groups needs a run of VSE++, and {folder.path} is one of {name}. "
            "Name a run of a config such as flickr8k/vsepp."
        )
