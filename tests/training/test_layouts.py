"""A layout with types of change, and one with numbers as ids, go from files to captions."""

import json

import pytest

from jaxcap import fit, load_config
from jaxcap.datasets import read_dataset
from tests import layouts, toys

pytestmark = pytest.mark.slow

# Tracing takes most of the time, so the models are the least that still read the data.
PAIRS = """
model: {{name: vacc, width: 8, embedding_size: 8, match_channels: 2, gate_channels: 4}}
model.dropout: 0
"""
PHOTOS = """
model: {{name: transformer, width: 8, heads: 1, mlp_width: 8, encoder_layers: 1, decoder_layers: 1}}
model.dropout: 0
"""
COMMON = """
data.path: "{data}"
train: {{steps: 1, batch_size: 8}}
"""


@pytest.fixture(autouse=True)
def one_device_and_no_report(monkeypatch):
    monkeypatch.setattr("jaxcap.devices.parallel.device_count", lambda: 1)
    monkeypatch.setattr("jaxcap.inference.examples.store_gallery", lambda *_: None)
    monkeypatch.setattr("jaxcap.report.write_report", lambda run: run)


@pytest.mark.parametrize("write", [layouts.clevr_change, layouts.coco])
def test_a_layout_trains_and_captions(tmp_path, toy_backbone, write):
    write(data := tmp_path / "data")
    template = (PAIRS if write in layouts.PAIRS else PHOTOS) + COMMON
    file = toys.write_config(tmp_path / "config.yaml", template, data, toy_backbone)
    run = fit(load_config(file), tmp_path / "run")

    dataset = read_dataset(data)
    held_out = [example for example in dataset.examples if example.split == "val"]
    predictions = json.loads((run.path / "predictions/val.json").read_text())
    assert [str(p["image_id"]) for p in predictions] == [example.id for example in held_out]
    (caption,) = run.caption(*(dataset.folder / name for name in held_out[0].images))
    written = " ".join(text for example in dataset.examples for text in example.captions)
    assert set(caption.caption.split()) <= set(written.lower().replace(".", "").split())
    if write is layouts.clevr_change:
        assert "change_type_accuracy" in json.loads((run.path / "metrics.json").read_text())["val"]
