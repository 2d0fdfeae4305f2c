"""Compares jaxcap's backbones with their publishers' PyTorch code, at every stage.

    pip install torch torchvision timm transformers
    python experiments/compare_backbones.py [NAME ...] [--record FILE]

`--record tests/backbones/published_outputs.json` stores a sample of PyTorch's outputs, with
which the tests repeat the comparison without PyTorch.
"""

import argparse
import json
from pathlib import Path

import jax
import numpy as np
import torch
import transformers

from jaxcap.backbones import BackboneSettings, open_backbone
from jaxcap.backbones.base import IMAGENET_DEVIATION, IMAGENET_MEAN

NAMES = [
    "timm/resnet18.a1_in1k",
    "timm/resnet50.a1_in1k",
    "microsoft/resnet-50",
    "facebook/dinov2-small",
]
SHAPE = (1, 97, 128, 3)
RECORDED_VALUES = 12


def pattern() -> np.ndarray:
    """Busy pixels that follow from a formula, so that the tests need no image file."""
    _, y, x, channel = np.indices(SHAPE)
    return ((x * x + 3 * y * x + 80 * channel) // 5 % 256).astype(np.uint8)


@torch.no_grad()
def publishers_stages(name: str, pixels: np.ndarray) -> list[np.ndarray]:
    normalised = (pixels / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
    inputs = torch.tensor(normalised, dtype=torch.float32).permute(0, 3, 1, 2)
    if "dinov2" in name:
        depth = transformers.AutoConfig.from_pretrained(name).num_hidden_layers
        quarters = [depth * stage // 4 for stage in (1, 2, 3, 4)]
        model = transformers.Dinov2Backbone.from_pretrained(name, out_indices=quarters).eval()
        stages = model(inputs).feature_maps
    elif name.startswith("timm/"):
        import timm  # It needs torchvision, which the other comparisons do not.

        model = timm.create_model(f"hf-hub:{name}", pretrained=True, features_only=True).eval()
        stages = model(inputs)[1:]
    else:
        model = transformers.ResNetModel.from_pretrained(name).eval()
        stages = model(inputs, output_hidden_states=True).hidden_states[1:]
    return [stage.permute(0, 2, 3, 1).numpy() for stage in stages]


def sample(stages: list[np.ndarray]) -> dict[str, float]:
    """Non-zero values spread over the last stage, by their flat index."""
    values = stages[-1].ravel()
    active = np.flatnonzero(values)
    chosen = active[np.linspace(0, len(active) - 1, RECORDED_VALUES).astype(int)]
    return {str(index): round(float(values[index]), 5) for index in chosen}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--record", type=Path)
    arguments = parser.parse_args()

    known = arguments.record and arguments.record.exists()
    recorded = json.loads(arguments.record.read_text()) if known else {}
    for name in arguments.names:
        stages = publishers_stages(name, pattern())
        backbones = [
            open_backbone(BackboneSettings(name, stage, 224, 224)) for stage in (1, 2, 3, 4)
        ]
        with jax.default_matmul_precision("highest"):
            outputs = [own.apply(own.params, jax.numpy.asarray(pattern()))[0] for own in backbones]
        pairs = zip(outputs, stages, strict=True)
        difference = max(np.abs(ours - theirs).max() for ours, theirs in pairs)
        print(f"{name}: largest difference {difference:.1e}")
        recorded[name] = {"revision": backbones[0].revision, "stage_4": sample(stages)}
    if arguments.record:
        arguments.record.write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main()
