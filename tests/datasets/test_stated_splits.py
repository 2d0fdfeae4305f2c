import numpy as np
import pytest

from jaxcap import InputError
from jaxcap.datasets import read_dataset, survey_dataset
from tests import layouts

STATED = ["train", "train", "val", "test"]


def write(folder, name="t.csv", **columns):
    count = len(next(iter(columns.values())))
    images = {} if "before" in columns else {"image": [f"{n}.jpg" for n in range(count)]}
    columns = images | {"caption": ["x"] * count} | columns
    rows = [columns, *zip(*columns.values(), strict=True)]
    (folder / name).write_text("\n".join(",".join(row) for row in rows))
    return folder / name


def write_coco(file, images):
    images = [{"id": n, "file_name": f"{n}.jpg"} | image for n, image in enumerate(images)]
    annotations = [{"image_id": image["id"], "caption": "x"} for image in images]
    layouts.write_json(file, {"images": images, "annotations": annotations})
    return file


def survey(path):
    dataset, problems = survey_dataset(path)
    return [example.split for example in dataset.examples], [p.kind for p in problems]


@pytest.mark.parametrize(
    "header", ["set", "Subset", "partition", "phase", "fold", "Dataset split", "split_name"]
)
def test_a_column_of_split_names_states_the_split(tmp_path, header):
    cells = ["Training set", "train2017", "DEV", "test"]
    assert survey(write(tmp_path, **{header: cells})) == (STATED, [])


def test_a_column_of_any_name_does_so_with_a_notice(tmp_path):
    assert survey(write(tmp_path, Teil=STATED)) == (STATED, ["split column"])


@pytest.mark.parametrize(
    "columns",
    [
        {"set": ["Castle", "Train", "Pirate ship", ""]},
        {"set": ["10497", "75192", "21318", "10497"]},
        {"vehicle": ["train"] * 4},
        {"notes": ["test", "", "", ""]},
        {"caption": STATED},
    ],
)
def test_other_columns_stay_ignored(tmp_path, columns):
    assert survey(write(tmp_path, **columns)) == ([""] * 4, [])


def test_the_split_column_and_a_tables_name_win_over_a_column_of_sources(tmp_path):
    sources = ["val2014", "train2014", "val2014", "val2014"]
    assert survey(write(tmp_path, split=STATED, source=sources)) == (STATED, [])
    assert survey(write(tmp_path, subset=STATED, source=sources)) == (STATED, [])
    assert survey(write(tmp_path, "test.csv", source=sources)) == (["test"] * 4, [])


@pytest.mark.parametrize("header", ["fold", "is_test", "partition"])
def test_a_split_in_numbers_gets_a_notice(tmp_path, header):
    assert survey(write(tmp_path, **{header: "0011"})) == ([""] * 4, ["unclear split"])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"set": ["test", "", "", ""]}, "line 3: 1.jpg has no split"),
        ({"set": ["train", "train", "holdout"]}, "line 4: unknown split 'holdout'"),
        ({"set": STATED, "fold": STATED[::-1]}, "both 'set' and 'fold'"),
        ({"image": ["a/test/1.jpg", "a/more/2.jpg"]}, "more/2.jpg is in no split's folder"),
        (
            {"before": ["train/1.jpg", "test/2.jpg"], "after": ["test/3.jpg", "test/4.jpg"]},
            "has images in test and in train",
        ),
    ],
)
def test_a_half_stated_split_is_refused(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write(tmp_path, **columns))


