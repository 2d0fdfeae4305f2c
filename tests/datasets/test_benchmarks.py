import json
import shutil

import pytest

from jaxcap import InputError
from jaxcap.datasets import Example, read_dataset, survey_dataset
from tests import layouts, toys

FORMATS = layouts.PAIRS | layouts.PHOTOS
WITHOUT_TFDS = [write for write in FORMATS if write is not layouts.tfds_coco_captions]


def edit(file, change):
    change(content := json.loads(file.read_text()))
    file.write_text(json.dumps(content))


@pytest.mark.parametrize("write", FORMATS)
def test_each_layout_is_recognised_and_read(tmp_path, write):
    write(tmp_path)
    dataset, problems = survey_dataset(tmp_path)
    assert (dataset.format, list(problems)) == (FORMATS[write], [])
    assert all((dataset.folder / name).is_file() for name in dataset.image_names())
    items = [i for i in layouts.ITEMS if write is not layouts.coco or i.split != "test"]
    assert sorted(e.split for e in dataset.examples) == sorted(i.split for i in items)
    if write is not layouts.clevr_change:
        expected = [(i.split, i.captions if write in layouts.PHOTOS else [i.change]) for i in items]
        assert sorted((e.split, list(e.captions)) for e in dataset.examples) == sorted(expected)


@pytest.mark.parametrize("write", WITHOUT_TFDS)
def test_no_layout_needs_its_images(tmp_path, write):
    write(tmp_path)
    whole = read_dataset(tmp_path)
    for file in [*tmp_path.rglob("*.png"), *tmp_path.rglob("*.jpg")]:
        file.unlink()
    for folder in sorted(tmp_path.rglob("*"), reverse=True):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
    bare = read_dataset(tmp_path)
    assert bare.fingerprint() == whole.fingerprint()
    assert [name.split("/")[-1] for name in bare.image_names()] == [
        name.split("/")[-1] for name in whole.image_names()
    ]


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (layouts.clevr_dc, "captions.json"),
        (layouts.clevr_dc_renamed, "splits.json"),
        (layouts.clevr_change, "change_captions.json"),
        (layouts.spot_the_diff, "annotations/train.json"),
        (layouts.levir_cc, "LevirCCcaptions.json"),
        (layouts.coco, "annotations/captions_train2017.json"),
        (layouts.karpathy, "dataset_coco.json"),
        (layouts.flickr8k, "Flickr8k.token.txt"),
        (layouts.flickr30k, "results_20130124.token"),
    ],
)
def test_the_annotation_file_names_the_same_dataset(tmp_path, write, name):
    write(tmp_path)
    assert read_dataset(tmp_path / name) == read_dataset(tmp_path)


def test_the_fingerprints_of_the_first_release_hold(tmp_path):
    assert read_dataset(toys.write_pairs(tmp_path / "pairs")).fingerprint() == "99d1a9a401cc858e"
    assert read_dataset(toys.write_photos(tmp_path / "photos")).fingerprint() == "bdc7a84e8dedaa68"


def test_both_layouts_of_clevr_dc_have_one_fingerprint(tmp_path):
    layouts.clevr_dc(tmp_path / "a")
    layouts.clevr_dc_renamed(tmp_path / "b")
    for name in ("split.json", "captions.json"):  # The renaming scripts leave these behind.
        shutil.copy(tmp_path / "a" / name, tmp_path / "b")
    renamed = read_dataset(tmp_path / "b")
    assert renamed.fingerprint() == read_dataset(tmp_path / "a").fingerprint()
    assert renamed.examples[10].images == ("images/000010.png", "sc_images/000010.png")


def test_a_clevr_change_scene_gives_a_changed_pair_and_a_distractor(tmp_path):
    layouts.clevr_change(tmp_path)
    default = "images/CLEVR_default_000002.png"
    assert read_dataset(tmp_path).examples[2:4] == (
        Example(
            "000002.png",
            "train",
            (default, "sc_images/CLEVR_semantic_000002.png"),
            ("the cube turned blue",),
            {"change": {"type": "color"}},
        ),
        Example(
            "000002.png_n",
            "train",
            (default, "nsc_images/CLEVR_nonsemantic_000002.png"),
            ("nothing has changed",),
            {"change": {"type": "distractor"}},
        ),
    )


def test_clevr_change_may_lack_a_scenes_captions_but_not_their_file(tmp_path):
    layouts.clevr_change(tmp_path)
    edit(tmp_path / "change_captions.json", lambda all_: all_.pop("CLEVR_default_000000.png"))
    assert read_dataset(tmp_path).examples[0].captions == ()
    (tmp_path / "change_captions.json").unlink()
    with pytest.raises(InputError, match=r"change_captions\.json does not exist"):
        read_dataset(tmp_path)


def test_spot_the_diff_merges_repeated_ids_and_keeps_blank_sentences(tmp_path):
    layouts.spot_the_diff(tmp_path)
    repeat = {"img_id": 16, "sentences": ["a car left", ""]}
    edit(tmp_path / "annotations/val.json", lambda entries: entries.append(repeat))
    images = ("resized_images/16.png", "resized_images/16_2.png")
    captions = ("the cube turned red", "a car left", "")
    assert read_dataset(tmp_path).examples[16] == Example("16", "val", images, captions)


