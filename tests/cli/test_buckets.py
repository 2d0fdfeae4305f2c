"""Whatever is read from a bucket, or written to one, equals what local files give."""

import json
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from jaxcap import InputError
from jaxcap.base.cache import cache_folder
from jaxcap.cli import main
from jaxcap.config import FeaturesConfig
from jaxcap.config.sources import read_layers
from jaxcap.datasets import read_dataset, survey_dataset
from jaxcap.features.precomputed import Importer, download
from jaxcap.images.listing import files_under
from jaxcap.images.loading import load_image
from jaxcap.inference.bulk_output import check_output
from jaxcap.report import write_report
from jaxcap.report.gallery import Gallery
from jaxcap.report.style import save_figure
from jaxcap.tables import read_table, write_csv
from jaxcap.text.vocabulary import Vocabulary
from tests import layouts
from tests.features import formats
from tests.report import stored


def output_of(capsys, *command):
    capsys.readouterr()
    assert main(list(map(str, command))) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("write", layouts.PAIRS | layouts.PHOTOS, ids=lambda write: write.__name__)
def test_every_layout(write, tmp_path, bucket):
    write(tmp_path / "data")
    folder = tmp_path / "data" / ("coco_captions" if write is layouts.tfds_coco_captions else "")
    local, remote = read_dataset(folder), read_dataset(bucket.upload(folder))
    assert (remote.format, remote.examples) == (local.format, local.examples)
    name = local.image_names()[-1]
    np.testing.assert_array_equal(*(load_image(d.folder / name, 8, 8) for d in (local, remote)))


def test_an_annotation_file_stands_for_its_folder(tmp_path, bucket):
    layouts.spot_the_diff(tmp_path / "pairs")
    url = bucket.upload(tmp_path / "pairs")
    assert str(read_dataset(f"{url}/annotations/val.json").folder) == url


def test_a_table_may_name_images_loosely_and_above_its_folder(tmp_path, bucket):
    layouts.write_image(bucket.folder / "photos" / "a.jpg", "red")
    write_csv(bucket / "tables" / "test.csv", ["image", "caption"], [[r"..\Photos\A.JPG", "red"]])
    dataset, _ = survey_dataset(f"{bucket.url}/tables/test.csv")
    assert dataset.image_names() == ["../photos/a.jpg"]
    assert load_image(dataset.folder / "../photos/a.jpg", 2, 3).shape == (2, 3, 3)


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv", "a.jsonl"])
def test_every_kind_of_table(name, tmp_path, bucket):
    workbook = openpyxl.Workbook()
    for row in (["image", "caption"], ["a.jpg", "Größe der Tür"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    (tmp_path / "a.csv").write_text("image;caption\na.jpg;Größe der Tür\n", "cp1252")
    (tmp_path / "a.jsonl").write_text('{"image": "a.jpg", "caption": "Größe der Tür"}', "utf-16")
    table = read_table(bucket.upload(tmp_path / name), ["image"])
    assert [row.cells for row in table.rows] == [("a.jpg", "Größe der Tür")]


@pytest.mark.parametrize("write", formats.WRITERS, ids=lambda write: write.__name__)
def test_every_format_of_features(write, tmp_path, bucket):
    (folder := tmp_path / "features").mkdir()
    path = write(folder, {id_: formats.regions(2 + id_, seed=id_) for id_ in range(3)})
    url = f"{bucket.upload(folder)}/{path.name}"
    local, remote = (Importer(FeaturesConfig(path=str(own))) for own in (path, url))
    names = ["2.jpg", "0.jpg"]
    for wanted, found in zip(local.locate(path, names), remote.locate(path, names), strict=True):
        assert found.address == wanted.address.replace(str(path), url)
        ((by_address,),) = remote.open_files([found.address])
        for entry in (found, by_address):
            np.testing.assert_equal(entry.load()._asdict(), wanted.load()._asdict())


def test_a_large_feature_file_is_fetched_once_for_each_version(bucket, monkeypatch, tmp_path):
    monkeypatch.setenv("JAXCAP_CACHE", str(tmp_path))
    fetched, copy = [], download.copy_file
    monkeypatch.setattr(download, "copy_file", lambda *paths: fetched.append(copy(*paths)))
    config = FeaturesConfig(path=f"{bucket.url}/features.tsv")
    for channels in (4, 8):
        formats.write_six_columns(bucket.folder, {0: formats.regions(2, channels)})
        assert [Importer(config).shape[-1] for _ in range(2)] == [channels, channels]
    assert len(fetched) == 2
    assert len(list(cache_folder().rglob("*.tsv"))) == 1


def test_files_are_listed_in_the_local_order(bucket):
    for name in ("b.jpg", "a/z.txt", "a/deep/c.npy", "c", ".hidden/d.jpg"):
        layouts.write_json(bucket.folder / name, 0)
    local = [str(file.relative_to(bucket.folder)) for file in files_under(bucket.folder)]
    assert [str(file) for file in files_under(bucket / "")] == [str(bucket / n) for n in local]
    assert len(local) == 4


def test_configs_extend_each_other_in_and_out_of_a_bucket(tmp_path, bucket):
    (bucket.folder / "inner").mkdir()
    (tmp_path / "own.yaml").write_text(f"extends: {bucket.url}/inner/child.yaml\nseed: 3")
    (bucket.folder / "inner/child.yaml").write_text("extends: ../base.yaml\nseed: 2")
    (bucket.folder / "base.yaml").write_text("seed: 1")
    assert [layer["seed"].text for layer in read_layers(tmp_path / "own.yaml")] == ["1", "2", "3"]
    (bucket.folder / "base.yaml").write_text("extends: inner/child.yaml")
    with pytest.raises(InputError, match="extends itself"):
        read_layers(tmp_path / "own.yaml")


def test_a_vocabulary(bucket):
    Vocabulary(["a", "wall"]).save(bucket / "vocabulary.json")
    assert json.loads((bucket.folder / "vocabulary.json").read_text())["words"] == ["a", "wall"]


def test_check_finds_the_same_problems(tmp_path, bucket, capsys):
    layouts.photo_table(data := tmp_path / "data")
    (data / "photos/1.jpg").unlink()
    (data / "photos/2.jpg").write_text("no image")
    url = bucket.upload(data)
    local, remote = (
        json.loads(output_of(capsys, "check", path, "--json").replace(str(path), "DATA"))
        for path in (data, url)
    )
    assert remote["problems"] == local["problems"]
    assert {"missing images", "broken image"} <= set(local["problem_counts"])


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("mock://bucket/absent", "mock://bucket/absent does not exist"),
        ("mock://forbidden/data", "403: the caller lacks access: 'mock://forbidden/data'"),
        ("other://bucket/data", "jaxcap takes local paths and buckets"),
    ],
)
def test_a_path_out_of_reach_gets_one_message(path, message, bucket, capsys):
    assert main(["check", path]) == 2
    assert message in capsys.readouterr().err


