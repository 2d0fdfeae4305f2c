"""Tiny writers of every layout. Those of a kind hold the same captions and images' colours."""

import contextlib
import csv
import io
import json
from typing import NamedTuple

import numpy as np

from tests import toys

SPLIT_SIZES = {"train": 16, "val": 4, "test": 4}


class Item(NamedTuple):
    number: int
    split: str
    colour: str

    @property
    def change(self):
        return "nothing has changed" if self.colour == "grey" else f"the cube turned {self.colour}"

    @property
    def captions(self):
        return [f"A {self.colour} wall.", f"The wall is {self.colour}."]


ITEMS = [
    Item(number, split, list(toys.COLOURS)[number % 4])
    for number, split in enumerate(s for s, size in SPLIT_SIZES.items() for _ in range(size))
]


def write_json(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value))


def write_image(file, colour):
    toys.write_image(file, colour, np.random.default_rng(0))


def _write_pair(item, before, after):
    write_image(before, "grey")
    write_image(after, item.colour)


def _by_split(value):
    return {split: [value(i) for i in ITEMS if i.split == split] for split in SPLIT_SIZES}


def _write_csv(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)


def clevr_dc(folder):
    for i in ITEMS:
        _write_pair(i, folder / f"bef/{i.number}.png", folder / f"aft/{i.number}.png")
    write_json(folder / "split.json", _by_split(lambda i: i.number))
    write_json(folder / "captions.json", {i.number: [i.change] for i in ITEMS})


def clevr_dc_renamed(folder):
    for i in ITEMS:
        name = f"{i.number:06}.png"
        _write_pair(i, folder / "images" / name, folder / "sc_images" / name)
    write_json(folder / "splits.json", _by_split(lambda i: i.number))
    write_json(folder / "change_captions.json", {f"{i.number:06}.png": [i.change] for i in ITEMS})


def clevr_change(folder):
    """Half as many scenes as the other layouts have pairs, since each gives two."""
    scenes = [i._replace(colour=list(toys.COLOURS)[i.number % 3]) for i in ITEMS[::2]]
    names = {i: f"{i.number:06}.png" for i in scenes}
    for i, name in names.items():
        write_image(folder / f"images/CLEVR_default_{name}", "grey")
        write_image(folder / f"sc_images/CLEVR_semantic_{name}", i.colour)
        write_image(folder / f"nsc_images/CLEVR_nonsemantic_{name}", "grey")
    splits = {split: [i.number for i in scenes if i.split == split] for split in SPLIT_SIZES}
    changed = {f"CLEVR_default_{name}": [i.change] for i, name in names.items()}
    write_json(folder / "splits.json", splits)
    write_json(folder / "change_captions.json", changed)
    write_json(folder / "no_change_captions.json", {n: ["nothing has changed"] for n in changed})
    write_json(folder / "type_mapping.json", {"color": list(names.values()), "move": []})


def spot_the_diff(folder):
    images = folder / "resized_images"
    for i in ITEMS:
        _write_pair(i, images / f"{i.number}.png", images / f"{i.number}_2.png")
    entries = _by_split(lambda i: {"img_id": str(i.number), "sentences": [i.change]})
    for split, own in entries.items():
        write_json(folder / f"annotations/{split}.json", own)


def _write_levir_pair(folder, i):
    name = f"{i.split}_{i.number:06}"
    _write_pair(i, *(folder / f"images/{i.split}/{time}/{name}.png" for time in "AB"))
    return name


def levir_cc(folder):
    images = [
        {
            "filepath": i.split,
            "filename": f"{_write_levir_pair(folder, i)}.png",
            "split": i.split,
            "changeflag": int(i.colour != "grey"),
            "sentences": [{"raw": i.change, "tokens": i.change.split()}],
        }
        for i in ITEMS
    ]
    write_json(folder / "LevirCCcaptions.json", {"images": images})


def levir_cc_tokens(folder):
    for i in ITEMS:
        tokens = ["<START>", *i.change.split(), "<END>"]
        write_json(folder / f"tokens/{_write_levir_pair(folder, i)}.txt", [tokens])


def pair_table(folder):
    rows = [[f"old/{i.number}.png", f"new/{i.number}.png", i.change, i.split] for i in ITEMS]
    for i, (before, after, *_) in zip(ITEMS, rows, strict=True):
        _write_pair(i, folder / before, folder / after)
    _write_csv(folder / "pairs.csv", [["before", "after", "caption", "split"], *rows])


