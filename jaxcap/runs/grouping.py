"""Opening what `data.groups` names: a VSE++ run, or a file of fixed groups."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from jaxcap.data.similarity import FixedGroups, Similarity, by_features
from jaxcap.errors import InputError
from jaxcap.models.registry import is_retrieval
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.retriever import Retriever
from jaxcap.runs.trained import Trained

if TYPE_CHECKING:
    from jaxcap.data.prepared import PreparedDataset


def open_similarity(source: Path | None, dataset: "PreparedDataset") -> Similarity:
    if source is None:
        return by_features
    if source.suffix == ".json":
        return FixedGroups(source)
    folder = RunFolder(source)
    trained = Trained.load(folder)
    if not is_retrieval(trained.config.model.name):
        raise InputError(
            f"data.groups needs a run of VSE++, and {source} is one of "
            f"{trained.config.model.name}. Name a config such as flickr8k/vsepp, or its run."
        )
    folder.check_same_features(dataset.manifest["preprocessing"])
    retriever = Retriever(trained.config, trained.vocabulary, trained.statistics)
    return functools.partial(retriever.neighbours, trained.params, dataset.pooled)
