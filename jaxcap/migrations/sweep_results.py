"""Sweep results of format version 1, and the names that they and their runs were given.

Version 1 stored and hashed only the settings that differed from the defaults of release 0.3.0.
Those defaults are frozen here, so that the same resolved settings always get the same name.

These results have fixed caption lengths. If jaxcap drew their split, new runs need other --results
and another --workdir. Those on Chinese, Japanese or Thai must be trained again, because they took a
whole caption for one word.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from jaxcap.base.cache import fingerprint
from jaxcap.base.errors import InputError
from jaxcap.datasets import Dataset
from jaxcap.migrations.settings import BEFORE_THE_KEY, BEFORE_THE_SHORTCUTS
from jaxcap.text.unspaced import has_unspaced

# A new model option gets a line here, such as `"model.gated": False`, with the value that keeps a
# model as it was. A new config key gets one in BEFORE_THE_KEY. Neither needs one for null.
BEFORE_THE_OPTION: dict[str, Any] = {}

# Never change what follows: it would rename every stored result.
_SCENES = {
    "data.scenes.pairs": 6000,
    "data.scenes.image_width": 240,
    "data.scenes.image_height": 160,
    "data.scenes.min_objects": 4,
    "data.scenes.max_objects": 7,
    "data.scenes.max_camera_angle": None,
    "data.scenes.val_fraction": 0.05,
    "data.scenes.test_fraction": 0.1,
    "data.scenes.seed": 0,
    "data.scenes.variety": 0.0,
}
_DEFAULTS = {
    "data.min_word_count": 1,
    "data.max_caption_length": 24,
    "data.group_size": 1,
    "data.verbatim": False,
    "data.skip_broken": False,
    "features.stage": 4,
    "features.image_height": 224,
    "features.image_width": 224,
    "features.max_regions": 50,
    "loss.label_smoothing": 0.0,
    "loss.cycle": 0.0,
    "loss.sparsity": 0.0,
    "loss.distinctive_words": 0.0,
    "loss.memory_classification": 0.0,
    "loss.decorrelation": 0.0,
    "loss.contrast": 0.0,
    "train.steps": 20_000,
    "train.batch_size": 128,
    "train.captions_per_example": 1,
    "train.optimizer": "adam",
    "train.learning_rate": 7.5e-4,
    "train.warmup_steps": 0,
    "train.adam_beta2": 0.999,
    "train.weight_decay": 0.0,
    "train.best_metric": "cider",
    "train.validate_every": 1000,
    "train.objective": "likelihood",
    "train.candidates": "sample",
    "train.baseline": "mean",
    "train.decay": "cosine",
    "train.precision": "float32",
    "train.micro_batches": 1,
    "train.caption_weighting": 0.0,
    "train.similarity_penalty": 0.0,
    "decode.method": "greedy",
    "decode.max_length": 24,
    "decode.beam_size": 3,
    "decode.length_penalty": 0.0,
    "decode.temperature": 1.0,
    "decode.distinctiveness": 0.0,
    "decode.groups_by_features": False,
}
_SPEAKER = {"width": 512, "embedding_size": 300, "dropout": 0.0, "feature_dropout": 0.0}
_MVAM = _SPEAKER | {"embedding_relu": False, "cycle_inputs": "changed"}
_TRANSFORMER = {
    "width": 512,
    "heads": 8,
    "mlp_width": 2048,
    "encoder_layers": 3,
    "decoder_layers": 3,
    "dropout": 0.1,
    "group_attention": False,
}
_LSTM = {"width": 512, "embedding_size": 512, "dropout": 0.5}
_OPTIONS: dict[str, Mapping[str, Any]] = {
    "vacc": _MVAM
    | {"match_channels": 16, "gate_channels": 128, "gate_norm": True}
    | {"viewpoint_encoding": True, "fused_difference": True},
    "duda": _SPEAKER | {"dropout": 0.5, "embedding_relu": True, "gate_channels": 128},
    **dict.fromkeys(
        ("capt_pix_diff", "capt_rep_diff", "capt_att", "capt_dual_att"),
        _SPEAKER | {"dropout": 0.5, "gate_channels": 128},
    ),
    "ddla": _SPEAKER | {"dropout": 0.5, "clusters": 8, "pixel_threshold": 0.1},
    "mvam": _MVAM,
    "dirl": _SPEAKER
    | {"heads": 8, "encoder_layers": 2, "decoder_layers": 2}
    | {"dropout": 0.1, "matching_start": False},
    "slotmatch": {"width": 64, "embedding_size": 64, "cells": 48, "slots": 16, "layers": 2}
    | {"dropout": 0.0, "feature_dropout": 0.1, "one_to_one": True, "geometry": True},
    "transformer": _TRANSFORMER,
    "m2": _TRANSFORMER | {"memory_slots": 40},
    "fc": _LSTM,
    "att2in": _LSTM | {"attention_width": 512},
    "updown": _LSTM | {"width": 1000, "embedding_size": 1000, "attention_width": 512},
    "aoanet": _LSTM | {"width": 1024, "embedding_size": 1024, "heads": 8, "encoder_layers": 6},
    "vsepp": {"width": 1024, "embedding_size": 300, "dropout": 0.0},
    "pretrained": {"prompt": "Write a short caption.", "adapter_rank": 8, "group_attention": False},
    "pretrained_change": {"prompt": "What changed?", "adapter_rank": 8},
}
_NAMING_SCORES = (
    "format_version",
    "total",
    "examples",
    "unpredicted",
    "counted",
    "intervals",
    "baseline",
    "difference_intervals",
    "per_example",
    "subsets",
    "step",
    "decode",
)
_NAMING_DECODE = (
    "method",
    "max_length",
    "beam_size",
    "length_penalty",
    "temperature",
    "batch_size",
)


def frozen_settings(model: str) -> dict[str, Any]:
    """What a name or a stored method means by each key that it leaves out. Any other is null."""
    options = {f"model.{key}": value for key, value in _OPTIONS.get(model, {}).items()}
    later = {key: yaml.safe_load(text) for key, text in BEFORE_THE_KEY.items()}
    if model in ("pretrained", "pretrained_change"):
        later["model.shortcuts"] = BEFORE_THE_SHORTCUTS
    return _SCENES | _DEFAULTS | options | later | BEFORE_THE_OPTION


def naming_settings(
    method: Mapping[str, Any], own_defaults: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The part of resolved settings that is hashed, from which all of them follow.

    For a model of the user's own, version 1 also left out the options at their `own_defaults`.
    """
    frozen = dict(own_defaults or {}) | frozen_settings(method.get("model.name", ""))
    return {key: value for key, value in method.items() if value != frozen.get(key)}


