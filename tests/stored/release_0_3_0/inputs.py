"""The backbone, data and configs of the folders beside this file, rebuilt as they are larger."""

import shutil

import numpy as np

from tests import toys
from tests.stored.inputs import write_backbone

_SMALL = """
features: {backbone: backbone, stage: 1, image_height: 32, image_width: 32}
train: {steps: 40, batch_size: 24, learning_rate: 2e-2, decay_steps: 40}
"""
_TRANSFORMER = """
model: {name: transformer, width: 16, heads: 2, mlp_width: 16, encoder_layers: 1, decoder_layers: 1}
"""
CONFIGS = {
    # Its table states splits in a column that 0.3.0 overlooked.
    "change": """
data: {path: pairs/pairs.csv}
model: {name: vacc, width: 16, embedding_size: 8, match_channels: 2, gate_channels: 4}
""",
    # Its table has no splits, and holds every photo twice.
    "gdiscap": _TRANSFORMER
    + """
model.group_attention: true
data: {path: shop/photos.csv, group_size: 3, verbatim: true}
loss: {distinctive_words: 0.25, memory_classification: 0.25}
decode: {method: beam, distinctiveness: 0.5}
""",
    "chinese": _TRANSFORMER + "data: {path: shop/chinese.csv}",
    # 0.3.0 read its Windows-1250 as Windows-1252.
    "polish": _TRANSFORMER + "data: {path: shop/polish.csv, verbatim: true}",
    "regions": _TRANSFORMER + "data: {path: shop/photos.csv}\nfeatures.path: features",
}
SWEEP = """
dataset: walls
metrics: [cider]
rows:
  - {name: plain, config: gdiscap.yaml, overrides: {decode.distinctiveness: 0}}
  - {name: contrast, rescore: plain, overrides: {decode.distinctiveness: 1}, against: [plain]}
"""
CHINESE = {"red": "红色的墙", "green": "绿色的墙", "blue": "蓝色的墙", "grey": "灰色的墙"}
POLISH = {"red": "czerwona", "green": "zielona", "blue": "błękitna", "grey": "szara"}
_PHOTOS = 40


def write_inputs(folder):
    write_backbone(folder / "backbone")
    _write_pairs(folder / "pairs")
    _write_shop(folder / "shop", folder / "features")
    for name, text in CONFIGS.items():
        (folder / f"{name}.yaml").write_text(_SMALL + text)
    (folder / "sweep.yaml").write_text(SWEEP)


def _colour(number):
    return list(toys.COLOURS)[number % 4]


def _write_pairs(folder):
    rng, lines = np.random.RandomState(0), ["before,after,caption,set"]
    for number in range(_PHOTOS):
        colour = _colour(number)
        toys.write_image(folder / f"{number}a.png", "grey", rng)
        toys.write_image(folder / f"{number}b.png", colour, rng)
        caption = "nothing has changed" if colour == "grey" else f"the cube turned {colour}"
        split = "train" if number < 28 else "val" if number < 34 else "test"
        lines.append(f"{number}a.png,{number}b.png,{caption},{split}")
    (folder / "pairs.csv").write_text("\n".join(lines))


def _write_shop(folder, regions):
    rng = np.random.RandomState(0)
    photos, chinese, polish = (["image,caption"] for _ in range(3))
    regions.mkdir()
    for number in range(_PHOTOS):
        colour, name, copy = _colour(number), f"photos/{number}.png", f"photos/copy{number}.png"
        toys.write_image(folder / name, colour, rng)
        shutil.copy(folder / name, folder / copy)
        photos += [f"{image},A {colour} wall." for image in (name, copy)]
        chinese.append(f"{name},这是一面 {CHINESE[colour]}。")
        polish.append(f"{name},Ściana w kuchni jest {POLISH[colour]} i świeżo pomalowana.")
        values = np.eye(8)[number % 4] + rng.randint(-64, 65, (2 + number % 3, 8)) / 512
        for stem in (number, f"copy{number}"):
            np.savez(regions / f"{stem}.npz", feat=values.astype(np.float32))
    (folder / "photos.csv").write_text("\n".join(photos))
    (folder / "chinese.csv").write_text("\n".join(chinese), encoding="utf-8")
    (folder / "polish.csv").write_text("\n".join(polish), encoding="cp1250")
