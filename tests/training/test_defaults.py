"""What a run takes from its data, and keeps, where the config says nothing."""

import json
import os
import shutil

import jax
import numpy as np
import pytest

from jaxcap import InputError, fit, load_config, load_run
from jaxcap.datasets import Example
from jaxcap.features.grids import Features
from jaxcap.features.opening import open_data
from jaxcap.features.split import Split
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.neighbours import stored_in
from jaxcap.training.data import with_lengths
from jaxcap.training.unchanged_pairs import find_wordings, with_identical_pairs
from tests import toys


def test_lengths_hold_the_longest_caption_with_room_to_spare(log):
    config = with_lengths(load_config("custom/from_scratch"), [3, 80, 10])
    assert (config.data.max_caption_length, config.decode.max_length) == (80, 100)
    assert not log.text
    with pytest.raises(InputError, match="513 words, and the limit is 512"):
        with_lengths(load_config("custom/from_scratch"), [513])


def test_a_stated_length_stays_and_says_what_it_cuts(log):
    config = with_lengths(load_config("coco/transformer"), [3, 80, 10])
    assert (config.data.max_caption_length, config.decode.max_length) == (16, 20)
    assert "cuts 1 of 3 training captions" in log.text


def test_a_caption_that_reaches_the_limit_is_reported(change_run, log):
    data = change_run.path.parent / "data"
    run = load_run(change_run.path, {"decode.max_length": 2})
    assert run.caption(data / "bef/0.png", data / "aft/0.png")[0].caption == "the cube"
    assert "1 of 1 captions reached decode.max_length=2" in log.text


def pairs(caption):
    examples = [Example(f"{n}", "train", (f"{n}a", f"{n}b"), (caption,)) for n in range(100)]
    return Split("train", examples, np.arange(200).reshape(-1, 2), np.zeros((100, 1)))


def test_training_sees_identical_pairs_even_if_no_caption_says_that_nothing_changed(log):
    config, split = load_config("custom/change"), pairs("a car has left")
    wordings = find_wordings(config, split, {})
    assert "data.no_change_caption" in log.text
    extended = with_identical_pairs(config, split, wordings)
    assert [e.captions for e in extended.examples[100:]] == [("Nothing has changed.",)] * 3
    assert (extended.rows[100:, 0] == extended.rows[100:, 1]).all()
    assert with_identical_pairs(load_config("clevr_dc/vacc"), split, wordings) is split


def test_an_image_is_not_said_to_differ_from_itself(change_run):
    red = change_run.path.parent / "data/aft/0.png"
    assert change_run.caption(red, red)[0].caption == "nothing has changed"


def test_neighbours_are_searched_once_and_again_only_for_other_photos_or_if_damaged(tmp_path):
    folder, split, searches = RunFolder(tmp_path), pairs("x"), []

    def search(split, count):
        searches.append(np.random.default_rng(len(searches)).integers(100, size=(100, count)))
        return searches[-1]

    first, second = (stored_in(folder, search, {}, store=True)(split, 4) for _ in range(2))
    assert len(searches) == 1
    np.testing.assert_array_equal([first, second], [searches[0]] * 2)
    (file,) = folder.neighbours.iterdir()
    stored_in(folder, search, {"0a": "other"}, store=False)(split, 4)
    assert (len(searches), list(folder.neighbours.iterdir())) == (2, [file])
    os.truncate(file, 100)
    np.testing.assert_array_equal(stored_in(folder, search, {}, store=True)(split, 4), searches[2])


def test_a_resumed_run_searches_no_neighbours(group_run, tmp_path, monkeypatch, without_reports):
    run = shutil.copytree(group_run.path, tmp_path / "run")
    monkeypatch.delattr("jaxcap.batches.search.best_matches")
    fit(group_run.config, run)
    assert (run / "groups/test.json").read_text() == (
        group_run.path / "groups/test.json"
    ).read_text()


def test_captioning_multiplies_in_full_float32_on_any_device(change_run, monkeypatch):
    programs = []

    def trace(function, devices):
        def run(weights, batch):
            programs.append(jax.jit(function).lower(weights, batch).as_text())
            return np.full((len(batch[1]), 1, 2), 0), np.zeros((len(batch[1]), 1))

        return run

    monkeypatch.setattr("jaxcap.devices.parallel.map_in_parallel", trace)
    grids = Features.whole(np.zeros((2, 8, 8, 64), np.float16))
    run = load_run(change_run.path)
    run.model.generate(grids, np.array([[[0, 1]]]))
    products = [
        line
        for line in programs[0].splitlines()
        if ".dot_general" in line or ".convolution" in line
    ]
    assert products
    assert all("HIGHEST" in line for line in products)


def test_a_prepared_copy_is_not_used_for_other_photos_under_other_names(
    group_config, tmp_path, log
):
    def prepare(suffix, colour):
        toys.write_image(tmp_path / f"1.{suffix}", colour, np.random.default_rng(0))
        image = {
            "filename": f"1.{suffix}",
            "cocoid": 1,
            "split": "train",
            "sentences": [{"raw": "a"}],
        }
        (tmp_path / "dataset_coco.json").write_text(json.dumps({"images": [image]}))
        paths = {"data.path": tmp_path / "dataset_coco.json", "data.prepared": tmp_path / "copy"}
        return open_data(load_config(group_config, paths)).prepare().pooled.values

    assert not np.allclose(prepare("png", "red"), prepare("jpg", "blue"))
    assert "was made from other images" in log.text


def test_scores_behind_a_prepared_copy_are_of_the_photos_that_are_there(change_run, tmp_path, log):
    data = toys.write_pairs(tmp_path / "data")
    overrides = {"data.path": data, "data.prepared": tmp_path / "copy"}
    config = load_config(change_run.path / "config.yaml", overrides)
    before = open_data(config).prepare()
    shutil.copy(data / "aft/1.png", data / "aft/66.png")
    after = open_data(config).prepare()
    assert "was made from other images than those here, such as aft/66.png" in log.text
    replaced, source = after.split("test").rows[-1, 1], before.split("train").rows[1, 1]
    np.testing.assert_allclose(after.pooled.values[replaced], before.pooled.values[source], 1e-3)