@pytest.mark.parametrize(
    "pattern",
    [
        "images/{split}/{n}.jpg",
        "/home/ann/dev/data/{split}/cats/{n}.jpg",
        "C:\\test\\{split}_images\\{n}.jpg",
        "../shop{n}/{split}2017/{n}.jpg",
        "{split}/train/{n}.jpg",
        "train/{split}/{n}.jpg",
        "images/{split}_{n}.jpg",
    ],
)
def test_paths_state_splits_at_any_depth(tmp_path, pattern):
    paths = [pattern.format(split=split, n=n) for n, split in enumerate(STATED)]
    assert survey(write(tmp_path, image=paths)) == (STATED, [])
    for after in ([f"{path}.png" for path in paths], [f"new/{n}.jpg" for n in range(4)]):
        assert survey(write(tmp_path, before=paths, after=after)) == (STATED, [])
    file = write_coco(tmp_path / "mine.json", [{"file_name": path} for path in paths])
    assert survey(file) == (STATED, [])


@pytest.mark.parametrize(
    ("paths", "splits"),
    [
        (["a/b/train/1.jpg", "test/c/2.jpg"], ["train", "test"]),
        (["images/test/1.jpg", "images/test/2.jpg"], ["test", "test"]),
        (["/home/test/1.jpg", "/home/test/2.jpg"], ["", ""]),
        (["images/train/1.jpg", "images/train/2.jpg"], ["", ""]),
        (["vehicles/train/1.jpg", "vehicles/car/2.jpg"], ["", ""]),
        (["blood_test.jpg", "train_station.jpg", "dog.jpg"], ["", "", ""]),
    ],
)
def test_a_name_in_a_path_is_a_split_only_where_it_is_meant_as_one(tmp_path, paths, splits):
    assert survey(write(tmp_path, image=paths)) == (splits, [])


def test_paths_divide_a_folders_only_training_table(tmp_path):
    write(tmp_path, "train.csv", image=["images/train/1.jpg", "images/val/2.jpg"])
    assert survey(tmp_path) == (["train", "val"], [])


@pytest.mark.parametrize("key", ["split", "subset"])
def test_images_in_cocos_format_may_state_their_split(tmp_path, key):
    file = write_coco(tmp_path / "mine.json", [{key: split} for split in STATED])
    assert survey(file) == (STATED, [])


@pytest.fixture
def m2(tmp_path):
    """Image n has the annotations 10 n and 10 n + 1, of which the lists name the first."""
    for name, ids in {"train": [2, 1], "val": [5, 3, 4]}.items():
        content = {
            "images": [{"id": n, "file_name": f"{n}.jpg"} for n in ids],
            "annotations": [
                {"id": 10 * n + k, "image_id": n, "caption": "ab"[k]} for n in ids for k in (0, 1)
            ],
        }
        layouts.write_json(tmp_path / f"annotations/captions_{name}2014.json", content)
    for name, ids in {"train": [10, 20], "restval": [30], "dev": [40], "test": [50]}.items():
        np.save(tmp_path / f"annotations/coco_{name}_ids.npy", ids)
    return tmp_path / "annotations"


def test_the_lists_of_m2_give_karpathys_split(m2):
    for path in (m2, m2.parent, m2 / "captions_train2014.json"):
        examples = read_dataset(path).examples
        assert [(e.id, e.split, *e.images) for e in examples] == [
            ("2", "train", "train2014/2.jpg"),
            ("1", "train", "train2014/1.jpg"),
            ("5", "test", "val2014/5.jpg"),
            ("3", "train", "val2014/3.jpg"),
            ("4", "val", "val2014/4.jpg"),
        ]
        assert {e.captions for e in examples} == {("a", "b")}


def test_images_in_no_list_are_left_out_with_a_notice(m2):
    (m2 / "coco_restval_ids.npy").unlink()
    assert survey(m2) == (["train", "train", "test", "val"], ["in no split"])


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (np.array([50], dtype=object), "not an array of whole numbers"),
        (["50"], "not an array of whole numbers"),
        ([41, 50], "image 4, which is in the val split too"),
        (None, r"coco_test_ids\.npy does not exist"),
    ],
)
def test_a_faulty_list_is_named(m2, ids, message):
    (m2 / "coco_test_ids.npy").unlink()
    if ids is not None:
        np.save(m2 / "coco_test_ids.npy", ids)
    with pytest.raises(InputError, match=message):
        read_dataset(m2)
