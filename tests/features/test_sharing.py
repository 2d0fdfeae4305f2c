"""`data.prepared`, and a run folder beside it, as a notebook or a pod keeps them."""

import json
import shutil

import numpy as np
import pytest

from jaxcap import InputError, load_config, load_run
from jaxcap.base.files import write_text
from jaxcap.cli import main
from jaxcap.features.opening import open_material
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
        monkeypatch.delattr("jaxcap.features.backbone.Backbone.read")

    return move


@pytest.fixture
def shared(change_config, tmp_path):
    open_material(load_config(change_config, {"data.prepared": tmp_path / "shared"})).prepare()
    return tmp_path / "shared"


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


def test_a_folder_copied_from_a_cache_serves_too(change_config, tmp_path, new_machine):
    original = open_material(load_config(change_config)).prepare()
    copy = shutil.copytree(original.folder, tmp_path / "copy")
    new_machine()
    fetched = open_material(load_config(change_config, {"data.prepared": copy})).prepare()
    assert fetched.folder.is_relative_to(tmp_path / "new cache")
    rows = np.arange(len(original.features))
    np.testing.assert_equal(fetched.features.take(rows), original.features.take(rows))


def test_generated_scenes_travel_with_their_features(change_config, tmp_path):
    dataset = open_material(load_config(change_config)).prepare()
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
            open_material(load_config(change_config, {"data.prepared": shared} | overrides))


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
