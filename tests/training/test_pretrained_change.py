"""Fine-tuning a tiny SmolVLM on pairs, and what the run can do afterwards."""

import json

import pytest
from PIL import Image

from jaxcap import InputError, fit, load_config, load_run
from tests import toys
from tests.pixel_finder import PixelFinder, pixel_finder  # noqa: F401

SETTINGS = {
    "train.steps": 80,
    "train.max_epochs": None,
    "train.captions_per_example": 1,
    "train.learning_rate": 2e-2,
    "train.checkpoint_every": 1000,
    "train.validate_every": 1000,
    "decode.batch_size": 1,
}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """In the tiny model's few words. A wall that stays grey is labelled as unchanged."""
    folder = toys.write_pairs(tmp_path_factory.mktemp("pairs"))
    colours = list(toys.COLOURS)
    captions = {n: [f"A {colours[n % 4]} wall"] for n in range(sum(toys.SPLIT_SIZES.values()))}
    (folder / "captions.json").write_text(json.dumps(captions))
    return folder


@pytest.fixture(scope="module")
def run(pairs, toy_smolvlm, pixel_finder, tmp_path_factory):  # noqa: F811
    own = {"data.path": pairs, "features.backbone": toy_smolvlm, **SETTINGS}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxcap.devices.parallel.device_count", lambda: 1)
        yield fit(load_config("pretrained/change", own), tmp_path_factory.mktemp("run"))


@pytest.mark.slow
def test_a_run_learns_the_changes_and_draws_its_report(run, pairs):
    references = json.loads((pairs / "captions.json").read_text())
    for each in json.loads((run.path / "predictions/test.json").read_text()):
        assert [each["caption"]] == references[str(each["image_id"])]
    assert (run.path / "examples/attention.npz").exists()
    assert "A green wall" in (run.path / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["greedy", "consensus"])
def test_a_run_captions_a_pair_and_knows_identical_images(run, pairs, method):
    run = load_run(run.path, {"decode.method": method})
    before, after = pairs / "bef/57.png", pairs / "aft/57.png"
    (caption,) = run.caption(before, after)
    assert (caption.images, caption.caption) == ((str(before), str(after)), "A green wall")
    with Image.open(after) as copy:
        assert run.caption(after, copy)[0].caption == "A grey wall"


@pytest.mark.slow
def test_a_run_captions_a_table_of_pairs(run, pairs, tmp_path):
    rows = [f"{pairs}/bef/57.png,{pairs}/aft/{name}.png" for name in (57, "gone", 58)]
    (table := tmp_path / "pairs.csv").write_text("\n".join(["before,after", *rows]))
    green, gone, blue = run.caption_all(table, tmp_path / "out.csv")
    assert [green.caption, blue.caption] == ["A green wall", "A blue wall"]
    assert "gone.png" in gone.error


@pytest.mark.slow
def test_its_export_captions_as_the_run_does(run, pairs, tmp_path):
    export, pair = run.export(tmp_path), (pairs / "bef/57.png", pairs / "aft/57.png")
    assert vars(*load_run(export).caption(*pair)) == vars(*run.caption(*pair))
    assert str(tmp_path.parent) not in (export / "run.json").read_text()


@pytest.mark.slow
def test_a_run_warns_of_another_finder_and_refuses_other_tiles(run, monkeypatch, caplog):
    monkeypatch.setattr(PixelFinder, "fingerprint", "retuned")
    assert load_run(run.path).model.source.origin["code"] == "retuned"
    assert "The code of the change finder" in caplog.text
    monkeypatch.setattr("jaxcap.features.tiles._LAYOUT_VERSION", 0)
    with pytest.raises(InputError, match="release of jaxcap that trained it"):
        _ = load_run(run.path).model.source


@pytest.mark.parametrize(
    "override",
    ["model.slots=4", "model.group_attention=true", "features.stage=3", "loss.contrast=1"],
)
def test_what_only_the_small_model_takes_names_it_before_any_work(override, tmp_path):
    with pytest.raises(InputError, match=r"--config custom/change_from_scratch\."):
        fit(load_config("custom/change", override), tmp_path)
