import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcap.scenes import geometry
from jaxcap.scenes.geometry import Vector
from jaxcap.scenes.scene import SceneObject, camera_frame, screen_position

OBJECTS = [
    SceneObject("cube", "large", "red", "rubber", -1.0, 0.5, rotation=30),
    SceneObject("sphere", "large", "red", "rubber", 0.8, 0.9),
    SceneObject("cylinder", "large", "red", "rubber", 0.4, -1.0),
    SceneObject("cube", "small", "red", "rubber", 2.0, -0.5, rotation=70),
]
SOLIDS = jnp.asarray(geometry.pack_solids(OBJECTS))


def contains(item, points):
    x, y, z = np.moveaxis(points - item.position, -1, 0)
    size = item.half_height
    if item.shape == "sphere":
        return x**2 + y**2 + z**2 < size**2
    if item.shape == "cylinder":
        return (x**2 + y**2 < size**2) & (abs(z) < size)
    turned = (x + 1j * y) * np.exp(-1j * np.radians(item.rotation))
    in_cube = np.max(np.abs([turned.real, turned.imag, z]), axis=0) < size
    return in_cube & (x**2 + y**2 + z**2 < (1.62 * size) ** 2)


def as_vector(points):
    return Vector(*jnp.asarray(points, jnp.float32).T)


def test_hits_agree_with_marching_along_each_ray():
    random = np.random.default_rng(0)
    origins = random.uniform((-5, -5, 1.5), (5, 5, 5), (300, 3))
    directions = random.uniform((-2, -2, 0), (2.5, 2, 1), (300, 3)) - origins
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    steps = np.arange(0, 12, 0.004)
    points = origins[:, None] + steps[:, None] * directions[:, None]
    entries = np.array([np.where(contains(o, points), steps, np.inf).min(1) for o in OBJECTS])
    is_hit = np.isfinite(entries.min(0))

    distance, index = jax.jit(geometry.nearest_hit)(
        SOLIDS, as_vector(origins), as_vector(directions)
    )

    assert set(index.tolist()) == {0, 1, 2, 3, geometry.NO_OBJECT}
    np.testing.assert_array_equal(index[is_hit], entries.argmin(0)[is_hit])
    # Marching can step over the very edge of an object.
    assert np.count_nonzero(index[~is_hit] != geometry.NO_OBJECT) <= 2
    np.testing.assert_allclose(distance[is_hit], entries.min(0)[is_hit], atol=0.005)


def test_a_ray_along_a_cylinders_axis_meets_its_top():
    origins, down = [(0.4, -1, 5), (3, 3, 5)], [(0, 0, -1)] * 2
    distance, index = jax.jit(geometry.nearest_hit)(SOLIDS, as_vector(origins), as_vector(down))
    assert index.tolist() == [2, geometry.NO_OBJECT]
    assert distance[0] == pytest.approx(3.6, abs=1e-4)


@pytest.mark.parametrize(
    ("index", "normal"),
    [
        (0, (np.cos(np.pi / 6), np.sin(np.pi / 6), 0)),
        (0, (0, 0, 1)),
        (1, (2 / 3, -1 / 3, 2 / 3)),
        (2, (0.6, -0.8, 0)),
        (2, (0, 0, 1)),
    ],
)
def test_normals_and_clearances(index, normal):
    item, solid = OBJECTS[index], geometry.solid_at(SOLIDS, index)
    on_surface = item.position + item.half_height * np.array(normal)
    found = geometry.surface_normal(solid, as_vector(on_surface))
    np.testing.assert_allclose([found.x, found.y, found.z], normal, atol=1e-4)
    outside = as_vector(on_surface + 0.25 * np.array(normal))
    assert geometry.clearance(solid, outside) == pytest.approx(0.25, abs=1e-5)


def test_the_ray_through_a_points_screen_position_meets_it():
    camera, point = (-4.0, 7.0, 3.0), (1.0, 2.0, 0.7)
    _, ray = geometry.camera_rays(camera_frame(camera), *screen_position(point, camera))
    expected = np.subtract(point, camera) / np.linalg.norm(np.subtract(point, camera))
    np.testing.assert_allclose([ray.x, ray.y, ray.z], expected, atol=1e-5)


def test_the_frame_is_upright_with_clevrs_field_of_view():
    camera = (0.0, -35.0, 0.0)
    assert screen_position((16, 0, 0), camera) == pytest.approx((0.5, 0), abs=1e-6)
    assert screen_position((0, 0, 8), camera) == pytest.approx((0, -0.25), abs=1e-6)