def own_model_fingerprint(method: Mapping[str, Any], own_defaults: Mapping[str, Any]) -> str:
    """Version 1's name for a method with a model of the user's own, which covered no code."""
    return fingerprint(naming_settings({**method, "code": None}, own_defaults))


def naming_scores(scores: Mapping[str, Any]) -> dict[str, Any]:
    """What names a run among its scores, whichever release scores it again."""
    named = {key: value for key, value in scores.items() if key in _NAMING_SCORES}
    if "decode" in named:
        named["decode"] = {key: v for key, v in named["decode"].items() if key in _NAMING_DECODE}
    return named


def upgraded(result: Mapping[str, Any]) -> dict[str, Any]:
    """A stored result as today's format holds it, with the settings that it left out."""
    method = result["method"]
    frozen = frozen_settings(method.get("model.name", ""))
    if "rescore" in method:
        frozen = {key: value for key, value in frozen.items() if key.startswith("decode.")}
    elif "generator" not in method:
        frozen = {key: value for key, value in frozen.items() if key not in _SCENES}
    return {"run_format": 1, **result, "method": frozen | method}


def upgraded_note(note: Mapping[str, Any]) -> dict[str, Any]:
    """The note beside a run's folder, which says how the run began."""
    return {"run_format": 1, **note}


def had_other_words(dataset: Dataset) -> bool:
    """Whether version 1 took most captions for one word, as they have no spaces."""
    examples = [example for example in dataset.examples if example.captions]
    return 2 * sum(has_unspaced(example.captions[0]) for example in examples) > len(examples)


def is_of_version_1(run_format: int | None) -> bool:
    """Whether a run began before lengths came from the data, and contents were recorded."""
    return run_format == 1


class Unlike:
    """The rows whose runs an earlier release made on other examples than the data gives today."""

    def __init__(self) -> None:
        self.in_split: list[str] = []
        self.in_words: list[str] = []
        self.in_captions: list[str] = []  # Or else the data has changed, which looks the same.

    def notes(self) -> list[str]:
        notes = []
        if self.in_split:
            notes.append(
                f"The runs of {_names(self.in_split)} have a split that an earlier release drew, "
                "which is not today's and may hold out copies of training images."
            )
        if self.in_words:
            notes.append(
                f"The runs of {_names(self.in_words)} are of an earlier release, which took text "
                "without spaces for one word. Train them anew for scores that mean something."
            )
        if self.in_captions:
            notes.append(
                f"The runs of {_names(self.in_captions)} are on other examples or captions than "
                "the data gives today. It has changed, or an earlier release read it otherwise."
            )
        return notes

    @property
    def bars_new_runs(self) -> bool:
        """Whether a run with today's split and words could not be compared with this work."""
        return bool(self.in_split or self.in_words)

    def refusal(self, consequence: str) -> InputError:
        return InputError(
            f"{' '.join(self.notes())} {consequence} Show them with --no-train, or train all rows "
            "anew with other --results and another --workdir."
        )


def note_on_unrecorded_code(rows: Iterable[str]) -> str:
    return (
        f"The results of {_names(rows)} do not record their model's code. "
        "Edits since this release first read them are noticed, and earlier ones are not."
    )


def _names(rows: Iterable[str]) -> str:
    return ", ".join(map(repr, dict.fromkeys(rows)))