def test_score(bucket, capsys):
    layouts.write_json(bucket.folder / "predictions.json", {1: "a red wall", 2: "a blue door"})
    layouts.write_json(bucket.folder / "references.json", {1: ["a red wall"], 2: ["a grey door"]})

    def command(folder, details):
        files = [f"--{name}={folder}/{name}.json" for name in ("predictions", "references")]
        return ["score", *files, "--metrics=cider", f"--details={folder}/{details}.json"]

    local = output_of(capsys, *command(bucket.folder, "local"))
    assert output_of(capsys, *command(bucket.url, "remote")) == local
    assert (bucket / "remote.json").read_bytes() == (bucket / "local.json").read_bytes()
    assert main(command(bucket.url, "references")) == 2
    assert "is the input, which jaxcap never overwrites" in capsys.readouterr().err


def test_local_paths_need_no_epath():
    code = (
        "import sys, jaxcap.cli.score, jaxcap.base.files as f; f.as_path('a'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "jaxcap.base.buckets" in modules
    assert not {"etils", "tensorflow", "jax"} & set(modules)


def test_examples_and_figures_are_written(bucket):
    stored.gallery_of(stored.pair("a b"), stored.pair("c", "8")).save(bucket / "examples")
    stored.gallery_of(shown := stored.pair("the cube moved")).save(bucket / "examples")
    (loaded,) = Gallery.load(bucket / "examples").illustrations
    np.testing.assert_equal(loaded.arrays, shown.arrays)
    np.testing.assert_array_equal(loaded.pictures[1].pixels, stored.PIXELS)
    assert not (bucket / "examples/1-0.jpg").exists()
    save_figure(Figure((1, 1)), f"{bucket.url}/figure.png")
    assert (bucket / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_report(tmp_path, bucket):
    curves, gallery = {"train/loss": {1: 2.0, 2: 1.0}}, stored.gallery_of(stored.pair("it moved"))
    run = stored.write_run(tmp_path / "run", curves, gallery, {"total": {"cider": 12.5}})
    url = bucket.upload(run)
    assert str(write_report(url)) == f"{url}/report.html"
    assert (bucket / "run/report.html").read_text() == write_report(run).read_text()


def test_bulk_captions(change_run, tmp_path, bucket):
    for name, colour in {"A/1.png": "grey", "B/1.png": "red", "A/2.png": "grey"}.items():
        layouts.write_image(tmp_path / "pairs" / name, colour)
    url = bucket.upload(tmp_path / "pairs")
    change_run.caption_all(tmp_path / "pairs", tmp_path / "out.csv")
    change_run.caption_all(url, f"{bucket.url}/new/out.csv")
    local = (tmp_path / "out.csv").read_bytes().replace(bytes(tmp_path), bucket.url.encode())
    assert b"the cube turned red" in local
    assert (bucket / "new/out.csv").read_bytes() == local

    write_csv(bucket / "pairs/list.csv", ["before", "after"], [["A/1.png", "B/1.png"]])
    (listed,) = change_run.caption_all(f"{url}/list.csv", f"{url}/out.json")
    assert listed.caption == "the cube turned red"


def test_a_figure_shows_the_images(change_run, bucket):
    def pictures(folder):
        _, figure = change_run.caption_and_draw([f"{folder}/grey.png", f"{folder}/red.png"])
        return [np.asarray(image.get_array()) for image in figure.findobj(AxesImage)]

    for colour in ("grey", "red"):
        layouts.write_image(bucket.folder / f"{colour}.png", colour)
    local = pictures(bucket.folder)
    assert local
    np.testing.assert_equal(pictures(bucket.url), local)


def test_bulk_overwrites_no_input_or_annotation(bucket):
    layouts.photo_table(bucket.folder)
    with pytest.raises(InputError, match="is the input"):
        check_output(bucket / "photos.csv", bucket / "photos.csv", None)
    with pytest.raises(InputError, match="may hold the annotations"):
        check_output(bucket / "photos.csv", bucket / "photos", bucket.url)
