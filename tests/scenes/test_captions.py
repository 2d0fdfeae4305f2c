import re
from dataclasses import asdict
from random import Random

import numpy as np
import pytest

from jaxcap.metrics.change import has_right_object, has_right_type
from jaxcap.scenes.captions import write_captions
from jaxcap.scenes.sampling import draw_pair
from jaxcap.scenes.scene import CHANGE_TYPES, SYNONYMS
from jaxcap.scenes.settings import SceneSettings

NAME = r"the ((?:\w+ )*?(?:cube|block|box|sphere|ball|cylinder))"
SUBJECT = re.compile(
    rf"{NAME}(?: (left of|right of|in front of|behind) {NAME} in the perspective of the (\w+) )?"
)


@pytest.fixture(scope="module")
def captioned():
    """Crowded scenes, in which some objects have twins."""
    settings = SceneSettings(min_objects=6, max_objects=8, max_camera_angle=90)
    pairs = [draw_pair(Random(seed), CHANGE_TYPES[seed % 6], settings) for seed in range(300)]
    return [(pair, write_captions(Random(seed), pair)) for seed, pair in enumerate(pairs)]


def matching(name, objects):
    def words(item):
        return {w for key, values in SYNONYMS.items() for w in values[getattr(item, key)]}

    return [item for item in objects if set(name.split()) <= words(item)]


def holds(relation, item, landmark, camera):
    first, second = (np.subtract(o.position, camera) for o in (item, landmark))
    forward = -np.array(camera)
    rightward = np.cross(forward, (0, 0, 1))
    is_right = first @ rightward / (first @ forward) > second @ rightward / (second @ forward)
    is_behind = (first - second)[:2] @ forward[:2] > 0
    return {
        "left of": not is_right,
        "right of": is_right,
        "in front of": not is_behind,
        "behind": is_behind,
    }[relation]


@pytest.mark.slow
def test_every_subject_fits_the_changed_object_and_no_other(captioned):
    relations = set()
    for pair, captions in captioned:
        if pair.change_type == "distractor":
            continue
        image = "after" if pair.change_type == "add" else "before"
        view = getattr(pair, image)
        for caption in captions:
            name, relation, place, perspective = SUBJECT.match(caption).groups()
            candidates = matching(name, view.objects)
            if relation:
                relations.add(relation)
                assert len(candidates) > 1
                assert perspective == image
                [landmark] = matching(place, view.objects)
                candidates = [c for c in candidates if holds(relation, c, landmark, view.camera)]
            assert candidates == [pair.old or pair.new], caption
    assert len(relations) == 4


@pytest.mark.slow
def test_captions_are_plain_and_all_different(captioned):
    for pair, captions in captioned:
        assert len(set(captions)) == len(captions) == (9 if pair.old or pair.new else 5)
        assert all(re.fullmatch(r"[a-z]+( [a-z]+)+", caption) for caption in captions)


def test_every_reference_scores_as_right_for_its_own_type_alone(captioned):
    for pair, captions in captioned:
        states = {"before": pair.old and asdict(pair.old), "after": pair.new and asdict(pair.new)}
        change = {"type": pair.change_type, "object": states}
        for tokens in map(str.split, captions):
            kinds = [kind for kind in CHANGE_TYPES if has_right_type(tokens, {"type": kind})]
            assert kinds == [pair.change_type]
            expected = None if pair.change_type == "distractor" else True
            assert has_right_object(tokens, change) is expected
