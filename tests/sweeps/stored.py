"""Sweep files, and run folders whose scores follow from the seed."""

import json
import textwrap

from jaxcap.config import dump_config
from jaxcap.errors import DivergenceError
from jaxcap.files import write_json

ORIGIN = {"commit": "0123456789abcdef", "device": "cpu"}


def write_sweep(folder, text, name="sweep"):
    folder.mkdir(parents=True, exist_ok=True)
    (file := folder / f"{name}.yaml").write_text(textwrap.dedent(text), encoding="utf-8")
    return file


def write_run(config, folder, annotations="same", groups=None):
    """Without checkpoints. CIDEr is 50 + 10·seed on test and half of that on val."""
    manifest = {"format_version": 1, "annotations": annotations, "preprocessing": {}}
    write_json(folder / "run.json", manifest)
    (folder / "config.yaml").write_text(dump_config(config))
    cider = 50.0 + 10 * config.seed
    for split, value in {"test": cider, "val": cider / 2}.items():
        total = {"cider": value, "dis_word_rate": value / 5}
        scores = {
            "format_version": 1,
            "examples": 40,
            "step": 7,
            "total": total,
            "intervals": {name: [score - 2, score + 3] for name, score in total.items()},
            "subsets": {"color": {"examples": 9, "total": {"cider": value + 1, "bleu_1": 3.0}}},
        }
        write_json(folder / "scores" / f"{split}.json", scores)
    if groups:
        write_json(folder / "groups" / "test.json", groups)
    # The nearer half of the pairs is right, and CIDEr falls by one with each pair.
    outcomes = {
        str(pair): {
            "caption": "",
            "cider": cider - pair,
            "true_type": "color",
            "stated_type": "color" if pair < 20 else None,
            "camera_distance": pair / 39,
        }
        for pair in range(40)
    }
    write_json(folder / "examples" / "examples.json", {"split": "test", "outcomes": outcomes})
    return folder


class Trainer:
    """Diverges at a learning rate of 9, and is interrupted on the call `interrupt_at`."""

    def __init__(self):
        self.configs, self.interrupt_at = [], None

    def __call__(self, config, folder):
        self.configs.append(config)
        if config.train.learning_rate == 9:
            raise DivergenceError("The loss is not finite at step 3. Start a new --workdir.")
        (folder / "checkpoints" / "7").mkdir(parents=True, exist_ok=True)
        if len(self.configs) == self.interrupt_at:
            raise KeyboardInterrupt
        write_run(config, folder)
        (folder / "metrics.json").write_text(json.dumps({}))
