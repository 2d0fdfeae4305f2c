import json
import logging
import os
import shutil
import struct
import types
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from jaxcap import InputError, load_config
from jaxcap.config import FeaturesConfig
from jaxcap.datasets import read_dataset
from jaxcap.features import shards
from jaxcap.features.extraction import Extractor
from jaxcap.features.precomputed import Importer
from jaxcap.features.preparation import open_inputs, prepare, read_annotations
from jaxcap.features.statistics import FeatureStatistics
from tests import toys
from tests.features import formats
from tests.reference import assert_close


@pytest.fixture(autouse=True)
def empty_cache(tmp_path_factory, monkeypatch):
    """The tests write the same images, which the cache would recognise."""
    monkeypatch.setenv("JAXCAP_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def backbone(toy_backbone, monkeypatch):
    """Counts in `extracted` the images that it is given, and fills shards of 16 rows."""
    monkeypatch.setattr(shards, "ROWS_PER_SHARD", 16)
    backbone = Extractor(FeaturesConfig(str(toy_backbone), 2, 32, 48))
    read, backbone.extracted = backbone.read, []
    backbone.read = lambda entries: backbone.extracted.extend(entries) or read(entries)
    return backbone


def cut_short(file):
    """Leaves the header sound, so that only decoding shows the damage."""
    file.write_bytes(file.read_bytes()[:-50])


def test_examples_come_back_whole_and_in_order_with_their_own_features(tmp_path, backbone):
    captions_file = toys.write_pairs(tmp_path) / "captions.json"
    captions = json.loads(captions_file.read_text()) | {"1": [], "2": ["Größe\n𝟚", ""]}
    captions_file.write_text(json.dumps(captions))
    source = read_dataset(tmp_path)
    dataset = prepare(source, backbone)
    splits = [dataset.split(name) for name in toys.SPLIT_SIZES]
    assert tuple(example for split in splits for example in split.examples) == source.examples

    test = splits[2]
    entries = backbone.locate(tmp_path, test.examples[-1].images)
    expected = np.stack([image.values for image in backbone.read(entries)])
    assert expected.shape == (2, 4, 6, 128)
    assert_close(dataset.features.take(test.rows[-1]).values, expected, 2e-3)
    training = np.float64(dataset.features.take(splits[0].rows).values)
    assert_close(dataset.statistics.mean, training.mean((0, 1, 2, 3)))


def test_only_a_new_photo_is_extracted_whatever_happens_to_the_table(tmp_path, backbone):
    rng, rows = np.random.default_rng(0), [f"{n}.png,a wall,train" for n in range(40)]
    for number in range(41):
        toys.write_image(tmp_path / f"{number}.png", "red", rng)

    def extracted_for(rows):
        (table := tmp_path / "t.csv").write_text("\n".join(["image,caption,split", *rows]))
        backbone.extracted.clear()
        assert len(prepare(read_dataset(table), backbone).features) == len(rows)
        return [Path(entry.address).name for entry in backbone.extracted]

    assert len(extracted_for(rows)) == 40
    assert extracted_for(["40.png,new,train", "0.png,edited,train", *rows[1:]]) == ["40.png"]
    assert extracted_for([row.replace("train", "test") for row in rows[20:]] + rows[:20]) == []
    toys.write_image(tmp_path / "3.png", "blue", rng)
    assert extracted_for(rows) == ["3.png"]


def test_statistics_are_measured_again_only_for_other_training_images(tmp_path, backbone):
    source = read_dataset(toys.write_photos(tmp_path))
    first = prepare(source, backbone)
    expected = FeatureStatistics.measure(first.features.take(np.arange(48)).values)
    np.testing.assert_equal(vars(first.statistics), vars(expected))
    with mock.patch.object(FeatureStatistics, "measure", return_value=expected) as measure:
        prepare(source.with_splits({"66.jpg": "val"}), backbone)
        measure.assert_not_called()
        prepare(source.with_splits({"66.jpg": "train"}), backbone)
        measure.assert_called_once()


def test_an_interrupted_preparation_keeps_all_that_it_has_made(tmp_path, backbone):
    source, counting = read_dataset(toys.write_photos(tmp_path)), backbone.read

    def interrupted(entries):
        yield from counting(entries[:20])
        raise KeyboardInterrupt

    backbone.read = interrupted
    with pytest.raises(KeyboardInterrupt):
        prepare(source, backbone)
    backbone.read = counting
    assert len(prepare(source, backbone).features) == len(backbone.extracted) == 67


def test_mending_a_broken_image_costs_only_that_image(tmp_path, backbone):
    source = read_dataset(toys.write_photos(tmp_path))
    cut_short(tmp_path / "images/66.jpg")
    with pytest.raises(InputError, match=r"66\.jpg.*data\.skip_broken"):
        prepare(source, backbone)
    backbone.extracted.clear()
    toys.write_image(tmp_path / "images/66.jpg", "red", np.random.default_rng(1))
    assert len(prepare(source, backbone).features) == 67
    assert len(backbone.extracted) == 1


def test_missing_images_are_found_before_any_is_extracted(tmp_path, backbone):
    toys.write_photos(tmp_path)
    for name in ("60.jpg", "61.jpg"):
        (tmp_path / "images" / name).unlink()
    with pytest.raises(InputError, match=r"60\.jpg is missing, as are 1 more: .*61\.jpg"):
        prepare(read_dataset(tmp_path), backbone)
    assert not backbone.extracted


def test_an_image_that_is_too_large_is_found_before_any_is_extracted(tmp_path, backbone):
    source = read_dataset(toys.write_pairs(tmp_path))
    content = (tmp_path / "aft/66.png").read_bytes()
    for size in ((20_000, 13_000), (70_000, 1)):
        header = b"IHDR" + struct.pack(">II", *size) + content[24:29]
        checksum = struct.pack(">I", zlib.crc32(header))
        (tmp_path / "aft/66.png").write_bytes(content[:12] + header + checksum + content[33:])
        with pytest.raises(InputError, match=r"66\.png is too large.*250,000,000 pixels"):
            prepare(source, backbone)
    assert not backbone.extracted


def test_too_little_disk_is_found_before_any_image_is_extracted(tmp_path, backbone, monkeypatch):
    needed = 67 * (4 * 6 * 128 * 2 + 128 * 4)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=needed - 1))
    with pytest.raises(InputError, match="set JAXCAP_CACHE to a larger disk"):
        prepare(read_dataset(toys.write_photos(tmp_path)), backbone)
    assert not backbone.extracted


