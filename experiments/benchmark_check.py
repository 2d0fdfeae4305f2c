"""Times `jaxcap check` on annotations of COCO's size, and on a tenth of it.

    python experiments/benchmark_check.py REFERENCES.json

The captions are real ones from a file in COCO's format, repeated. No image is present. Every figure
is of a whole process, start-up included. Needs Linux.

On two Zen 3 cores, the 616,767 captions take 10.2 s in COCO's format, 12.1 s in Karpathy's and
14.0 s as CSV.
"""

import argparse
import csv
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

IMAGES, CAPTIONS = 123_287, 616_767

Photo = tuple[int, str, str, list[str]]  # Id, file name, split and captions.


def photos(texts: list[str], images: int, captions: int) -> Iterator[Photo]:
    numbers = itertools.count()
    for id_ in range(images):
        own = itertools.islice(numbers, captions // images + (id_ < captions % images))
        split = "val" if id_ % 25 == 0 else "train"
        yield id_, f"{id_:012}.jpg", split, [texts[number % len(texts)] for number in own]


def write_coco(folder: Path, all_photos: list[Photo]) -> None:
    (folder / "annotations").mkdir()
    for split in ("train", "val"):
        own = [photo for photo in all_photos if photo[2] == split]
        content = {
            "images": [
                {"id": id_, "file_name": name, "height": 480, "width": 640, "license": 1}
                for id_, name, _, _ in own
            ],
            "annotations": [
                {"image_id": id_, "id": 10 * id_ + number, "caption": caption}
                for id_, _, _, captions in own
                for number, caption in enumerate(captions)
            ],
        }
        (folder / f"annotations/captions_{split}2017.json").write_text(json.dumps(content))


def write_karpathy(folder: Path, all_photos: list[Photo]) -> None:
    images = [
        {
            "filepath": f"{split}2014",
            "filename": name,
            "cocoid": id_,
            "split": split,
            "sentences": [
                {"tokens": caption.lower().split(), "raw": caption, "imgid": id_, "sentid": number}
                for number, caption in enumerate(captions, start=10 * id_)
            ],
        }
        for id_, name, split, captions in all_photos
    ]
    (folder / "dataset_coco.json").write_text(json.dumps({"images": images}))


def write_table(folder: Path, all_photos: list[Photo]) -> None:
    """Without splits, so that the seeded one is timed too."""
    with (folder / "photos.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ([name, caption] for _, name, _, captions in all_photos for caption in captions)
        csv.writer(file).writerows([["image", "caption"], *rows])


def time_check(folder: Path, captions: int) -> tuple[float, float]:
    """The CPU's seconds and the clock's."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "jaxcap", "check", str(folder), "--json"]
    before = os.times()
    found = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    after = os.times()
    assert sum(split["captions"] for split in found["splits"].values()) == captions
    cpu = after.children_user + after.children_system
    return cpu - before.children_user - before.children_system, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("references", type=Path)
    annotations = json.loads(parser.parse_args().references.read_bytes())["annotations"]
    texts = [annotation["caption"] for annotation in annotations]
    for write in (write_coco, write_karpathy, write_table):
        cpu_seconds = []
        for part in (10, 1):
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder), list(photos(texts, IMAGES // part, CAPTIONS // part)))
                cpu, clock = time_check(Path(folder), CAPTIONS // part)
            cpu_seconds.append(cpu)
            print(f"{write.__name__}, {IMAGES // part:,} images: {cpu:.1f} s CPU, {clock:.1f} s")
        print(f"Ten times the size: {cpu_seconds[1] / cpu_seconds[0]:.1f} times the CPU time")


if __name__ == "__main__":
    main()
