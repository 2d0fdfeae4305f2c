"""Joining captions, attention and small copies of the images into what the report draws."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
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
from jaxcap.metrics import score_in_detail
from jaxcap.metrics.change import has_right_type
from jaxcap.metrics.distinctiveness import distinctive_words
from jaxcap.metrics.names import SCORED_NEIGHBOURS
from jaxcap.report import gallery
from jaxcap.report.examples import draw_examples
from jaxcap.report.gallery import Gallery, Illustration, Outcome, Picture
from jaxcap.scenes.scene import CHANGE_TYPES
from jaxcap.text.tokenizer import words_of

logger = logging.getLogger(__name__)

_LONGEST_SIDE = 320
_MOST_IN_A_FIGURE = 6


_TYPICAL = 3
_WORST = 3


def draw_captions(
    model: CaptionModel,
    store: FeatureStore,
    groups: np.ndarray,
    images: Sequence[PathLike],
    captions: Sequence[str],
    pixels: Mapping[str, Any] | None = None,
) -> Figure:
    """The report's figure for a user's own images, one example below the other.

    Args:
      groups: `[N, S, I]` rows of `store`, as `CaptionModel.generate` took them.
      images: The file of each row.
      captions: The texts that it returned.
      pixels: What each name in `images` stands for, if that is no path.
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
        _illustrate(
            model,
            store,
            groups[places],
            members,
            predictions,
            lambda name: (pixels or {}).get(name, name),
        )
    )


def store_gallery(run: Path, step: int, evaluation: Evaluation, images: Path) -> None:
    """Writes the run's `examples/`. `images` is the dataset's folder."""
    if evaluation.origin is None:
        return  # VSE++ writes no captions.
    model, store, split, rows = evaluation.origin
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
    shown = _illustrate(
        model, store, rows[places], members, evaluation.predictions, lambda name: images / name
    )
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
    store: FeatureStore,
    groups: np.ndarray,
    members: Sequence[Sequence[Example]],
    predictions: Mapping[str, str],
    image_of: Callable[[str], Any],
) -> list[Illustration]:
    captions = [predictions[group[0].id] for group in members]
    attention = read_attention(model, store.take(groups), captions)
    pixels = functools.cache(lambda name: _thumbnail(image_of(name)))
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


def _thumbnail(file: Any) -> np.ndarray | None:
    try:
        return load_thumbnail(file, _LONGEST_SIDE)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None  # Precomputed features need no image files.


def judge(examples: Sequence[Example], predictions: Mapping[str, str]) -> dict[str, Outcome]:
    scores = score_in_detail(
        {example.id: predictions[example.id] for example in examples},
        {example.id: example.captions for example in examples},
        metrics=["cider"],
        per_example=True,
    ).per_example
    stated_type = functools.cache(_stated_type)
    outcomes = {}
    for example in examples:
        caption, change = predictions[example.id], example.metadata.get("change", {})
        outcomes[example.id] = Outcome(
            caption,
            scores[example.id]["cider"],
            change.get("type"),
            stated_type(caption) if change else None,
            _camera_distance(change.get("cameras")),
        )
    return outcomes


def choose_typical(outcomes: Mapping[str, Outcome]) -> list[str]:
    """The first of each type of change, or some spread over the split.

    Scores play no part, so the choice flatters no model and is the same for every run.
    """
    ids = list(outcomes)
    first_of = {outcomes[id_].true_type: id_ for id_ in reversed(ids)}
    by_type = [first_of[kind] for kind in CHANGE_TYPES if kind in first_of]
    spread = [ids[part * len(ids) // _TYPICAL] for part in range(_TYPICAL)]
    return list(dict.fromkeys(by_type + spread))[: max(len(by_type), _TYPICAL)]


def choose_worst(outcomes: Mapping[str, Outcome], besides: Sequence[str]) -> list[str]:
    others = (id_ for id_ in outcomes if id_ not in besides)
    return sorted(others, key=lambda id_: outcomes[id_].cider)[:_WORST]


def _stated_type(caption: str) -> str | None:
    tokens = words_of(caption)
    return next((kind for kind in CHANGE_TYPES if has_right_type(tokens, {"type": kind})), None)


def _camera_distance(cameras: Any) -> float | None:
    """One minus the cosine between the two positions, as in VACC's Figure 3."""
    try:
        before, after = (np.array(cameras[name], float).reshape(3) for name in ("before", "after"))
    except (KeyError, TypeError, ValueError):
        return None  # A user's scenes.json need not describe cameras as the generator does.
    lengths = np.linalg.norm(before) * np.linalg.norm(after)
    return max(0.0, float(1 - before @ after / lengths)) if 0 < lengths < np.inf else None
