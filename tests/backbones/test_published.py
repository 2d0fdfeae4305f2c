"""Published weights against the PyTorch outputs that `experiments/compare_backbones.py` records."""

import json
from pathlib import Path

import numpy as np
import pytest

from jaxcap import InputError
from jaxcap.config import FeaturesConfig
from jaxcap.features.extraction import Extractor
from tests.backbones.outputs import in_float32

RECORDED = json.loads(Path(__file__).with_name("published_outputs.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
@pytest.mark.slow
def test_backbone_matches_its_publishers_output(name):
    try:
        backbone = Extractor(FeaturesConfig(name, stage=4), RECORDED[name]["revision"])
    except InputError:
        pytest.skip(f"needs {name} in the Hugging Face cache; .ci/run downloads it")
    _, y, x, channel = np.indices((1, 97, 128, 3))
    pixels = ((x * x + 3 * y * x + 80 * channel) // 5 % 256).astype(np.uint8)
    features, expected = np.ravel(in_float32(backbone, pixels)), RECORDED[name]["stage_4"]
    assert {index: features[int(index)] for index in expected} == pytest.approx(expected, abs=1e-3)
