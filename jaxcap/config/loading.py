"""Building a `Config` from its sources, and writing it out again."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_type_hints

import yaml

from jaxcap.config.schema import Config, ModelConfig
from jaxcap.config.sources import Setting, read_config, read_override
from jaxcap.config.values import parse_value, without_none
from jaxcap.errors import InputError, suggest
from jaxcap.files import PathLike

Overrides = Sequence[str] | Mapping[str, Any]


def load_config(name_or_file: PathLike, overrides: Overrides = ()) -> Config:
    """Loads a shipped config by name, or a YAML file.

    Args:
      name_or_file: For example `"quickstart"` or `"my_run.yaml"`.
      overrides: For example `["train.steps=100"]` or `{"train.steps": 100}`.
    """
    # The models import JAX, which most users of this package's types do not need.
    from jaxcap.models import registry

    settings = read_config(name_or_file) | parse_overrides(overrides)
    name = settings.get("model.name", Setting(None, str(name_or_file)))
    if name.text not in registry.MODELS:
        problem = f"there is no model {name.text!r}" if name.text else "model.name is not set"
        raise InputError(f"{name.place}: {problem}. {suggest(name.text or '', registry.MODELS)}")
    options = registry.options_of(name.text)

    types = dict(_key_types(Config))
    types |= {f"model.{key}": option.type for key, option in options.items()}
    values = _parse_settings(settings, types)
    chosen = {key: values.get(f"model.{key}", option.default) for key, option in options.items()}
    return _build(Config, values | {"model.options": chosen})


def parse_overrides(overrides: Overrides) -> dict[str, Setting]:
    if isinstance(overrides, str):
        overrides = [overrides]
    elif isinstance(overrides, Mapping):
        overrides = [f"{key}={value}" for key, value in overrides.items()]
    return dict(map(read_override, overrides))


def dump_config(config: Config) -> str:
    """YAML that states every key, and that `load_config` reads back as `config`."""
    return yaml.safe_dump(_as_sections(config), sort_keys=False, allow_unicode=True)


def flatten(config: Config) -> dict[str, Any]:
    """Every value of `config` by its dotted key."""

    def walk(section: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in section.items():
            if isinstance(value, Mapping):
                yield from walk(value, f"{prefix}{name}.")
            else:
                yield prefix + name, value

    return dict(walk(_as_sections(config), ""))


def _as_sections(config: Config) -> dict[str, Any]:
    model = {"name": config.model.name, **config.model.options}
    return dataclasses.asdict(config) | {"model": model}


def _field_types(section: Any) -> dict[str, Any]:
    return get_type_hints(section, include_extras=True)


def _key_types(section: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, annotation in _field_types(section).items():
        if dataclasses.is_dataclass(inner := without_none(annotation)):
            yield from _key_types(inner, f"{prefix}{name}.")
        elif (section, name) != (ModelConfig, "options"):
            yield prefix + name, annotation


def _parse_settings(settings: Mapping[str, Setting], types: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for key, (text, place) in settings.items():
        if key in types:
            try:
                values[key] = parse_value(text, types[key])
            except ValueError as error:
                raise InputError(f"{place}: {key} {error}") from None
        elif members := [known for known in types if known.startswith(f"{key}.")]:
            if text is not None:
                raise InputError(f"{place}: {key} is a section. Set a key such as {members[0]}.")
        else:
            namesakes = [known for known in types if known.endswith(f".{key.split('.')[-1]}")]
            raise InputError(f"{place}: unknown key {key}. {suggest(key, namesakes or types)}")
    return values


def _build(section: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    fields = {}
    for name, annotation in _field_types(section).items():
        key = prefix + name
        if key in values:
            fields[name] = values[key]
        elif any(other.startswith(f"{key}.") for other in values):
            fields[name] = _build(without_none(annotation), values, f"{key}.")
    try:
        return section(**fields)
    except InputError as error:
        raise InputError(f"{prefix.rstrip('.')}: {error}") from None
