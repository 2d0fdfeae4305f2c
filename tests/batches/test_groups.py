import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxcap.batches import search
from jaxcap.batches.groups import draw_groups
from jaxcap.batches.search import best_matches, nearest_neighbours
from tests.reference import cosine, normal


@pytest.mark.parametrize("count", [0, 4, 99])
def test_neighbours_found_in_blocks_are_the_nearest_by_cosine(monkeypatch, count):
    monkeypatch.setattr(search, "_SIMILARITIES_PER_BLOCK", 100)
    vectors = normal(23, 5)
    for image, found in enumerate(nearest_neighbours(vectors, count)):
        others = sorted(set(range(23)) - {image}, key=lambda o: -cosine(vectors[image], vectors[o]))
        assert found.tolist() == others[:count]


def test_a_photo_matches_as_well_as_the_best_of_its_captions(monkeypatch):
    monkeypatch.setattr(search, "_SIMILARITIES_PER_BLOCK", 50)
    counts = np.array([2, 5, 2, 3, 2, 2, 4, 2, 7, 2, 3])
    photos, captions = normal(11, 5), normal(counts.sum(), 5, seed=1)
    owned = np.split(captions, np.cumsum(counts)[:-1])
    found = best_matches(photos, captions, 4, keys_per_item=counts, skip_own=True)
    for photo, vector in enumerate(photos):
        others = sorted(set(range(11)) - {photo}, key=lambda o: -max(owned[o] @ vector))
        assert found[photo].tolist() == others[:4]


def test_an_image_is_not_its_own_neighbour_even_among_copies():
    assert nearest_neighbours(np.ones((2, 3)), 5).tolist() == [[1], [0]]


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.integers(6, 60), st.integers(2, 6), st.integers(5, 60), st.integers(0, 99))
def test_every_image_is_a_target_once_an_epoch(images, size, candidates, seed):
    neighbours = nearest_neighbours(normal(images, 3, seed=seed), candidates)
    members, is_target = draw_groups(neighbours, size, np.random.default_rng(seed))
    assert sorted(members[is_target]) == list(range(images))
    for (first, *others), targets in zip(members, is_target, strict=True):
        assert len({first, *others}) == size
        if not targets.all():
            assert targets.tolist() == [True] + [False] * (size - 1)
            assert others == neighbours[first, : size - 1].tolist()


def test_groups_follow_clusters_and_are_redrawn():
    cluster = np.arange(36) // 12
    neighbours = nearest_neighbours(np.eye(3)[cluster] + 0.05 * normal(36, 3), 20)
    epochs = [draw_groups(neighbours, 6, np.random.default_rng(epoch))[0] for epoch in range(2)]
    for members in epochs:
        assert (cluster[members] == cluster[members[:, :1]]).all()
    assert set(map(frozenset, epochs[0])) != set(map(frozenset, epochs[1]))
