import re

import pytest

from jaxcap import load_config
from jaxcap.base.cache import building, clear
from jaxcap.base.files import write_text
from jaxcap.cli import main
from jaxcap.datasets import read_dataset
from jaxcap.features.opening import open_data
from jaxcap.features.preparation import read_annotations
from tests import toys

KEY = "0123456789abcdef"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXCAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def megabytes(text, title):
    return float(re.search(rf"^{title} +([\d.]+)$", text, re.M)[1])


def test_an_absent_cache_is_empty_and_stays_absent(cache, capsys):
    assert main(["cache", "--clear"]) == 0
    assert megabytes(capsys.readouterr().out, "Total") == 0
    assert not cache.exists()


def test_clearing_spares_other_files_records_and_what_is_in_use(cache, group_config, capsys):
    dataset = open_data(load_config(group_config)).prepare()
    kept = ["notes.txt", "features/1.npy", "scenes/beach/1.png", f"outputs/{KEY}.json"]
    made = [f"scenes/{KEY}/1.png", f"indexes/{KEY}.json", f"compiled/jit_f-{KEY * 4}-cache"]
    for name in (*kept, *made, f"captions/{KEY}/1.json"):
        write_text(cache / name, "x")
    assert main(["cache"]) == 0
    assert megabytes(capsys.readouterr().out, "Features") == 0.6

    with building(cache / "captions" / KEY):
        assert main(["cache", "--clear"]) == 0
    assert megabytes(text := capsys.readouterr().out, "Features") == 0.6
    assert text.count("a running process is using") == 3
    assert (dataset.folder / "statistics.json").exists()
    assert len(dataset.split("test").pooled) == 11

    del dataset
    assert main(["cache", "--clear"]) == 0
    assert megabytes(capsys.readouterr().out, "Total") == 0
    left = (file for file in cache.rglob("*") if file.is_file() and file.suffix != ".lock")
    assert {str(file.relative_to(cache)) for file in left} == set(kept)


@pytest.mark.parametrize("kind", ["scenes", "tfds"])
def test_images_in_the_cache_stay_while_their_dataset_lives(kind, cache, tmp_path, monkeypatch):
    if kind == "scenes":
        generate = "jaxcap.scenes.generation.generate_dataset"
        monkeypatch.setattr(generate, lambda _, folder, mend: toys.write_pairs(folder))
        dataset = read_annotations(load_config("quickstart").data)
    else:
        record = {"id": "1", "split": "train", "images": ["1.png"], "captions": ["a dog"]}
        monkeypatch.setattr("jaxcap.datasets.tfds.export", lambda *_: [record])
        for name in ("dataset_info.json", "features.json"):
            write_text(tmp_path / "records" / name, "{}")
        dataset = read_dataset(tmp_path / "records")
    dataset, folder = dataset.with_splits({}), dataset.folder
    assert clear() == [folder]
    del dataset
    assert not clear()
    assert not folder.exists()