@pytest.mark.parametrize("write", [layouts.coco, layouts.karpathy, layouts.tfds_coco_captions])
def test_coco_keeps_its_own_ids_and_file_names(tmp_path, write):
    write(tmp_path)
    examples = {example.id: example for example in read_dataset(tmp_path).examples}
    assert examples["101"].images[0].endswith("000000000101.jpg")
    assert examples["101"].captions == ("A green wall.", "The wall is green.")


def test_karpathys_splits_win_over_cocos_own(tmp_path):
    layouts.coco(tmp_path)
    layouts.karpathy(tmp_path)
    (tmp_path / "dataset_coco.json").rename(tmp_path / "annotations/dataset_coco.json")
    dataset = read_dataset(tmp_path)
    assert (dataset.format, dataset.folder) == ("karpathy", tmp_path)


@pytest.mark.parametrize("images", ["flickr30k-images/", "images/", ""])
def test_karpathys_flickr_files_have_no_folders_or_coco_ids(tmp_path, images):
    image = {"filename": "7.jpg", "split": "val", "sentences": [{"tokens": ["a", "wall"]}]}
    layouts.write_json(tmp_path / "dataset_flickr30k.json", {"images": [image]})
    layouts.write_image(tmp_path / images / "7.jpg", "red")
    expected = Example("7.jpg", "val", (f"{images}7.jpg",), ("a wall",))
    assert read_dataset(tmp_path).examples == (expected,)


@pytest.mark.parametrize(
    ("write", "name", "copy"),
    [
        (layouts.karpathy, "dataset_coco.json", "dataset_flickr8k.json"),
        (layouts.coco, "annotations/captions_val2017.json", "annotations/captions_val2014.json"),
    ],
)
def test_two_datasets_in_one_folder_are_named(tmp_path, write, name, copy):
    write(tmp_path)
    shutil.copy(tmp_path / name, tmp_path / copy)
    with pytest.raises(InputError, match=r"holds both .* data\.path="):
        read_dataset(tmp_path)


def test_a_users_file_in_cocos_format_has_no_split(tmp_path):
    layouts.coco(tmp_path)
    (tmp_path / "train2017").rename(tmp_path / "images")
    file = (tmp_path / "annotations/captions_train2017.json").rename(tmp_path / "mine.json")
    dataset = read_dataset(file)
    assert dataset.counts() == {"": {"examples": 16, "captions": 32}}
    assert dataset.examples[0].images == ("images/000000000100.jpg",)


def test_flickr30k_without_lists_says_that_it_has_no_published_split(tmp_path):
    layouts.flickr30k(tmp_path)
    for file in tmp_path.glob("*.txt"):
        file.unlink()
    dataset, problems = survey_dataset(tmp_path)
    assert dataset.counts() == {"": {"examples": 24, "captions": 48}}
    assert [(p.kind, p.level) for p in problems] == [("no published split", "notice")]


def test_a_dataset_one_folder_down_is_suggested(tmp_path):
    layouts.levir_cc(tmp_path / "Levir-CC-dataset")
    with pytest.raises(InputError, match=r"Did you mean .*Levir-CC-dataset"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_tfds_images_are_copied_once_and_unchanged(tmp_path, monkeypatch, file_format):
    layouts.tfds_coco_captions(tmp_path, file_format)
    dataset = read_dataset(tmp_path / "coco_captions")
    assert len(dataset.examples) == len(layouts.ITEMS)
    for copy in (dataset.folder / name for name in dataset.image_names()):
        assert copy.read_bytes() == (tmp_path / "downloads" / copy.name).read_bytes()
    monkeypatch.delattr("jaxcap.datasets.tfds.export")
    assert read_dataset(tmp_path / "coco_captions/1.1.0") == dataset


def test_a_failed_copy_from_tfds_is_never_taken_for_a_whole_one(tmp_path):
    layouts.tfds_coco_captions(tmp_path)
    shard = next(tmp_path.rglob("*-val.tfrecord*"))
    shard.write_bytes(shard.read_bytes()[:-100])
    for _ in range(2):
        with pytest.raises(InputError, match="Cannot read the TFDS dataset"):
            read_dataset(tmp_path)


def test_vizwizs_flagged_captions_are_left_out_and_counted(tmp_path):
    flags = [{"is_rejected": False}, {"is_rejected": True}, {"is_precanned": 1}, {}]
    annotations = [{"image_id": 1, "caption": str(n)} | own for n, own in enumerate(flags)]
    layouts.write_json(tmp_path / "val.json", {"images": [{"id": 1}], "annotations": annotations})
    dataset, (notice,) = survey_dataset(tmp_path / "val.json")
    assert dataset.examples[0].captions == ("0", "3")
    assert (notice.level, notice.message.endswith("left out: 2.")) == ("notice", True)
