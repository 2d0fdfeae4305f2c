"""The models that `model.name` can choose. A model's fields are its config keys."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, get_type_hints

import flax.linen as nn

from jaxcap.base.errors import InputError, suggest
from jaxcap.base.imports import import_named, is_address
from jaxcap.config.schema import ModelConfig
from jaxcap.config.values import is_parsable
from jaxcap.models.captioner import Captioner
from jaxcap.models.change.captioner import ChangeCaptioner
from jaxcap.models.change.encoder import ChangeEncoder
from jaxcap.models.image.vsepp import VSEPP

# A change encoder stands for the captioner that joins it to the shared speaker.
MODELS = {
    "vacc": "jaxcap.models:VACCEncoder",
    "duda": "jaxcap.models:DUDAEncoder",
    "mvam": "jaxcap.models:MVAMEncoder",
    "dirl": "jaxcap.models:DIRLCaptioner",
    "slotmatch": "jaxcap.models:SlotMatchCaptioner",
    "transformer": "jaxcap.models:TransformerCaptioner",
    "m2": "jaxcap.models:MeshedMemoryCaptioner",
    "vsepp": "jaxcap.models:VSEPP",
}

_NOT_OPTIONS = {"name", "parent", "vocabulary_size", "encoder"}


class Option(NamedTuple):
    type: Any
    default: Any  # `dataclasses.MISSING` if a config must set it.


def is_retrieval(name: str) -> bool:
    """Whether the model matches photos with captions, and writes none."""
    return issubclass(_find(name), VSEPP)


def images_per_example(name: str) -> int:
    return _outermost(_find(name)).images_per_example


def options_of(name: str) -> dict[str, Option]:
    module = _find(name)
    return _options(_outermost(module)) | _options(module)


def build_model(config: ModelConfig, vocabulary_size: int) -> Any:
    module = _find(config.name)
    if issubclass(module, ChangeEncoder):
        encoder = module(**_chosen(module, config.options))
        return ChangeCaptioner(vocabulary_size, encoder, **_chosen(ChangeCaptioner, config.options))
    return module(vocabulary_size, **config.options)


def _find(name: str) -> Any:
    """The class of a shipped model, or a user's own under `module:Class`."""
    if not is_address(address := MODELS.get(name, name)):
        raise InputError(
            f"there is no model {name!r}. {suggest(name, MODELS)} Name your own as module:Class."
        )
    found: Any = import_named(address, "model.name")
    if not (isinstance(found, type) and issubclass(found, (Captioner, ChangeEncoder, VSEPP))):
        module, _, attribute = address.partition(":")
        raise InputError(
            f"the module {module} has no class {attribute} that extends "
            "jaxcap.models.ChangeEncoder or jaxcap.models.Captioner."
        )
    if not hasattr(_outermost(found), "images_per_example"):
        raise InputError(f"{name} must set images_per_example to 1 or 2.")
    return found


def _outermost(module: Any) -> Any:
    return ChangeCaptioner if issubclass(module, ChangeEncoder) else module


def _options(module: type[nn.Module]) -> dict[str, Option]:
    """The fields that YAML can state. Others, such as an activation, keep their defaults."""
    fields = [f for f in dataclasses.fields(module) if f.name not in _NOT_OPTIONS]
    # Resolves the text that `from __future__ import annotations` leaves.
    holder = type("Fields", (), {"__annotations__": {f.name: f.type for f in fields}})
    types = get_type_hints(holder, vars(sys.modules[module.__module__]), {}, include_extras=True)
    return {f.name: Option(types[f.name], f.default) for f in fields if is_parsable(types[f.name])}


def _chosen(module: type[nn.Module], options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in _options(module)}
