import codecs
import contextlib
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxcap import InputError
from jaxcap.config import FeaturesConfig
from jaxcap.features.precomputed import Importer, bottom_up, is_bottom_up, stored
from jaxcap.features.precomputed.matching import match_names
from jaxcap.features.source import read_all
from tests.features import formats
from tests.features.formats import WRITERS, regions

each_format = pytest.mark.parametrize("write", WRITERS)
quickly = settings(max_examples=15, derandomize=True, deadline=None, database=None)
THREE = {id_: regions(3, seed=id_) for id_ in (1, 2, 3)}


def imported(path, names, max_regions=50):
    importer = Importer(FeaturesConfig(path=str(path), max_regions=max_regions))
    return list(read_all(importer, importer.locate(Path(), names)))


@each_format
@quickly
@given(
    counts=st.dictionaries(st.integers(0, 10**9), st.integers(1, 9), min_size=1, max_size=4),
    channels=st.integers(4, 9),
    max_regions=st.integers(1, 10),
)
def test_regions_and_boxes_come_back_by_coco_id(write, counts, channels, max_regions):
    images = {id_: regions(count, channels, seed=id_) for id_, count in counts.items()}
    with tempfile.TemporaryDirectory() as folder:
        names = [f"val2014/COCO_val2014_{id_:012d}.jpg" for id_ in images]
        found = imported(write(Path(folder), images), names, max_regions)
    for features, (values, boxes) in zip(found, images.values(), strict=True):
        np.testing.assert_array_equal(features.values[:, 0], np.float16(values[:max_regions]))
        shares = boxes[:max_regions] / ([formats.WIDTH, formats.HEIGHT] * 2)
        np.testing.assert_allclose(features.boxes[:, 0], shares, atol=1e-6)


@each_format
@quickly
@given(place=st.floats(0, 0.99), junk=st.binary(max_size=4), is_cut=st.booleans())
def test_damage_gives_features_or_a_message(write, place, junk, is_cut):
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder), THREE)
        file = min(path.iterdir()) if path.is_dir() else path
        content = file.read_bytes()
        start = int(place * len(content))
        file.write_bytes(content[:start] + junk + (b"" if is_cut else content[start + len(junk) :]))
        with contextlib.suppress(InputError):
            for features in imported(path, ["1.jpg", "2.jpg", "3.jpg"]):
                assert features.values.shape == (3, 1, 8)
                assert np.isfinite(features.values).all()


@each_format
@pytest.mark.parametrize(
    ("odd", "message"),
    [
        ({}, r"no features for 4\.jpg"),
        ({4: regions(3, channels=6)}, "regions of 6 channels, where regions of 8"),
        ({4: (np.full((3, 8), 7e4, "f4"), THREE[1][1])}, "70000, which is not finite in float16"),
        ({4: (np.full((3, 8), np.nan, "f4"), THREE[1][1])}, "not finite in float16"),
        ({4: (THREE[1][0], np.ones((3, 5), "f4"))}, r"boxes must be .* \(3, 4\)"),
    ],
)
def test_a_faulty_feature_is_an_error_and_spoils_no_other(write, tmp_path, odd, message):
    path = write(tmp_path, odd | THREE)
    assert len(imported(path, ["1.jpg", "2.jpg"])) == 2
    with pytest.raises(InputError, match=message):
        imported(path, ["4.jpg"])


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: codecs.BOM_UTF8 + text,
        lambda text: text.replace(b"\n", b"\r\n\r\n"),
        lambda text: text.rstrip(),
        lambda text: text + text,
        lambda text: b"image_id\timage_w\timage_h\tnum_boxes\tboxes\tfeatures\n" + text,
        lambda text: b"".join(
            b"%s\tb'%s'\tb'%s'\n" % tuple(line.rsplit(b"\t", 2)) for line in text.splitlines()
        ),
    ],
)
def test_a_tsv_reads_the_same_however_it_was_saved(tmp_path, resave):
    file, names = formats.write_six_columns(tmp_path, THREE), ["1.jpg", "3.jpg"]
    expected = imported(file, names)
    file.write_bytes(resave(file.read_bytes()))
    assert is_bottom_up(file)
    np.testing.assert_equal(imported(file, names), expected)


def test_a_tsv_names_the_line_that_is_cut_short_or_that_repeats_an_id(tmp_path):
    file = formats.write_six_columns(tmp_path, THREE)
    text = file.read_bytes()
    file.write_bytes(text[:-10])
    with pytest.raises(InputError, match=r"line 3 \(3\): the features are not 3 rows"):
        imported(file, ["3.jpg"])
    file.write_bytes(text + text.replace(b"\n3\t", b"\n1\t"))
    with pytest.raises(InputError, match=r"Both .*line 1 \(1\) and .*line 6 \(1\)"):
        imported(file, ["1.jpg"])


def test_a_large_tsv_is_scanned_once_until_it_changes(tmp_path, monkeypatch):
    scans, scan = [], bottom_up._scan
    monkeypatch.setattr(bottom_up, "_WORTH_AN_INDEX_FILE", 0)
    monkeypatch.setattr(bottom_up, "_scan", lambda *args: scans.append(args) or scan(*args))
    file = formats.write_six_columns(tmp_path, THREE)
    np.testing.assert_equal(imported(file, ["2.jpg"]), imported(file, ["2.jpg"]))
    assert len(scans) == 1
    formats.write_six_columns(tmp_path, {2: regions(5)})
    assert len(imported(file, ["2.jpg"])[0].values) == 5


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "MAX_VALUES", 20)
    monkeypatch.setattr(bottom_up, "MAX_LINE_BYTES", 100)
    for write, message in {
        formats.write_cocobu: "limit for one image",
        formats.write_hdf5: "limit for one image",
        formats.write_six_columns: "line 1 is over",
    }.items():
        with pytest.raises(InputError, match=message):
            imported(write(tmp_path, THREE), ["1.jpg"])


