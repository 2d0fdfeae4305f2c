import json

import pytest

from jaxcap import InputError
from jaxcap.datasets import Example, read_dataset
from tests import toys


@pytest.fixture
def pairs(tmp_path):
    return toys.write_pairs(tmp_path)


@pytest.fixture
def photos(tmp_path):
    return toys.write_photos(tmp_path)


def test_clevr_dc_pairs_images_by_id_and_not_by_the_order_of_names(pairs):
    dataset = read_dataset(pairs)
    images, change = ("bef/10.png", "aft/10.png"), {"change": {"type": "color"}}
    assert dataset.examples[10] == Example("10", "train", images, ("the cube turned blue",), change)
    assert {split: n["examples"] for split, n in dataset.counts().items()} == toys.SPLIT_SIZES


def test_clevr_dc_needs_no_scene_file(pairs):
    (pairs / "scenes.json").unlink()
    assert read_dataset(pairs).examples[0].metadata == {}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("split.json", {"train": [0], "test": [0]}, "0 is listed in the train split and in test"),
        ("split.json", {"train": [0, "0"]}, "0 is listed in the train split twice"),
        ("split.json", {"train": [999]}, "no entry for pair 999"),
        ("split.json", {"trian": [0]}, "Did you mean 'train'"),
        ("split.json", {"train": []}, "lists no examples"),
        ("split.json", [0, 1], "must map each split"),
        ("captions.json", {"0": [None]}, "key '0'"),
        ("scenes.json", {"format_version": 2, "pairs": {}}, "Upgrade jaxcap"),
        ("scenes.json", {"format_version": 1, "pairs": {"0": {"type": "colour"}}}, "mean 'color'"),
    ],
)
def test_clevr_dc_mistakes_are_named(pairs, name, content, message):
    (pairs / name).write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        read_dataset(pairs)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_flickr8k_reads_as_it_is_really_saved(photos, encoding):
    with (photos / "Flickr8k.token.txt").open("a", encoding="utf-8") as file:
        file.write("0.jpg#4\tA café , #1 in town\nno_image.jpg.1#0\tLeft out\n")
    clean = read_dataset(photos).examples
    assert clean[0].captions[-1] == "A café , #1 in town"
    for file in photos.glob("*.txt"):
        file.write_bytes(file.read_text("utf-8").replace("\n", " \r\n\r\n").encode(encoding))
    assert read_dataset(photos).examples == clean


@pytest.mark.parametrize("line", ["{}#0,A wall , red", "{}#0;A wall , red", '"{}#0"\tA wall , red'])
def test_flickr8k_reads_after_a_spreadsheet_has_saved_it(photos, line):
    lines = [line.format(f"{id_}.jpg") for id_ in range(sum(toys.SPLIT_SIZES.values()))]
    (photos / "Flickr8k.token.txt").write_text("\n".join(lines))
    assert read_dataset(photos).examples[0].captions == ("A wall , red",)


def test_flickr8k_reads_its_official_archives_as_they_unpack(photos):
    (photos / "images").rename(photos / "Flicker8k_Dataset")
    (photos / "Flickr8k_text").mkdir()
    for file in photos.glob("*.txt"):
        file.rename(photos / "Flickr8k_text" / file.name)
    assert read_dataset(photos).examples[0].images == ("Flicker8k_Dataset/0.jpg",)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("Flickr8k.token.txt", "0.jpg#0\tFine\nimage,caption", "line 2: expected NAME.jpg#0"),
        ("Flickr_8k.testImages.txt", "\nother.jpg", "line 2: other.jpg has no caption"),
    ],
)
def test_flickr8k_mistakes_are_named_with_their_line(photos, name, content, message):
    (photos / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_dataset(photos)


def test_an_unknown_folder_lists_the_known_layouts(tmp_path):
    with pytest.raises(InputError, match=r"CLEVR-DC.*Flickr8k"):
        read_dataset(tmp_path)


def test_the_real_flickr8k_has_its_published_splits(shared_data):
    counts = read_dataset(shared_data / "flickr8k").counts()
    sizes = {"train": 6000, "val": 1000, "test": 1000}
    assert counts == {split: {"examples": n, "captions": 5 * n} for split, n in sizes.items()}
