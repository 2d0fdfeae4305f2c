"""A researcher's own model and loss, in their own module."""

import re
import sys
from pathlib import Path

import pytest

from jaxcap import InputError, fit, load_config, load_run
from jaxcap.config.registry import build_model
from jaxcap.report.record import read_curves

PAGE = (Path(__file__).parents[2] / "docs" / "own_model.md").read_text()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for name in ("my_method", "my_losses"):
        sys.modules.pop(name, None)


@pytest.mark.slow
def test_the_manuals_encoder_learns_with_its_loss(change_config, toy_backbone):
    for file, text in re.findall(r"Save this as `(.*?)`.*?```\w+\n(.*?)```", PAGE, re.DOTALL):
        assert len(text.splitlines()) < 30
        Path(file).write_text(text)
    data = change_config.parent / "data"
    toy_sizes = {
        "data.path": data,
        "features.backbone": toy_backbone,
        "features.stage": 1,
        "features.image_height": 32,
        "features.image_width": 32,
        "model.width": 16,
        "train.steps": 100,
        "train.optimizer": "adam",
    }
    config = load_config("my_method.yaml", toy_sizes)
    assert config.model.options["sharpness"] == 8
    assert config.model.options["embedding_size"] == 64
    assert "gate_channels" not in config.model.options

    assert config.loss.confidence == 0.1

    fit(config, "run")
    assert "train/confidence" in read_curves(Path("run/tensorboard"))
    (found,) = load_run("run").caption(data / "bef" / "57.png", data / "aft" / "57.png")
    assert found.caption == "the cube turned green"


def test_a_captioners_fields_become_keys_where_yaml_can_state_them():
    Path("my_method.py").write_text(
        "from __future__ import annotations\n"
        "from collections.abc import Callable\n"
        "from jaxcap.models import TransformerCaptioner\n"
        "class Mine(TransformerCaptioner):\n"
        "    depth: int | None = None\n"
        "    activation: Callable = abs\n"
    )
    config = load_config("flickr8k/gdiscap", ["model.name=my_method:Mine", "model.depth=2"])
    model = build_model(config.model, vocabulary_size=9)
    assert (model.depth, model.activation, model.group_attention) == (2, abs, True)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent:Mine", "cannot import absent"),
        ("json:JSONDecoder", "has no class JSONDecoder that extends"),
        ("jaxcap.models:Captioner", "must set images_per_example"),
        ("dudda", "Did you mean 'duda'"),
    ],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(InputError, match=message):
        load_config("quickstart", {"model.name": name})


def test_a_key_set_beside_the_new_name_is_not_dropped():
    with pytest.raises(InputError, match=r"unknown key model\.match_channels"):
        load_config("quickstart", ["model.name=duda", "model.match_channels=3"])
