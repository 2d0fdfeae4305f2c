"""Sweep files, and run folders whose scores follow from the seed."""

import json
import textwrap

from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import DivergenceError
from jaxcap.base.files import write_json
from jaxcap.config import dump_config
from jaxcap.features.opening import open_data
from jaxcap.runs.folder import FORMAT_VERSION
from jaxcap.sweeps.definition import read_sweep
from jaxcap.sweeps.planning import in_order, plan
from jaxcap.training.data import with_lengths

ORIGIN = {"commit": "0123456789abcdef", "device": "cpu"}


def write_sweep(folder, text, name="sweep"):
    folder.mkdir(parents=True, exist_ok=True)
    (file := folder / f"{name}.yaml").write_text(textwrap.dedent(text), encoding="utf-8")
    return file


def write_run(config, folder, annotations="same", groups=None, contents=None):
    """Without checkpoints. CIDEr is 50 + 10·seed on test and half of that on val."""
    manifest = {"format_version": FORMAT_VERSION, "annotations": annotations, "preprocessing": {}}
    manifest["contents"] = contents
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


def write_version_1(results, model, method):
    """A result as release 0.3.0 stored it, with a CIDEr of 33. Returns its name."""
    test = {"examples": 4, "total": {"cider": 33.0}, "intervals": {}, "by_type": {}}
    result = {"format_version": 1, "fingerprint": fingerprint(method), "seed": 0, "method": method}
    result |= ORIGIN | {"dirty": False, "steps": 1}
    result["splits"] = {"test": test | {"by_camera_distance": None, "groups": None}}
    key = f"{model}-{fingerprint(method)}-seed0"
    write_json(results / f"{key}.json", result)
    return key


class Trainer:
    """Diverges at a learning rate of 9, and is interrupted on the call `interrupt_at`."""

    def __init__(self):
        self.configs, self.interrupt_at = [], None

    def __call__(self, config, folder, *, trust_code):
        self.configs.append(config)
        if config.train.learning_rate == 9:
            raise DivergenceError("The loss is not finite at step 3. Start a new --workdir.")
        (folder / "checkpoints" / "7").mkdir(parents=True, exist_ok=True)
        if len(self.configs) == self.interrupt_at:
            raise KeyboardInterrupt
        digests = {}
        if config.data.path or config.data.prepared:
            source = open_data(config, store=False).source
            digests = {
                "annotations": source.fingerprint(),
                "contents": source.contents_fingerprint(),
            }
        write_run(with_lengths(config, [5]), folder, **digests)
        (folder / "metrics.json").write_text(json.dumps({}))


def list_jobs(file, workdir, overrides=()):
    """Every run of a sweep's file, in an order in which they can be trained."""
    return in_order(plan(read_sweep(file), workdir, overrides).values())
