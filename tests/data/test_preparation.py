import json

import numpy as np
import pytest

from jaxcap import InputError
from jaxcap.config import FeaturesConfig
from jaxcap.data import shards
from jaxcap.data.preparation import prepare
from jaxcap.data.prepared import PreparedDataset
from jaxcap.datasets import read_dataset
from jaxcap.features.backbone import Backbone
from tests import toys
from tests.reference import assert_close


@pytest.fixture
def backbone(toy_backbone, monkeypatch):
    """Counts in `extracted` the images that it is given, and fills shards of 16 rows."""
    monkeypatch.setattr(shards, "ROWS_PER_SHARD", 16)
    backbone = Backbone(FeaturesConfig(str(toy_backbone), 2, 32, 48))
    extract, backbone.extracted = backbone.extract, []
    backbone.extract = lambda paths: backbone.extracted.extend(paths) or extract(paths)
    return backbone


def test_examples_come_back_whole_and_in_order_with_their_own_features(tmp_path, backbone):
    captions_file = toys.write_pairs(tmp_path) / "captions.json"
    captions = json.loads(captions_file.read_text()) | {"1": [], "2": ["Größe\n𝟚", ""]}
    captions_file.write_text(json.dumps(captions))
    source = read_dataset(tmp_path)
    dataset = prepare(source, backbone)
    splits = [dataset.split(name) for name in toys.SPLIT_SIZES]
    assert tuple(example for split in splits for example in split.examples) == source.examples

    test = splits[2]
    (expected,) = backbone.extract([tmp_path / name for name in test.examples[-1].images])
    assert expected.shape == (2, 4, 6, 128)
    assert_close(dataset.features[test.rows[-1]], expected, 2e-3)
    training = np.float64(dataset.features[splits[0].rows])
    assert_close(dataset.statistics.mean, training.mean((0, 1, 2, 3)))


def test_the_cache_is_reused_until_an_image_changes(tmp_path, backbone):
    source = read_dataset(toys.write_photos(tmp_path))
    first = prepare(source, backbone).folder
    backbone.extracted.clear()
    assert prepare(source, backbone).folder == first
    assert not backbone.extracted
    toys.write_image(tmp_path / "images/3.jpg", "red", np.random.default_rng(1))
    assert prepare(source, backbone).folder != first


def test_an_interrupted_preparation_keeps_its_finished_shards(tmp_path, backbone):
    source, counting = read_dataset(toys.write_photos(tmp_path)), backbone.extract

    def interrupted(paths):
        if len(backbone.extracted) == 32:
            raise KeyboardInterrupt
        return counting(paths)

    backbone.extract = interrupted
    with pytest.raises(KeyboardInterrupt):
        prepare(source, backbone)
    backbone.extract = counting
    assert len(prepare(source, backbone).features) == len(backbone.extracted) == 67


def test_mending_a_broken_image_costs_only_its_shard(tmp_path, backbone):
    source = read_dataset(toys.write_photos(tmp_path))
    (tmp_path / "images/66.jpg").write_text("broken")
    with pytest.raises(InputError, match=r"66\.jpg"):
        prepare(source, backbone)
    backbone.extracted.clear()
    for name in ("0.jpg", "66.jpg"):
        toys.write_image(tmp_path / "images" / name, "red", np.random.default_rng(1))
    assert len(prepare(source, backbone).features) == 67
    assert len(backbone.extracted) == 16 + 3


def test_missing_images_are_found_before_any_is_extracted(tmp_path, backbone):
    toys.write_photos(tmp_path)
    for name in ("60.jpg", "61.jpg"):
        (tmp_path / "images" / name).unlink()
    with pytest.raises(InputError, match=r"60\.jpg is missing, as are 1 more"):
        prepare(read_dataset(tmp_path), backbone)
    assert not backbone.extracted


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "prepared.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="Upgrade jaxcap"):
        PreparedDataset(tmp_path)
