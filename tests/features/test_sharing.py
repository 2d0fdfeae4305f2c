"""`data.prepared`, and a run folder beside it, as a notebook or a pod keeps them."""

import contextlib
import json
import os
import shutil
import sys

import numpy as np
import pytest

from jaxcap import InputError, load_config, load_run
from jaxcap.base.files import write_text
from jaxcap.cli import main
from jaxcap.features import shards
from jaxcap.features.opening import open_data
from jaxcap.features.preparation import source_folder
from jaxcap.features.sharing import SharedCopy
from jaxcap.runs import checkpoints
from jaxcap.runs.folder import RunFolder
from tests import toys
from tests.training.trainers import latest_params


@pytest.fixture
def new_machine(tmp_path, monkeypatch):
    """Empties the cache, and makes extracting features fail."""

    def move():
        monkeypatch.setenv("JAXCAP_CACHE", str(tmp_path / "new cache"))
        monkeypatch.delattr("jaxcap.features.extraction.Extractor.read")

    return move


@pytest.fixture
def shared(change_config, tmp_path):
    open_data(load_config(change_config, {"data.prepared": tmp_path / "shared"})).prepare()
    return tmp_path / "shared"


@pytest.mark.slow
def test_a_run_in_a_bucket_resumes_on_a_machine_without_the_images(
    change_config, bucket, new_machine, monkeypatch, capsys
):
    # TensorStore, under Orbax, has drivers for real buckets only.
    real = checkpoints._for_orbax
    monkeypatch.setattr(
        checkpoints,
        "_for_orbax",
        lambda path: real(str(path).replace(bucket.url, str(bucket.folder))),
    )
    command = ["train", "--config", str(change_config), "--workdir", f"{bucket.url}/run"]
    command += [f"data.prepared={bucket.url}/prepared"]
    assert main([*command, "train.steps=2"]) == 0
    new_machine()
    assert main([*command, "train.steps=3", "data.path=null"]) == 0
    summary, log = capsys.readouterr()
    assert "Resuming from step 2." in log
    assert f"--run {bucket.url}/run BEFORE AFTER" in summary
    assert latest_params(bucket.folder / "run")[0] == 3
    assert len(list((bucket.folder / "run").glob("tensorboard/events.*"))) == 2
    assert (bucket.folder / "run" / "report.html").exists()
    stored = json.loads((bucket.folder / "run" / "metrics.json").read_text())["test"]
    assert load_run(f"{bucket.url}/run").evaluate(metrics=["cider"]) == {"cider": stored["cider"]}


@pytest.mark.slow
@pytest.mark.parametrize("has_listing", [True, False])
def test_a_copy_gives_another_machine_the_same_dataset(
    has_listing, change_config, tmp_path, new_machine, monkeypatch
):
    monkeypatch.setattr(shards, "ROWS_PER_SHARD", 50)
    config = load_config(change_config, {"data.prepared": (copy := tmp_path / "copy")})
    original = open_data(config).prepare()
    assert json.loads((copy / "prepared.json").read_text())["format_version"] == 1
    first = original.features.take(np.arange(50)).values
    np.testing.assert_array_equal(np.load(copy / "features/00000.npy"), first)
    if not has_listing:
        (copy / "shared.json").unlink()
    new_machine()
    fetched = open_data(config).prepare()
    assert fetched.folder.is_relative_to(tmp_path / "new cache")
    rows = np.arange(len(original.features))
    np.testing.assert_equal(fetched.features.take(rows), original.features.take(rows))
    for split in toys.SPLIT_SIZES:
        np.testing.assert_equal(vars(fetched.split(split)), vars(original.split(split)))


def test_the_machine_that_made_a_copy_does_not_fetch_its_features_back(shared):
    fetched = SharedCopy(shared).fetch()
    assert not (fetched.folder / "features").exists()
    expected = np.load(shared / "features/00000.npy")
    np.testing.assert_array_equal(fetched.features.take(np.arange(134)).values, expected)


