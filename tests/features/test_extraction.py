import jax
import numpy as np
import pytest
from PIL import Image

from jaxcap import InputError
from jaxcap.backbones import resnet, winograd
from jaxcap.config import FeaturesConfig
from jaxcap.devices import parallel
from jaxcap.features import extraction, shards
from jaxcap.features.backbone import Backbone
from tests import toys
from tests.reference import assert_close, conv, normal

PIXELS = np.random.default_rng(0).integers(256, size=(45, 16, 24, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def backbone(toy_backbone):
    return Backbone(FeaturesConfig(str(toy_backbone), 1, 16, 24))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for number, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(folder / f"{number:02d}.png")
    return sorted(folder.iterdir())


def entries_of(backbone, files):
    return [entry for (entry,) in backbone.open_files(files)]


def assert_equal_in_float16(actual, expected):
    np.testing.assert_allclose(np.float32(actual), expected, rtol=2**-10, atol=2e-5)


@pytest.mark.parametrize(("height", "width"), [(1, 4), (7, 9)])
def test_winograd_equals_the_plain_convolution(height, width):
    images, kernel = normal(2, height, width, 3), normal(3, 3, 3, 5, seed=1)
    result = jax.jit(winograd.convolve)(images, winograd.transform_kernel(kernel))
    assert_close(result, [conv({"kernel": kernel}, image) for image in images], 1e-4)


@pytest.mark.parametrize("bottleneck", [False, True])
def test_winograd_takes_every_wide_convolution_without_a_stride(bottleneck):
    module, params = resnet.from_pytorch(toys.resnet_tensors([1, 2], bottleneck), stage=2)
    fast, transformed = resnet.with_winograd(module, params)
    expected = jax.eval_shape(fast.init, jax.random.key(0), normal(1, 16, 24, 3))["params"]
    assert jax.tree.map(np.shape, transformed) == jax.tree.map(lambda x: x.shape, expected)
    count = sum(leaf.ndim == 3 for leaf in jax.tree.leaves(transformed))
    assert count == (2 if bottleneck else 5)


@pytest.mark.parametrize(("devices", "many"), [(1, False), (8, False), (1, True)])
def test_features_depend_on_neither_the_devices_nor_the_method(
    backbone, files, monkeypatch, devices, many
):
    monkeypatch.setattr(parallel, "device_count", lambda: devices)
    monkeypatch.setattr(extraction, "_WINOGRAD_IMAGES", len(files) if many else 10**6)
    features = [image.values for image in backbone.read(entries_of(backbone, files))]
    assert_equal_in_float16(features, backbone(PIXELS))


def test_many_images_are_shared_among_all_devices(toy_backbone, files, monkeypatch):
    used, replicate = [], parallel.replicate
    monkeypatch.setattr(parallel, "replicate", lambda x, n: used.append(n) or replicate(x, n))
    backbone = Backbone(FeaturesConfig(str(toy_backbone), 1, 16, 24))
    list(backbone.read(entries_of(backbone, files)))
    assert used == [jax.local_device_count()]


def test_faults_keep_their_places_even_when_they_fill_a_batch(backbone, files, monkeypatch):
    monkeypatch.setattr(parallel, "device_count", lambda: 1)
    broken = {0, 1, 2, 3, 9, 44}
    names = [file.with_suffix(".gone") if n in broken else file for n, file in enumerate(files)]
    results = backbone.read(entries_of(backbone, names))
    for n, (result, expected) in enumerate(zip(results, backbone(PIXELS), strict=True)):
        if n in broken:
            assert f"{n:02d}.gone does not exist" in str(result)
        else:
            assert_equal_in_float16(result.values, expected)


def test_a_resumed_extraction_writes_the_same_bytes(toy_backbone, files, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "device_count", lambda: 1)
    monkeypatch.setattr(shards, "ROWS_PER_SHARD", 18)
    monkeypatch.setattr(extraction, "_WINOGRAD_IMAGES", 18)

    def extract():
        backbone = Backbone(FeaturesConfig(str(toy_backbone), 1, 16, 24))
        shards.write_shards(tmp_path, entries_of(backbone, files), backbone)
        return {file: file.read_bytes() for file in sorted(tmp_path.glob("*.npy"))}

    whole = extract()
    for file in list(whole)[1:]:
        file.unlink()
    assert len(whole) == 3
    assert extract() == whole


def test_features_beyond_float16_are_refused(files, tmp_path):
    tensors = toys.resnet_tensors([1], bottleneck=False)
    tensors["layer1.0.bn2.bias"][0] = 1e5
    backbone = Backbone(FeaturesConfig(str(toys.write_backbone(tmp_path, tensors)), 1, 16, 24))
    with pytest.raises(InputError, match=r"not finite in float16, for .*00\.png"):
        list(backbone.read(entries_of(backbone, files)))
