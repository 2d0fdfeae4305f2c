"""The matching, on made-up pixels and features whose truth is known."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from jaxcap.matching import pixels
from jaxcap.matching.alignment import Alignment, align, fit_homography, pixels_agree
from jaxcap.matching.calibration import Calibration
from jaxcap.matching.evidence import gather_evidence
from jaxcap.matching.places import find_places
from jaxcap.matching.views import View, centres, fitted
from jaxcap.matching.zoom import find_zoom

ROWS, COLUMNS = 12, 16
STILL = Alignment(np.eye(3), 1.0, True, np.zeros(9))


def unit(x):
    return (x / np.linalg.norm(x, axis=-1, keepdims=True)).astype(np.float32)


def world(seed, rows=ROWS, columns=COLUMNS):
    random = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(random.normal(size=(14 * rows, 14 * columns, 3)), (3, 3, 1))
    image = (110 + 35 * noise / noise.std()).clip(0, 255).astype(np.uint8)
    return View(image, unit(random.normal(size=(3, rows, columns, 32))))


def window(view, top, left):
    image = view.pixels[14 * top : 14 * (top + ROWS), 14 * left : 14 * (left + COLUMNS)]
    return View(image, view.features[:, top : top + ROWS, left : left + COLUMNS])


@pytest.mark.parametrize("seed", range(5))
def test_a_homography_is_recovered_and_weightless_points_are_ignored(seed):
    random = np.random.default_rng(seed)
    matrix = np.eye(3) + random.normal(size=(3, 3)) * [
        [0.1, 0.1, 2],
        [0.1, 0.1, 2],
        [1e-3, 1e-3, 0],
    ]
    sources = random.uniform(0, 30, (20, 2))
    mapped = np.c_[sources, np.ones(20)] @ matrix.T
    targets = mapped[:, :2] / mapped[:, 2:]
    np.testing.assert_allclose(pixels.project(matrix, sources), targets)
    targets[:5] += 9
    found = fit_homography(sources, targets, np.arange(20) >= 5)
    np.testing.assert_allclose(found, matrix, atol=1e-6)


def test_likeness_is_twice_the_covariance_over_the_variances_and_the_noise():
    own, other = (pixels.logarithms(world(seed).pixels) for seed in (0, 1))
    likeness = np.asarray(pixels.likeness_by_shift(own, other, np.eye(3)))
    for dy, dx, row, column in (0, 0, 0, 0), (-3, 2, 4, 9), (4, -4, 10, 1):
        a = own.mean(-1)[7 * row :, 7 * column :][:7, :7].ravel()
        b = other.mean(-1)[7 * row + dy :, 7 * column + dx :][:7, :7].ravel()
        expected = 2 * np.cov(a, b, bias=True)[0, 1] / (a.var() + b.var() + pixels.NOISE)
        assert likeness[4 + dy, 4 + dx, row, column] == pytest.approx(expected, abs=1e-3)


def test_a_shifted_and_darkened_view_is_aligned_exactly():
    scene = world(0, 20, 24)
    first, second = window(scene, 1, 5), window(scene, 3, 2)
    alignment = align(first, second._replace(pixels=second.pixels // 2))
    points = centres(ROWS, COLUMNS)[2:, :-3]
    assert alignment.is_exact
    np.testing.assert_allclose(
        pixels.project(alignment.matrix, points) - points,
        np.broadcast_to([3, -2], points.shape),
        atol=0.05,
    )


def test_unrelated_views_are_not_aligned_exactly():
    assert not align(world(0), world(1)).is_exact


def test_uneven_light_is_no_difference_but_a_small_spot_is():
    image = world(0).pixels
    lit = (image * np.linspace(0.6, 1, image.shape[1])[:, None] * [1, 0.9, 0.8]).astype(np.uint8)
    assert pixels_agree(image, lit, np.eye(3))
    lit[70:80, 100:110] = 220, 30, 30
    assert not pixels_agree(image, lit, np.eye(3))


def test_a_new_colour_alone_is_the_costliest_match_in_both_views():
    first = world(0)
    second = first._replace(pixels=first.pixels.copy())
    second.pixels[42:56, 70:84, 1:] //= 3
    for signs in gather_evidence(first, second, STILL):
        assert np.isfinite(signs).all()
        assert np.unravel_index(signs[..., 0].argmax(), (ROWS, COLUMNS)) == (3, 5)


def test_heat_is_a_network_with_one_hidden_layer():
    random = np.random.default_rng(0)
    hidden, change, signs = (random.normal(size=shape) for shape in ((4, 5), (6,), (7, 3)))
    units = np.maximum(np.c_[signs, np.ones(7)] @ hidden, 0)
    expected = np.c_[units, np.ones(7)] @ change
    np.testing.assert_allclose(Calibration(hidden, change, None).heat(signs), expected)


def floor_with(*things):
    """Each thing is its row, its column and its seed, and is two patches wide."""
    features = np.broadcast_to(world(0).features[:, :1, :1], (3, ROWS, COLUMNS, 32)).copy()
    for row, column, seed in things:
        features[:, row : row + 2, column : column + 2] = world(seed).features[:, :1, :1]
    return View(np.full((14 * ROWS, 14 * COLUMNS, 3), 99, np.uint8), features)


HERE, THERE = (3, 2, 5, 4), (11, 8, 13, 10)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([], [(2, 3, 1)], {("added", HERE, HERE)}),
        ([(2, 3, 1)], [], {("removed", HERE, HERE)}),
        ([(2, 3, 1)], [(2, 3, 2)], {("altered", HERE, HERE)}),
        ([(2, 3, 1)], [(8, 11, 1)], {("moved", HERE, THERE)}),
        ([(2, 3, 1)], [(8, 11, 2)], {("removed", HERE, HERE), ("added", THERE, THERE)}),
    ],
)
def test_the_kind_of_a_change_follows_from_where_a_thing_stands_out(before, after, expected):
    heat = np.full((ROWS, COLUMNS), -9.0)
    for row, column, _ in before + after:
        heat[row : row + 2, column : column + 2] = 2
    places = find_places([floor_with(*before), floor_with(*after)], [heat, heat], STILL)
    assert {(place.kind, place.box_before, place.box_after) for place in places} == expected
    expected = 1 / (1 + np.exp(-2 - np.log(4) / 2))
    assert [place.confidence for place in places] == pytest.approx([expected] * len(places))


def kinds_of_a_far_move(before, after):
    heat = np.full((ROWS, COLUMNS), -9.0)
    heat[2:4, 3:5] = heat[8:10, 11:13] = 2
    return {place.kind for place in find_places([before, after], [heat, heat], STILL)}


def test_a_thing_is_known_again_although_its_features_tell_of_its_new_place():
    views = floor_with((2, 3, 1)), floor_with((8, 11, 1))
    for view in views:
        view.features[:, :, COLUMNS // 2 :] += 2 * world(3).features[:, :1, :1]
    assert kinds_of_a_far_move(*views) == {"moved"}


@pytest.mark.parametrize(
    ("colour", "expected"), [((170, 50, 45), {"moved"}), ((70, 90, 120), {"removed", "added"})]
)
def test_a_thing_of_another_colour_is_another_thing(colour, expected):
    before, after = floor_with((2, 3, 1)), floor_with((8, 11, 1))
    before.pixels[28:56, 42:70], after.pixels[112:140, 154:182] = (130, 40, 40), colour
    assert kinds_of_a_far_move(before, after) == expected


def test_a_moves_mask_covers_where_the_thing_was_and_where_it_is():
    heat = np.full((ROWS, COLUMNS), -9.0)
    heat[2:4, 3:5] = heat[8:10, 11:13] = 2
    (place,) = find_places([floor_with((2, 3, 1)), floor_with((8, 11, 1))], [heat, heat], STILL)
    assert (place.vacated, place.mask_box) == (HERE, (3, 2, 13, 10))
    np.testing.assert_array_equal(place.mask, heat[2:10, 3:13] > 0)


@pytest.mark.parametrize("zoom", [1.4, 2, 3.5])
def test_a_close_photo_is_found_within_a_wide_one_and_another_is_not(zoom):
    wide, other = (
        Image.fromarray(cells).resize((600, 400), Image.Resampling.BICUBIC)
        for cells in np.random.default_rng(0).integers(256, size=(2, 30, 45), dtype=np.uint8)
    )
    shares = np.array([0.2, 0.1, 0.2 + 1 / zoom, 0.1 + 1 / zoom])
    close = wide.resize((450, 300), box=tuple(shares * (600, 400, 600, 400)))
    wider, box = find_zoom([close, wide])
    assert wider == 1
    np.testing.assert_allclose(box, shares, atol=0.025)
    assert find_zoom([wide, other]) is None


def test_each_photo_gets_the_grid_nearest_to_its_proportions():
    photos = [Image.new("RGB", size) for size in ((4000, 3000), (9, 16), (1, 1), (5000, 10))]
    assert [each.shape[:2] for each in fitted(photos)] == [
        (336, 448),
        (504, 294),
        (392, 392),
        (294, 504),
    ]
