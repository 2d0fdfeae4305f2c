import jax
import numpy as np
import pytest
from PIL import Image

from jaxcap import InputError
from jaxcap.config import FeaturesConfig
from jaxcap.devices import parallel
from jaxcap.features.extraction import Extractor
from tests import toys
from tests.backbones.outputs import in_float32

PIXELS = np.random.default_rng(0).integers(256, size=(45, 16, 24, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def backbone(toy_backbone):
    return Extractor(FeaturesConfig(str(toy_backbone), 1, 16, 24))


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


def test_an_images_bits_depend_on_neither_its_batch_nor_the_devices(backbone, files):
    def extract(some):
        return np.stack([image.values for image in backbone.read(entries_of(backbone, some))])

    assert_equal_in_float16(features := extract(files), in_float32(backbone, PIXELS))
    for some in (slice(1), slice(3, 6), slice(5, 18)):
        np.testing.assert_array_equal(extract(files[some]), features[some])
    np.testing.assert_array_equal(extract(list(PIXELS[:2])), features[:2])


def test_a_new_number_of_images_compiles_nothing(toy_backbone, files, monkeypatch):
    backbone, traced = Extractor(FeaturesConfig(str(toy_backbone), 1, 16, 24)), []
    apply = backbone.backbone.apply
    monkeypatch.setattr(backbone.backbone, "apply", lambda *xs: traced.append(1) or apply(*xs))
    for count in (1, 2, 3, 7, 9, 20, 45):
        assert len(list(backbone.read(entries_of(backbone, files[:count])))) == count
    assert len(traced) <= 2


def test_many_images_are_shared_among_all_devices(toy_backbone, files, monkeypatch):
    used, replicate = [], parallel.replicate
    monkeypatch.setattr(parallel, "replicate", lambda x, n: used.append(n) or replicate(x, n))
    backbone = Extractor(FeaturesConfig(str(toy_backbone), 1, 16, 24))
    list(backbone.read(entries_of(backbone, files)))
    assert used == [jax.local_device_count()]


def test_faults_keep_their_places_even_when_they_fill_a_batch(backbone, files):
    broken = {*range(8), 9, 44}
    names = [file.with_suffix(".gone") if n in broken else file for n, file in enumerate(files)]
    results = backbone.read(entries_of(backbone, names))
    for n, (result, expected) in enumerate(zip(results, in_float32(backbone, PIXELS), strict=True)):
        if n in broken:
            assert f"{n:02d}.gone does not exist" in str(result)
        else:
            assert_equal_in_float16(result.values, expected)


def test_features_beyond_float16_are_refused(files, tmp_path):
    tensors = toys.resnet_tensors([1], bottleneck=False)
    tensors["layer1.0.bn2.bias"][0] = 1e5
    backbone = Extractor(FeaturesConfig(str(toys.write_backbone(tmp_path, tensors)), 1, 16, 24))
    with pytest.raises(InputError, match=r"not finite in float16, for .*00\.png"):
        list(backbone.read(entries_of(backbone, files)))
