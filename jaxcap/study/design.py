"""Drawing the questions: a Latin square of models, over groups that share no photo.

Every model describes the same targets in the same groups. A participant meets each photo once,
since a second caption for a group, or a photo's return, would give an answer away.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from jaxcap.base.errors import InputError
from jaxcap.study.key import Key, Question


def draw_study(
    captions: Mapping[str, Mapping[str, str]],
    groups: Mapping[str, Sequence[str]],
    count: int,
    seed: int,
) -> Key:
    """At most `count` questions, from each model's captions by id and each id's similar ids."""
    rng, models = np.random.default_rng(seed), list(captions)
    described = [id_ for id_ in groups if all(id_ in own for own in captions.values())]
    targets = _separate_targets({id_: groups[id_] for id_ in described}, count, rng)
    if not targets:
        raise InputError(
            "No photo has both a group and a caption from every model. "
            "Evaluate all the models on the same dataset."
        )
    # Each form gets the models equally often, in an order without a pattern.
    shifts = rng.permutation(len(targets)) % len(models)
    questions = []
    for target, shift in zip(targets, shifts, strict=True):
        photos = [target, *groups[target]]
        rng.shuffle(photos)
        authors = models[shift:] + models[:shift]
        shown = [captions[model][target] for model in authors]
        questions.append(Question(photos, photos.index(target) + 1, authors, shown))
    return Key(models, questions)


def _separate_targets(
    groups: Mapping[str, Sequence[str]], count: int, rng: np.random.Generator
) -> list[str]:
    """Random targets whose groups do not overlap."""
    candidates = sorted(id_ for id_, others in groups.items() if others)
    rng.shuffle(candidates)
    targets: list[str] = []
    used: set[str] = set()
    for target in candidates:
        if len(targets) < count and used.isdisjoint(group := [target, *groups[target]]):
            targets.append(target)
            used.update(group)
    return targets
