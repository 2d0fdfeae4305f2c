"""Checks that a config's sections fit each other and its dataset, made before any long work."""

from jaxcap.base.errors import InputError, suggest
from jaxcap.base.imports import is_address
from jaxcap.base.weights import DEFAULT_CAPTIONER
from jaxcap.config import Config, TrainConfig, flatten
from jaxcap.config.registry import (
    build_captioner,
    build_model,
    from_scratch_hint,
    images_per_example,
    is_pretrained,
    is_retrieval,
    reward_of,
    terms_of,
)
from jaxcap.config.schema import keys_that
from jaxcap.datasets import Dataset
from jaxcap.metrics import METRICS
from jaxcap.metrics.names import RECALLS, quick_metrics

_KINDS = {1: "single photos", 2: "before-and-after pairs"}
_FIXED_BY_PRETRAINING = {
    "data.verbatim": True,
    "data.min_word_count": 1,
    "features.stage": 4,
    "features.image_height": 224,
    "features.image_width": 224,
}


def check_config(config: Config, devices: int) -> None:
    _check_batch_size(config, devices)
    _check_model(config)
    _check_decay(config.train)
    _check_objective(config)
    check_keys_fit_model(config)
    metrics = RECALLS if is_retrieval(config.model.name) else METRICS
    if (metric := config.train.best_metric) not in metrics:
        raise InputError(f"train.best_metric cannot be {metric!r}. {suggest(metric, metrics)}")


def check_keys_fit_model(config: Config) -> None:
    """Refuses the keys that are for photos in a model of pairs, and the other way round."""
    name, values = config.model.name, flatten(config)
    if is_pretrained(name):
        _check_keys_fit_pretrained(config)
    for key in keys_that("photos"):
        if values[key] and (is_retrieval(name) or images_per_example(name) == 2):
            raise InputError(f"{key} is for models that caption photos, not {name}. Leave it out.")
    for key in keys_that("pairs"):
        if values[key] and images_per_example(name) != 2:
            raise InputError(f"{key} is for models that caption pairs, not {name}. Leave it out.")


def _check_keys_fit_pretrained(config: Config) -> None:
    hint = from_scratch_hint(config.model.name)
    if config.features.path is not None:
        raise InputError(
            "The pretrained captioner reads photos with its own vision tower, and cannot use the "
            f"precomputed features in features.path. {hint}"
        )
    if config.train.swap_before:
        raise InputError(
            "The pretrained captioner sees a pair as one tile, whose images train.swap_before "
            f"cannot exchange. {hint}"
        )
    if is_address(backbone := config.features.backbone) or backbone.startswith("timm/"):
        raise InputError(
            f"The pretrained captioner needs a SmolVLM in features.backbone, such as "
            f"{DEFAULT_CAPTIONER}, and not {backbone}. {hint}"
        )
    values = flatten(config)
    for key, needed in _FIXED_BY_PRETRAINING.items():
        if values[key] != needed:
            raise InputError(
                f"The pretrained captioner brings its own tokenizer and image size, so it cannot "
                f"use {key}={str(values[key]).lower()}. {hint}"
            )


def check_checkpoint(config: Config, revision: str | None = None) -> None:
    """Reads a pretrained captioner's small files, before its weights are fetched."""
    if not is_pretrained(config.model.name):
        return
    _check_keys_fit_pretrained(config)
    model = build_captioner(config, revision=revision)
    try:
        _ = model.sizes
    except InputError as error:
        if model.checkpoint == DEFAULT_CAPTIONER:  # Only its download can have failed.
            raise
        hint = from_scratch_hint(config.model.name)
        raise InputError(f"features.backbone: {error} {hint}") from None
    model.read_prompt()


def check_best_metric(config: Config, dataset: Dataset) -> None:
    scored = [e for e in dataset.examples if e.split == "val" and e.captions]
    if not scored or is_retrieval(config.model.name):
        return
    if config.train.best_metric not in (choices := quick_metrics(scored)):
        raise InputError(
            f"train.best_metric is {config.train.best_metric}, which validation on this dataset "
            f"does not compute. Choose from: {', '.join(choices)}."
        )


