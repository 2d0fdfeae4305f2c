from dataclasses import replace

import numpy as np
import pytest

from jaxcap.scenes import rendering
from jaxcap.scenes.geometry import measure_visibility
from jaxcap.scenes.rendering import LAMP_POSITIONS
from jaxcap.scenes.scene import FOCAL_LENGTH, SceneObject, View, screen_position

WIDTH, HEIGHT = 144, 96
CAMERA = (7.0, -6.0, 5.0)
BALL = SceneObject("sphere", "large", "red", "rubber", 0.0, 0.0)


def render(*objects, camera=CAMERA):
    return rendering.render(View(objects, camera, LAMP_POSITIONS), WIDTH, HEIGHT).astype(int)


def is_red(image):
    return image[..., 0] > 1.5 * image[..., 1]


def test_a_ball_has_the_place_and_area_that_perspective_gives_it():
    ball = replace(BALL, x=1.0, y=0.5)
    rows, columns = np.nonzero(is_red(render(ball)))
    centre = np.array([columns.mean() + 0.5 - WIDTH / 2, rows.mean() + 0.5 - HEIGHT / 2])
    radius = WIDTH * FOCAL_LENGTH * 0.7 / np.linalg.norm(np.subtract(CAMERA, ball.position))
    np.testing.assert_allclose(
        centre, WIDTH * np.array(screen_position(ball.position, CAMERA)), atol=0.4
    )
    assert len(rows) == pytest.approx(np.pi * radius**2, rel=0.07)


def test_a_shadow_falls_away_from_the_key_lamp():
    high_camera = (0.0, -0.1, 11.0)
    darkening = render(camera=high_camera) - render(BALL, camera=high_camera)
    away, towards = darkening[40, 55], darkening[56, 89]
    assert away.min() > towards.max() + 4


@pytest.mark.parametrize("shape", ["cube", "sphere", "cylinder"])
def test_metal_has_more_contrast_than_rubber(shape):
    rubber = replace(BALL, shape=shape)
    inside = render(rubber)[..., 1] < 80
    matte, shiny = (render(o)[inside][:, 0] for o in (rubber, replace(rubber, material="metal")))
    assert shiny.std() > 1.5 * matte.std()


def test_metal_mirrors_a_neighbour_and_rubber_does_not():
    neighbour = replace(BALL, x=1.3, y=1.1)
    for material, mirrors in ("metal", True), ("rubber", False):
        ball = replace(BALL, color="gray", material=material)
        on_ball = is_red(render(BALL)) & ~is_red(render(neighbour))
        on_ball &= np.roll(on_ball, -1, axis=1)
        assert (is_red(render(ball, neighbour)) & on_ball).any() == mirrors


def test_edges_are_smoothed(monkeypatch):
    def blended_pixels():
        green = render(BALL)[..., 1]
        return ((green > 80) & (green < 95)).sum()

    smooth = blended_pixels()
    monkeypatch.setattr(rendering, "_EDGE_CONTRAST", 255)
    assert smooth > blended_pixels() + 10


def test_the_image_does_not_depend_on_how_rays_are_batched(monkeypatch):
    objects = BALL, SceneObject("cube", "large", "cyan", "metal", 1.5, 1.5)
    expected = render(*objects)
    monkeypatch.setattr(rendering, "_RAYS_PER_CALL", 1024)
    np.testing.assert_allclose(render(*objects), expected, atol=1)


def test_visibility_agrees_with_rendered_pixels():
    beside = SceneObject("cylinder", "large", "blue", "rubber", -3.0, -3.0)
    covering = [replace(beside, x=1.6, y=-0.7), replace(beside, x=1.2, y=-1.0)]
    layouts = [[BALL, other] for other in (beside, *covering)]
    layouts.append([replace(BALL, x=8.0, y=8.0), beside])
    pixels = np.array([is_red(render(*objects)).sum() for objects in layouts])

    seen = measure_visibility([(objects, CAMERA) for objects in layouts], HEIGHT / WIDTH)

    assert pixels[0] > pixels[1] > pixels[2] > pixels[3] == 0
    np.testing.assert_allclose(seen.share_of_object[:, 0], pixels / pixels[0], atol=0.1)
    np.testing.assert_allclose(seen.share_of_frame[:, 0], pixels / (WIDTH * HEIGHT), atol=0.003)
