"""Joining captions, attention and small copies of the images into what the report draws."""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from jaxcap.base.files import PathLike
from jaxcap.datasets import Example
from jaxcap.features.grids import FeatureStore
from jaxcap.images.loading import load_thumbnail
from jaxcap.inference.attention import read_attention
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.inference.evaluation import Evaluation
from jaxcap.inference.example_choice import choose_typical, choose_worst, judge
from jaxcap.metrics.distinctiveness import distinctive_words
from jaxcap.metrics.names import SCORED_NEIGHBOURS
from jaxcap.report import gallery
from jaxcap.report.examples import draw_examples
from jaxcap.report.gallery import Gallery, Illustration, Picture
from jaxcap.text.tokenizer import words_of

logger = logging.getLogger(__name__)

_LONGEST_SIDE = 320
_MOST_IN_A_FIGURE = 6


def draw_captions(
    model: CaptionModel,
    params: Any,
    store: FeatureStore,
    groups: np.ndarray,
    images: Sequence[PathLike],
    captions: Sequence[str],
) -> Figure:
    """The report's figure for a user's own images, one example below the other.

    Args:
      groups: `[N, S, I]` rows of `store`, as `CaptionModel.describe` took them.
      images: The file of each row.
      captions: What `CaptionModel.describe` returned.
    """
    if len(groups) > _MOST_IN_A_FIGURE:
        logger.info("The figure shows the first %d of %d captions.", _MOST_IN_A_FIGURE, len(groups))
    examples = [
        Example(str(place), "", tuple(str(images[row]) for row in rows), ())
        for place, rows in enumerate(groups[:, 0])
    ]
    predictions = {e.id: caption for e, caption in zip(examples, captions, strict=True)}
    places = list(range(len(groups)))[:_MOST_IN_A_FIGURE]
    members = _members(examples, groups, places)
    return draw_examples(
        _illustrate(model, params, store, groups[places], members, predictions, None)
    )


def store_gallery(run: Path, step: int, evaluation: Evaluation, images: Path) -> None:
    """Writes the run's `examples/`. `images` is the dataset's folder."""
    if evaluation.origin is None:
        return  # VSE++ writes no captions.
    model, params, store, split, rows = evaluation.origin
    outcomes = judge(split.captioned().examples, evaluation.predictions)
    typical = choose_typical(outcomes)
    worst = choose_worst(outcomes, besides=typical)
    place_of = {example.id: place for place, example in enumerate(split.examples)}
    ids = typical + worst
    places = [place_of[id_] for id_ in ids]

    members = _members(split.examples, rows, places)
    if evaluation.groups and rows.shape[1] == 1:  # The model saw no group, but is scored in one.
        groups = [[id_, *evaluation.groups[id_]] for id_ in ids]
        members = [[split.examples[place_of[id_]] for id_ in group] for group in groups]
    shown = _illustrate(model, params, store, rows[places], members, evaluation.predictions, images)
    shown = [dataclasses.replace(one, is_worst=one.id in worst) for one in shown]
    is_generated = (images / "generator.json").exists()
    Gallery(split.name, step, is_generated, outcomes, shown).save(run / gallery.FOLDER)


def _members(
    examples: Sequence[Example], groups: np.ndarray, places: Sequence[int]
) -> list[list[Example]]:
    """The examples at `places`, each followed by the nearest of those that it was seen with."""
    owner = dict(zip(groups[:, 0, 0].tolist(), examples, strict=True))
    neighbours = groups[:, 1 : 1 + SCORED_NEIGHBOURS, 0]
    return [[examples[place], *(owner[row] for row in neighbours[place])] for place in places]


def _illustrate(
    model: CaptionModel,
    params: Any,
    store: FeatureStore,
    groups: np.ndarray,
    members: Sequence[Sequence[Example]],
    predictions: Mapping[str, str],
    folder: Path | None,
) -> list[Illustration]:
    captions = [predictions[group[0].id] for group in members]
    attention = read_attention(model, params, store.take(groups), captions)
    pixels = functools.cache(lambda name: _thumbnail(folder / name if folder else name))
    is_pair = groups.shape[2] == 2

    def pictures(group: Sequence[Example]) -> list[Picture]:
        if is_pair:
            return [Picture(Path(name).name, pixels(name)) for name in group[0].images]
        names = [member.images[0] for member in group]
        marked = _distinctive([member.captions or [predictions[member.id]] for member in group])
        return [
            Picture(Path(name).name, pixels(name), predictions[member.id], words)
            for member, name, words in zip(group, names, marked, strict=True)
        ]

    return [
        Illustration(
            id=group[0].id,
            is_pair=is_pair,
            pictures=pictures(group),
            caption=caption,
            references=list(group[0].captions),
            **seen._asdict(),
        )
        for group, caption, seen in zip(members, captions, attention, strict=True)
    ]


def _distinctive(captions: Sequence[Sequence[str]]) -> list[list[str]]:
    """For each photo's captions, the words that no other photo's have."""
    words = [{word for caption in own for word in words_of(caption)} for own in captions]
    return [
        sorted(distinctive_words(own, words[:place] + words[place + 1 :]))
        for place, own in enumerate(words)
    ]


def _thumbnail(file: PathLike) -> np.ndarray | None:
    try:
        return load_thumbnail(file, _LONGEST_SIDE)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None  # Precomputed features need no image files.
