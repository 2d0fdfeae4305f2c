"""The models that `model.name` can choose. A model's fields are its config keys."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn

from jaxcap.config.schema import ModelConfig
from jaxcap.models.captioner import Captioner
from jaxcap.models.change.captioner import ChangeCaptioner
from jaxcap.models.change.encoder import ChangeEncoder
from jaxcap.models.change.vacc import VACCEncoder
from jaxcap.models.image.transformer import TransformerCaptioner

# A change encoder stands for the captioner that joins it to the shared speaker.
MODELS: dict[str, type[Captioner] | type[ChangeEncoder]] = {
    "vacc": VACCEncoder,
    "transformer": TransformerCaptioner,
}

_NOT_OPTIONS = {"name", "parent", "vocabulary_size", "encoder"}


def captioner_class(name: str) -> type[Captioner]:
    module = MODELS[name]
    return ChangeCaptioner if issubclass(module, ChangeEncoder) else module


def options_of(name: str) -> dict[str, dataclasses.Field]:
    return _options(captioner_class(name)) | _options(MODELS[name])


def build_model(config: ModelConfig, vocabulary_size: int) -> Captioner:
    module = MODELS[config.name]
    if issubclass(module, ChangeEncoder):
        encoder = module(**_chosen(module, config.options))
        return ChangeCaptioner(vocabulary_size, encoder, **_chosen(ChangeCaptioner, config.options))
    return module(vocabulary_size, **config.options)


def _options(module: type[nn.Module]) -> dict[str, dataclasses.Field]:
    return {f.name: f for f in dataclasses.fields(module) if f.name not in _NOT_OPTIONS}


def _chosen(module: type[nn.Module], options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in _options(module)}