def test_skipping_drops_missing_and_broken_images_and_says_how_many(
    group_config, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("jaxcap"), "propagate", True)
    cut_short(toys.write_photos(tmp_path) / "images/0.jpg")
    for name in ("1.jpg", "66.jpg"):
        (tmp_path / "images" / name).unlink()
    config = load_config(group_config, [f"data.path={tmp_path}", "data.skip_broken=true"])
    source, features = open_inputs(config)
    assert "Skipping 3 of 67 examples (2 train, 1 test)" in caplog.text
    assert [example.id for example in source.examples] == [f"{n}.jpg" for n in range(2, 66)]
    assert len(prepare(source, features).features) == 64

    toys.write_image(tmp_path / "images/0.jpg", "red", np.random.default_rng(1))
    assert len(open_inputs(config)[0].examples) == 65
    shutil.rmtree(tmp_path / "images")
    with pytest.raises(InputError, match="No example"):
        open_inputs(config)


def test_moved_or_touched_images_are_not_extracted_again(tmp_path, backbone):
    first = prepare(read_dataset(toys.write_photos(tmp_path / "here")), backbone).folder
    moved = shutil.copytree(tmp_path / "here", tmp_path / "there", copy_function=shutil.copy)
    assert prepare(read_dataset(moved), backbone).folder == first
    assert len(backbone.extracted) == 67


@pytest.mark.parametrize("kind", ["photos", "arrays"])
def test_files_of_equal_size_and_time_that_are_swapped_are_noticed(
    kind, tmp_path, backbone, monkeypatch
):
    monkeypatch.setattr(
        "jaxcap.base.identity._TICK_NANOSECONDS", 0
    )  # So that digests are remembered.
    (tmp_path / "t.csv").write_text("image,caption,split\n0.bmp,a,train\n1.bmp,b,train")
    for number, colour in enumerate(["red", "blue"]):
        toys.write_image(tmp_path / f"{number}.bmp", colour, np.random.default_rng(0))
        np.save(tmp_path / f"{number}.npy", np.full((3, 4), number, np.float32))
    first, second = sorted(tmp_path.glob("*.bmp" if kind == "photos" else "*.npy"))

    def features():
        for file in (first, second):
            os.utime(file, (1.7e9, 1.7e9))
        source = backbone if kind == "photos" else Importer(FeaturesConfig(path=str(tmp_path)))
        return prepare(read_dataset(tmp_path / "t.csv"), source).features.take(np.arange(2)).values

    before, content = features(), first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(content)
    assert not np.array_equal(before[0], before[1])
    assert_close(features(), before[::-1], 1e-3)


def test_cut_statistics_are_measured_again(tmp_path, backbone, log):
    source = read_dataset(toys.write_photos(tmp_path))
    dataset = prepare(source, backbone)
    os.truncate(dataset.folder / "statistics.json", 20)
    np.testing.assert_equal(vars(prepare(source, backbone).statistics), vars(dataset.statistics))
    assert log.text.count("is damaged, and is made again") == 1


@pytest.mark.slow
def test_cut_scenes_are_rendered_again(log):
    data = load_config("quickstart", {"data.scenes.pairs": 20}).data
    folder = read_annotations(data).folder
    files = [folder / name for name in ("aft/3.png", "captions.json", "generator.json")]
    whole = [file.read_bytes() for file in files]
    for file in files:
        os.truncate(file, 20)
    read_annotations(data)
    assert [file.read_bytes() for file in files] == whole
    assert log.text.count("is damaged") == 1


def test_changed_features_are_imported_again(tmp_path):
    source, images = read_dataset(toys.write_photos(tmp_path)), formats.toy_regions()

    def heights(max_regions):
        config = FeaturesConfig(path=str(file), max_regions=max_regions)
        return prepare(source, Importer(config)).features.take(np.arange(2)).mask.sum((1, 2))

    file = formats.write_six_columns(tmp_path, images)
    assert heights(50).tolist() == [2, 2]
    formats.write_six_columns(tmp_path, images | {1: formats.regions(7)})
    assert heights(50).tolist() == [2, 7]
    assert heights(4).tolist() == [2, 4]