def test_a_cut_file_of_a_fetched_copy_is_fetched_again(shared, new_machine, log):
    new_machine()
    folder = SharedCopy(shared).fetch().folder
    for pattern in ("features/*", "pooled.npy", "prepared.json", "**/*test.tfrecord*"):
        (file,) = folder.glob(pattern)
        os.truncate(file, file.stat().st_size // 2)
        log.clear()
        assert len(SharedCopy(shared).fetch().split("test").examples) == 11
        assert file.read_bytes() == (shared / file.relative_to(folder)).read_bytes()
        assert log.text.count("is damaged, and is made again") == 1


def test_the_folder_that_prepare_prints_is_no_copy(change_config):
    folder = open_data(load_config(change_config)).prepare().folder
    with pytest.raises(InputError, match="holds no features"):
        open_data(load_config(change_config, {"data.prepared": folder, "data.path": None}))


def test_generated_scenes_travel_with_their_features(change_config, tmp_path):
    dataset = open_data(load_config(change_config)).prepare()
    scenes = shutil.copytree(change_config.parent / "data", tmp_path / "here" / "0123")
    SharedCopy(tmp_path / "shared").store(dataset, {"data.scenes.seed": 1}, scenes)
    SharedCopy(tmp_path / "shared").fetch_scenes(copy := tmp_path / "there" / "0123")
    assert (copy / "aft/5.png").read_bytes() == (scenes / "aft/5.png").read_bytes()
    SharedCopy(tmp_path / "shared").fetch_scenes(other := tmp_path / "there" / "4567")
    assert not other.exists()
    with pytest.raises(InputError, match=r"prepared with data\.scenes\.seed=1, and here it is 2"):
        SharedCopy(tmp_path / "shared").check_settings({"data.scenes.seed": 2})


def test_the_first_releases_scenes_are_still_found_in_the_cache():
    assert source_folder(load_config("quickstart").data).name == "5d67c9e7cde68da7"


def test_a_checkpoint_in_a_bucket_counts_only_once_it_is_complete(bucket):
    for file in ("1/commit_success.txt", "2/_CHECKPOINT_METADATA"):
        write_text(bucket / "run" / "checkpoints" / file, "")
    assert RunFolder(f"{bucket.url}/run").steps_done == 1


def test_other_features_or_examples_are_refused(change_config, shared, tmp_path):
    other = toys.write_pairs(tmp_path / "other")
    captions = json.loads((other / "captions.json").read_text())
    (other / "captions.json").write_text(json.dumps(captions | {"0": ["new"]}))
    for overrides, message in [
        ({"features.image_width": 64}, "other features.*features.image_width=32"),
        ({"features.path": tmp_path}, "other features"),
        ({"data.path": other}, "other examples or captions"),
        ({"data.prepared": other}, "in use and is not a prepared dataset"),
    ]:
        with pytest.raises(InputError, match=message):
            open_data(load_config(change_config, {"data.prepared": shared} | overrides))


def test_a_copy_that_has_not_arrived_whole_is_refused_until_it_has(shared, new_machine):
    new_machine()
    (shard,) = shared.glob("features/*.npy")
    whole = shard.read_bytes()
    shard.write_bytes(whole[:-1])
    with pytest.raises(InputError, match="is missing or damaged"):
        SharedCopy(shared).fetch()
    shard.write_bytes(whole)
    assert len(SharedCopy(shared).fetch().features) == 2 * sum(toys.SPLIT_SIZES.values())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade jaxcap"),
        ({"key": "../up"}, "damaged"),
        ({"files": {"../up": 1}}, "damaged"),
    ],
)
def test_a_newer_or_strange_listing_is_refused(change, message, shared):
    listing = shared / "shared.json"
    listing.write_text(json.dumps(json.loads(listing.read_text()) | change))
    with pytest.raises(InputError, match=message):
        SharedCopy(shared).fetch()


@pytest.mark.parametrize("is_finished", [True, False])
def test_a_second_writer_that_is_killed_leaves_the_listing(is_finished, shared, monkeypatch):
    listing = (shared / "shared.json").read_text()
    if not is_finished:  # The first writer has only this left to write.
        (shared / "prepared.json").unlink()
    monkeypatch.setattr(SharedCopy, "_store_features", lambda *_: sys.exit())
    with contextlib.nullcontext() if is_finished else pytest.raises(SystemExit):
        SharedCopy(shared).store(None, {}, None)
    assert (shared / "shared.json").read_text() == listing
