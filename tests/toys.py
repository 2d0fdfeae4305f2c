"""Tiny weights, datasets and configs, with which the whole product runs in seconds."""

import json

import numpy as np
import safetensors.numpy
from PIL import Image

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 220), "grey": (128,) * 3}
SPLIT_SIZES = {"train": 48, "val": 8, "test": 11}

_COMMON = """
features: {{backbone: "{backbone}", stage: 1, image_height: 32, image_width: 32}}
decode: {{max_length: 6}}
"""
CHANGE_CONFIG = """
data: {{path: "{data}"}}
model: {{name: vacc, width: 16, embedding_size: 8, match_channels: 2, gate_channels: 4}}
model.dropout: 0.1
loss: {{cycle: 0.001, sparsity: 0.00125}}
train: {{steps: 120, batch_size: 16, learning_rate: 2e-2, validate_every: 40, checkpoint_every: 30}}
"""
GROUP_CONFIG = """
data: {{path: "{data}", group_size: 3}}
model: {{name: transformer, width: 16, heads: 2, mlp_width: 16, group_attention: true}}
model.encoder_layers: 1
model.decoder_layers: 1
loss: {{distinctive_words: 0.25, memory_classification: 0.25}}
train: {{steps: 40, batch_size: 24, captions_per_example: 2, learning_rate: 2e-2}}
decode.method: beam
"""


def write_config(file, template, data, backbone):
    file.write_text((template + _COMMON).format(data=data, backbone=backbone))
    return file


def resnet_tensors(blocks, bottleneck, seed=0):
    """Random tensors under timm's names."""
    rng, tensors = np.random.default_rng(seed), {}

    def add(conv, norm, inputs, outputs, size):
        scale = (inputs * size * size) ** -0.5
        tensors[f"{conv}.weight"] = scale * rng.normal(size=(outputs, inputs, size, size))
        for name in ("weight", "running_var"):
            tensors[f"{norm}.{name}"] = rng.uniform(0.5, 1, outputs)
        for name in ("bias", "running_mean"):
            tensors[f"{norm}.{name}"] = 0.1 * rng.normal(size=outputs)

    add("conv1", "bn1", 3, channels := 64, 7)
    for stage, count in enumerate(blocks):
        width = 64 * 2**stage
        layers = [(width, 1), (width, 3), (4 * width, 1)] if bottleneck else [(width, 3)] * 2
        for block in (f"layer{stage + 1}.{index}" for index in range(count)):
            if channels != layers[-1][0]:
                add(f"{block}.downsample.0", f"{block}.downsample.1", channels, layers[-1][0], 1)
            for number, (outputs, size) in enumerate(layers, start=1):
                add(f"{block}.conv{number}", f"{block}.bn{number}", channels, outputs, size)
                channels = outputs
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}


def write_backbone(folder, tensors):
    folder.mkdir(parents=True, exist_ok=True)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return folder


def write_image(file, colour, rng):
    pixels = np.clip(COLOURS[colour] + rng.normal(0, 10, (24, 36, 3)), 0, 255)
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(file)


def _examples():
    splits = [split for split, size in SPLIT_SIZES.items() for _ in range(size)]
    return [(id_, split, list(COLOURS)[id_ % 4]) for id_, split in enumerate(splits)]


def write_pairs(folder):
    """CLEVR-DC's layout. Grey images turn another colour, or stay as they are."""
    rng, splits, captions, changes = np.random.default_rng(0), {}, {}, {}
    for id_, split, colour in _examples():
        write_image(folder / "bef" / f"{id_}.png", "grey", rng)
        write_image(folder / "aft" / f"{id_}.png", colour, rng)
        splits.setdefault(split, []).append(id_)
        is_same = colour == "grey"
        captions[id_] = ["nothing has changed" if is_same else f"the cube turned {colour}"]
        changes[id_] = {"type": "distractor" if is_same else "color"}
    scenes = {"format_version": 1, "pairs": changes}
    for name, value in {"split": splits, "captions": captions, "scenes": scenes}.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    return folder


def write_photos(folder):
    """Flickr8k's layout. Photos of plain walls, each with one word of its own."""
    rng, lists, lines = np.random.default_rng(0), {}, []
    for id_, split, colour in _examples():
        write_image(folder / "images" / f"{id_}.jpg", colour, rng)
        lists.setdefault(split.replace("val", "dev"), []).append(f"{id_}.jpg\n")
        captions = [f"A {colour} wall ."] * 3 + [f"A {colour} wall in room{id_} ."]
        lines += [f"{id_}.jpg#{number}\t{caption}\n" for number, caption in enumerate(captions)]
    (folder / "Flickr8k.token.txt").write_text("".join(lines))
    for split, names in lists.items():
        (folder / f"Flickr_8k.{split}Images.txt").write_text("".join(names))
    return folder