def coco(folder):
    """COCO publishes no test captions, so those items are left out."""
    for split in ("train", "val"):
        own = {i: f"{100 + i.number:012}.jpg" for i in ITEMS if i.split == split}
        for i, name in own.items():
            write_image(folder / f"{split}2017" / name, i.colour)
        content = {
            "images": [{"id": 100 + i.number, "file_name": name} for i, name in own.items()],
            "annotations": [
                {"image_id": 100 + i.number, "caption": caption}
                for i in own
                for caption in i.captions
            ],
        }
        write_json(folder / f"annotations/captions_{split}2017.json", content)


def _coco_2014_name(i):
    return f"COCO_val2014_{100 + i.number:012}.jpg"


def _karpathy_split(i):
    return "restval" if i.split == "train" and i.number % 2 else i.split


def karpathy(folder):
    images = []
    for i in ITEMS:
        write_image(folder / "val2014" / _coco_2014_name(i), i.colour)
        images.append(
            {
                "filepath": "val2014",
                "filename": _coco_2014_name(i),
                "imgid": i.number,
                "cocoid": 100 + i.number,
                "split": _karpathy_split(i),
                "sentences": [{"raw": c, "tokens": c.lower()[:-1].split()} for c in i.captions],
            }
        )
    write_json(folder / "dataset_coco.json", {"images": images, "dataset": "coco"})


def _write_flickr(folder, images, captions):
    for i in ITEMS:
        write_image(folder / images / f"{i.number}.jpg", i.colour)
    lines = [f"{i.number}.jpg#{n}\t{c}\n" for i in ITEMS for n, c in enumerate(i.captions)]
    (folder / captions).write_text("".join(lines))


def flickr8k(folder):
    _write_flickr(folder, "Flicker8k_Dataset", "Flickr8k.token.txt")
    for split, lines in _by_split(lambda i: f"{i.number}.jpg\n").items():
        (folder / f"Flickr_8k.{split.replace('val', 'dev')}Images.txt").write_text("".join(lines))


def flickr30k(folder):
    _write_flickr(folder, "flickr30k-images", "results_20130124.token")
    for split, lines in _by_split(lambda i: f"{i.number}\n").items():
        (folder / f"{split}.txt").write_text("".join(lines))


def photo_table(folder):
    for i in ITEMS:
        write_image(folder / f"photos/{i.number}.jpg", i.colour)
    rows = [[f"photos/{i.number}.jpg", c, i.split] for i in ITEMS for c in i.captions]
    _write_csv(folder / "photos.csv", [["image", "caption", "split"], *rows])


def hugging_face(folder):
    for split, items in _by_split(lambda i: i).items():
        subfolder = folder / split.replace("val", "validation")
        for i in items:
            write_image(subfolder / f"{i.number}.jpg", i.colour)
        lines = [json.dumps({"file_name": f"{i.number}.jpg", "text": i.captions}) for i in items]
        (subfolder / "metadata.jsonl").write_text("\n".join(lines))


def tfds_coco_captions(folder, file_format="tfrecord"):
    """The features and splits of TFDS's `coco_captions`, less its objects."""
    from jaxcap.base.quiet_tensorflow import tfds

    records = {}
    for i in ITEMS:
        write_image(image := folder / "downloads" / _coco_2014_name(i), i.colour)
        record = {
            "image": image,
            "image/filename": image.name,
            "image/id": 100 + i.number,
            "captions": [{"id": n, "text": caption} for n, caption in enumerate(i.captions)],
        }
        records.setdefault(_karpathy_split(i), []).append((i.number, record))
    features = {
        "image": tfds.features.Image(encoding_format="jpeg"),
        "image/filename": tfds.features.Text(),
        "image/id": np.int64,
        "captions": tfds.features.Sequence({"id": np.int64, "text": np.str_}),
    }
    builder = tfds.dataset_builders.AdhocBuilder(
        name="coco_captions",
        version="1.1.0",
        features=tfds.features.FeaturesDict(features),
        split_datasets=records,
        data_dir=folder,
        file_format=file_format,
    )
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )


# Each writer, with the format that it is recognised as.
PAIRS = {
    clevr_dc: "clevr_dc",
    clevr_dc_renamed: "clevr_dc",
    clevr_change: "clevr_change",
    spot_the_diff: "spot_the_diff",
    levir_cc: "levir_cc",
    levir_cc_tokens: "levir_cc",
    pair_table: "table",
}
PHOTOS = {
    coco: "coco",
    karpathy: "karpathy",
    flickr8k: "flickr8k",
    flickr30k: "flickr30k",
    photo_table: "table",
    hugging_face: "table",
    tfds_coco_captions: "tfds",
}