def test_cocobu_is_found_from_above_and_needs_its_boxes_if_it_has_a_folder_of_them(tmp_path):
    formats.write_cocobu(tmp_path, THREE)
    (tmp_path / "cocobu_box" / "2.npy").unlink()
    assert imported(tmp_path, ["1.jpg"])[0].boxes.shape == (3, 1, 4)
    with pytest.raises(InputError, match=r"cocobu_box/2\.npy does not exist"):
        imported(tmp_path, ["2.jpg"])
    (tmp_path / "cocobu_box").rename(tmp_path / ".away")
    assert imported(tmp_path, ["2.jpg"])[0].boxes is None


def test_dudas_grids_are_turned_channels_last_and_found_beside_each_other(tmp_path):
    grids = np.random.default_rng(0).normal(size=(2, 16, 2, 3)).astype("f2")
    for folder, grid in zip(("features", "sc_features"), grids, strict=True):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "000001.png.npy", grid)
    for path in (tmp_path, tmp_path / "features"):
        found = imported(path, ["images/000001.png", "sc_images/000001.png"])
        np.testing.assert_array_equal([f.values for f in found], grids.transpose(0, 2, 3, 1))
    np.save(tmp_path / "features" / "2.png.npy", grids[0].transpose(1, 2, 0))
    with pytest.raises(InputError, match="channels last"):
        imported(tmp_path, ["images/2.png"])


def test_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "1.npy", np.array({"feat": THREE[1][0]}))
    np.savez(tmp_path / "1.npz", feat=np.array([{}]))
    for name in ("1.npy", "1.npz"):
        with pytest.raises(InputError, match="never unpickles"):
            imported(tmp_path / name, ["1.jpg"])


def test_hdf5_gives_only_arrays_that_lie_in_the_file(tmp_path):
    inner = formats.write_hdf5(tmp_path, THREE)
    layout = h5py.VirtualLayout((3, 8), "f4")
    layout[:] = h5py.VirtualSource(inner, "1_features", (3, 8))
    with h5py.File(tmp_path / "outer.h5", "w") as file:
        file["1_features"] = THREE[1][0]
        file["2_features"] = h5py.ExternalLink(inner, "1_features")
        file["3_features"] = h5py.SoftLink("/2_features")
        file.create_virtual_dataset("4_features", layout)
        file.create_dataset("5_features", (3, 8), "f4", external=str(inner))
        file.create_dataset("6_features", (3, 8), "f4")
    for id_ in range(2, 7):
        with pytest.raises(InputError, match="is a link" if id_ < 6 else "never written"):
            imported(tmp_path / "outer.h5", [f"{id_}.jpg"])


def test_a_path_without_features_is_refused(tmp_path):
    (tmp_path / "table.tsv").write_text("image\tcaption\n1.jpg\ta wall\n")
    (tmp_path / "features.zip").write_bytes(b"PK")
    for name, message in {
        "": "holds no features",
        "absent": "does not exist",
        "features.zip": "no known format",
        "table.tsv": "not six or ten",
    }.items():
        with pytest.raises(InputError, match=message):
            imported(tmp_path / name, ["1.jpg"])


@pytest.mark.parametrize(
    ("images", "offered", "expected"),
    [
        (["x/a.jpg", "x/a.png"], ["a.png", "a.jpg"], ["a.jpg", "a.png"]),
        (["x/a.b.jpg"], ["a", "a.b"], ["a.b"]),
        (["000000000042.jpg"], ["COCO_val2014_000000000042"], ["COCO_val2014_000000000042"]),
        (["007.jpg", "7.jpg"], ["7", "007"], ["007", "7"]),
        (["caf\u00e9.jpg"], ["cafe\u0301"], ["cafe\u0301"]),
        (["bef/1.png", "aft/1.png"], ["aft/1", "bef/1"], ["bef/1", "aft/1"]),
        (["val/A/1.png", "test/A/1.png"], ["test/A/1", "val/A/1"], ["val/A/1", "test/A/1"]),
        # None of these may take another image's features.
        (["bef/2.png", "aft/1.png"], ["bef/1", "bef/2"], ["bef/2", None]),
        (["bef/1.png", "aft/1.png"], ["1"], [None, None]),
        (["007.jpg", "7.jpg"], ["7"], [None, "7"]),
        (["test/1.jpg", "test/2.jpg"], ["train/1", "train/2", "test/1"], ["test/1", None]),
        (["1.png"], ["1.jpg"], [None]),
        (["IMG_0042.jpg"], ["42"], [None]),
        (["1.jpg"], ["x/1", "y/1"], [None]),
    ],
)
def test_images_are_matched_by_name_stem_or_number_and_never_ambiguously(images, offered, expected):
    assert expected == [
        offered[match.candidates[0]] if len(match.candidates) == 1 and match.rival is None else None
        for match in match_names(images, offered)
    ]


def test_features_that_were_replaced_after_they_were_identified_are_refused(tmp_path):
    np.save(file := tmp_path / "1.npy", np.ones((3, 4)))
    (entry,) = Importer(FeaturesConfig(path=str(tmp_path), max_regions=2)).locate(Path(), ["1.jpg"])
    assert entry.content
    assert not entry.fault()
    np.save(file, np.zeros((3, 4)))
    assert "1.npy changed while" in entry.fault()
