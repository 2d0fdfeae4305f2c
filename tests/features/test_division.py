"""Drawing a split by the images' contents, and keeping a run's split whatever becomes of them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from jaxcap import InputError, fit, load_config, load_run
from jaxcap.datasets import Dataset, Example
from jaxcap.datasets.holdout import SplitRecord, draw_splits
from jaxcap.features.division import Precedent, divided, images_in_two_splits
from jaxcap.features.preparation import read_source, read_undivided
from tests import toys


def write_photos(folder, count=30, seed=0):
    rng = np.random.default_rng(seed)
    for number in range(count):
        toys.write_image(folder / f"{number}.png", list(toys.COLOURS)[number % 4], rng)
    return [f"{folder.name}/{number}.png" for number in range(count)]


def write_table(file, rows, header="image,caption"):
    file.write_text("\n".join([header, *(row if "," in row else f"{row},a wall" for row in rows)]))
    return load_config("custom/from_scratch", {"data.path": file})


def by_stem(dataset):
    return {Path(example.id).stem: example.split for example in dataset.examples}


def named(pairs, caption="x"):
    examples = (Example(" | ".join(images), "", images, (caption,)) for images in pairs)
    return Dataset("table", Path(), tuple(examples))


def test_the_drawn_split_never_changes():
    splits = draw_splits(named((f"{n}.jpg",) for n in range(20)), {})
    held_out = {"13.jpg": "test", "15.jpg": "test", "17.jpg": "val", "18.jpg": "val"}
    assert {id_: split for id_, split in splits.items() if split != "train"} == held_out


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.sets(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=30))
def test_no_image_crosses_the_drawn_split_in_any_order_of_rows(pairs):
    rows = [(f"{before}.png", f"{after}.png") for before, after in sorted(pairs)]
    forwards, backwards = (draw_splits(named(order), {}) for order in (rows, rows[::-1]))
    assert forwards == backwards
    places = {(image, split) for id_, split in forwards.items() for image in id_.split(" | ")}
    assert len(places) == len(dict(places))
    assert "train" in forwards.values()


def test_blank_captions_are_never_held_out():
    scored, blank = named((f"{n}",) for n in range(10)), named(((f"n{n}",) for n in range(90)), " ")
    splits = draw_splits(Dataset("table", Path(), scored.examples + blank.examples), {})
    held_out = {id_: split for id_, split in splits.items() if split != "train"}
    assert sorted(held_out.values()) == ["test", "val"]
    assert all(id_.isdecimal() for id_ in held_out)


@pytest.mark.parametrize("kind", ["bytes", "link", "absolute", "metadata", "format"])
def test_a_photo_and_its_copy_share_a_drawn_split(kind, tmp_path, log):
    names, copies = write_photos(tmp_path / "a"), []
    (tmp_path / "b").mkdir()
    for number, original in enumerate(tmp_path / name for name in names):
        copy = tmp_path / "b" / f"c{number}.{'bmp' if kind == 'format' else 'png'}"
        if kind == "bytes":
            shutil.copy(original, copy)
        elif kind == "link":
            copy.symlink_to(original)
        elif kind != "absolute":
            (note := PngImagePlugin.PngInfo()).add_text("Rating", "5")
            Image.open(original).save(copy, pnginfo=note)
        copies.append(str(original if kind == "absolute" else copy.relative_to(tmp_path)))
    dataset = read_source(write_table(tmp_path / "t.csv", names + copies))
    splits = [example.split for example in dataset.examples]
    assert splits[:30] == splits[30:]
    assert "jaxcap drew one" in log.text
    assert "48 train, 6 val, 6 test" in log.text


def test_copies_of_precomputed_features_share_a_drawn_split(tmp_path):
    (tmp_path / "features").mkdir()
    for number in range(60):
        np.savez(tmp_path / "features" / f"p{number}.npz", feat=np.full((2, 4), number % 30))
    write_table(tmp_path / "t.csv", [f"p{number}.png" for number in range(60)])
    overrides = {"data.path": tmp_path / "t.csv", "features.path": tmp_path / "features"}
    splits = [e.split for e in read_source(load_config("custom/from_scratch", overrides)).examples]
    assert splits[:30] == splits[30:]
    assert splits.count("test") == 6


def test_a_drawn_split_does_not_depend_on_the_photos_names(tmp_path):
    first = read_source(write_table(tmp_path / "a.csv", write_photos(tmp_path / "a")))
    for number in range(30):
        (tmp_path / "a" / f"{number}.png").rename(tmp_path / f"x{number}.png")
    second = read_source(write_table(tmp_path / "b.csv", [f"x{n}.png" for n in range(30)]))
    assert [e.split for e in first.examples] == [e.split for e in second.examples]


@pytest.mark.parametrize("is_own", [True, False])
def test_known_photos_keep_their_split_among_new_and_retouched_ones(is_own, tmp_path):
    names = write_photos(tmp_path / "a")
    first = read_source(write_table(tmp_path / "t.csv", names))
    write_photos(tmp_path / "a", count=15, seed=1)
    added = [name.replace("/", "/n") for name in write_photos(tmp_path / "b", 100, seed=2)]
    for name in added:
        (tmp_path / name.replace("/n", "/")).rename(tmp_path / name)
    grown = read_undivided(write_table(tmp_path / "t.csv", added + names))
    splits = by_stem(divided(grown, Precedent(SplitRecord.of(first), is_own)))
    assert splits.items() > by_stem(first).items()
    assert list(splits.values()).count("test") == 3 + 10


def test_what_an_earlier_stage_trained_on_is_never_held_out_later(tmp_path):
    names = write_photos(tmp_path / "a")
    first = read_source(write_table(tmp_path / "a.csv", names))
    other = read_source(write_table(tmp_path / "b.csv", write_photos(tmp_path / "b", seed=1)))
    record = SplitRecord.of(other, SplitRecord.of(first))
    trained = [example.id for example in first.examples if example.split == "train"]
    again = read_undivided(write_table(tmp_path / "c.csv", trained))
    assert set(by_stem(divided(again, Precedent(record, False))).values()) == {"train"}


def test_a_stated_split_stays_and_its_shared_images_are_counted(tmp_path):
    write_photos(tmp_path / "a", 3)
    shutil.copy(tmp_path / "a/0.png", tmp_path / "copy.png")
    rows = ["a/0.png,x,train", "a/1.png,x,val", "a/2.png,x,test", "copy.png,x,test"]
    dataset = read_source(write_table(tmp_path / "t.csv", rows, "image,caption,split"))
    assert [example.split for example in dataset.examples] == ["train", "val", "test", "test"]
    (message,) = images_in_two_splits(dataset)
    assert "its copy copy.png" in message
    record = SplitRecord.of(dataset)
    assert [record.shared_images(dataset, split) for split in ("val", "test")] == [0, 1]


@pytest.mark.slow
def test_a_run_keeps_its_split_when_its_folder_is_renamed(
    group_config, tmp_path, log, without_reports
):
    def scored(folder):
        results = json.loads((folder / "predictions/test.json").read_text())
        count = json.loads((folder / "scores/test.json").read_text())["shared_images"]
        return sorted(Path(result["image_id"]).name for result in results), count

    def config(table, steps=2):
        return load_config(group_config, {"data.path": table, "train.steps": steps})

    names = write_photos(tmp_path / "a", 40)
    write_table(table := tmp_path / "t.csv", names)
    run = fit(config(table), tmp_path / "run").path
    held_out = scored(run)
    assert (len(held_out[0]), held_out[1]) == (4, 0)

    # Now the paths even state that all photos are for testing.
    (tmp_path / "a").rename(tmp_path / "test")
    write_table(table, [name.replace("a/", "test/") for name in names])
    load_run(run).evaluate(out=tmp_path / "again", metrics=["cider"])
    assert scored(tmp_path / "again") == held_out
    fit(config(table, steps=3), run)
    assert "Resuming from step 2." in log.text
    assert scored(run) == held_out

    write_table(table, [f"test/{number}.png,another wall" for number in range(40)])
    with pytest.raises(InputError, match=r"train\.init_from="):
        fit(config(table, steps=4), run)


def write_pictures(folder, count=30):
    """Smooth and distinct, as photos are."""
    folder.mkdir()
    for number in range(count):
        cells = np.random.default_rng(number).integers(256, size=(4, 6, 3), dtype=np.uint8)
        Image.fromarray(cells).resize((300, 200), Image.Resampling.BICUBIC).save(
            folder / f"{number}.png"
        )
    return [f"{folder.name}/{number}.png" for number in range(count)]


def test_a_resized_and_recompressed_copy_shares_a_drawn_split(tmp_path):
    names = write_pictures(tmp_path / "a")
    for name in names:
        Image.open(tmp_path / name).resize((150, 100)).save(tmp_path / f"{name}.jpg", quality=75)
    dataset = read_source(write_table(tmp_path / "t.csv", names + [f"{n}.jpg" for n in names]))
    splits = [example.split for example in dataset.examples]
    assert splits[:30] == splits[30:]
    assert splits.count("test") == 6


def test_a_series_of_nearly_equal_frames_is_still_divided(tmp_path):
    frame = np.array(Image.open(tmp_path / write_pictures(tmp_path / "a", 1)[0]))
    for number in range(30):
        frame[number * 4 : number * 4 + 3, 0] ^= 64
        Image.fromarray(frame).save(tmp_path / f"{number}.png")
    dataset = read_source(write_table(tmp_path / "t.csv", [f"{n}.png" for n in range(30)]))
    assert dataset.counts()["test"]["examples"] == 3


def test_a_record_knows_its_photos_with_other_names_and_metadata(tmp_path):
    first = read_source(write_table(tmp_path / "a.csv", names := write_photos(tmp_path / "a")))
    (note := PngImagePlugin.PngInfo()).add_text("Rating", "5")
    for number, name in enumerate(names):
        Image.open(tmp_path / name).save(tmp_path / f"x{number}.png", pnginfo=note)
    record, tagged = SplitRecord.of(first), [f"x{number}.png" for number in range(30)]
    again = divided(
        read_undivided(write_table(tmp_path / "b.csv", tagged)), Precedent(record, True)
    )
    assert [e.split for e in again.examples] == [e.split for e in first.examples]
    assert (
        record.shared_images(read_source(write_table(tmp_path / "test.csv", tagged)), "test") == 27
    )

    rows = [f"{names[0]},x,train", "x0.png,x,test"]
    stated = read_source(write_table(tmp_path / "c.csv", rows, "image,caption,split"))
    assert len(list(images_in_two_splits(stated))) == 1