def check_dataset_fits(config: Config, dataset: Dataset, split: str) -> None:
    wanted = images_per_example(config.model.name)
    if dataset.images_per_example != wanted:
        raise InputError(
            f"The model {config.model.name} describes {_KINDS[wanted]}, but {dataset.folder} "
            f"holds {_KINDS[dataset.images_per_example]}. Change the config or data.path."
        )
    splits = dataset.counts()
    if split not in splits:
        raise InputError(f"{dataset.folder} has no {split} examples. {suggest(split, splits)}")


def _check_batch_size(config: Config, devices: int) -> None:
    batch_size, parts = config.train.batch_size, config.train.micro_batches
    group_size = config.data.group_size
    unit = devices * group_size * parts
    if batch_size % unit == 0:
        return
    among = f"among {devices} device{'s' * (devices > 1)}"
    among += f" and {parts} micro-batches" if parts > 1 else ""
    groups = f" in whole groups of {group_size}" if group_size > 1 else ""
    raise InputError(
        f"train.batch_size={batch_size} does not divide {among}{groups}. "
        f"Use a multiple of {unit}, such as train.batch_size={batch_size + -batch_size % unit}."
    )


def _check_decay(train: TrainConfig) -> None:
    if train.decay != "cosine" and train.decay_steps:
        raise InputError(f"train.decay={train.decay} has no end. Set train.decay_steps=null.")
    if (train.decay == "step") != bool(train.decay_every):
        raise InputError("train.decay=step and train.decay_every go together. Set both or neither.")


def _check_objective(config: Config) -> None:
    train = config.train
    if images_per_example(config.model.name) == 2 and config.data.groups:
        raise InputError("data.groups finds similar photos, not pairs. Set it to null.")
    is_for_captioner = config.data.groups or config.loss.terms or train.objective != "likelihood"
    if is_retrieval(config.model.name) and is_for_captioner:
        raise InputError(
            "VSE++ has its own loss. Leave out train.objective, loss.terms and data.groups."
        )
    if reward_of(train) and train.objective != "self_critical":
        raise InputError("train.reward needs train.objective=self_critical. Set that, or null.")
    for key in ("similarity_penalty", "retrieval_penalty"):
        if getattr(train, key) and train.objective != "self_critical":
            raise InputError(
                f"train.{key} is part of a reward. Set it to 0, or train.objective=self_critical."
            )
    groups = config.data.groups
    if train.retrieval_penalty and (groups in (None, "siglip") or str(groups).endswith(".json")):
        raise InputError(
            "train.retrieval_penalty needs a run or a config of VSE++ in data.groups, such as "
            "flickr8k/vsepp. To score on a file of groups, set data.test_groups."
        )
    if train.scheduled_sampling and (
        train.objective != "likelihood" or is_retrieval(config.model.name)
    ):
        raise InputError("train.scheduled_sampling is for a captioner's likelihood. Set it to 0.")
    if train.objective != "likelihood" and train.init_from is None:
        raise InputError(
            f"train.objective={train.objective} improves a trained model. Set train.init_from to "
            "its run, or to the config that trains it."
        )
    is_rewarded = train.objective == "self_critical"
    if is_rewarded and train.baseline == "mean" and train.captions_per_example < 2:
        raise InputError(
            "The mean of one candidate is no baseline. Raise train.captions_per_example, "
            "or set train.baseline=greedy."
        )


def _check_model(config: Config) -> None:
    model = build_model(config.model, vocabulary_size=1)
    terms = terms_of(config.loss)
    for name, term in terms.items():
        if term.needs_model and name not in model.auxiliary_losses:
            hint = from_scratch_hint(config.model.name) if is_pretrained(config.model.name) else ""
            problem = f"The model {config.model.name} has no loss.{name}. Set it to 0."
            raise InputError(f"{problem} {hint}".strip())
    needs_groups = model.uses_groups or any(term.needs_groups for term in terms.values())
    if needs_groups and config.data.group_size == 1:
        raise InputError(
            "Group attention and GdisCap's losses compare similar photos. Set data.group_size "
            "above 1; the paper uses 6."
        )
