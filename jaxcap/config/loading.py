"""Building a `Config` from its sources, and writing it out again."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_type_hints

import yaml

from jaxcap.base.errors import InputError, suggest
from jaxcap.base.files import PathLike, as_path, exists
from jaxcap.base.ranges import NonNegative
from jaxcap.config.schema import PAIR_DEFAULTS, Config, keys_that, own_terms
from jaxcap.config.sources import Setting, read_layers, read_override
from jaxcap.config.trust import STAGE_KEYS, import_code, import_code_of
from jaxcap.config.values import is_whole_number, parse_value, without_none
from jaxcap.migrations.settings import BEFORE_THE_SHORTCUTS

Overrides = Sequence[str] | Mapping[str, Any]
Layer = dict[str, Setting]

LENGTH_KEYS = ("data.max_caption_length", "decode.max_length")  # None takes them from the data.
_NOT_KEYS = ("options", "own_weights", "implied", "has_foreign_stages")


def load_config(
    name_or_file: PathLike, overrides: Overrides = (), *, trust_code: bool = False
) -> Config:
    """Loads a shipped config by name, or a YAML file.

    Args:
      name_or_file: For example `"quickstart"` or `"my_run.yaml"`.
      overrides: For example `["train.steps=100"]` or `{"train.steps": 100}`.
      trust_code: Whether to import the modules that runs name: the run whose config this is,
        and those in `train.init_from` and `data.groups`.
    """
    layers = [*read_layers(name_or_file), parse_overrides(overrides)]
    if trust_code:
        stages = (setting.text for key in STAGE_KEYS if (setting := _last(layers, key)))
        import_code_of(as_path(name_or_file), *stages)
    return _from_layers(layers, name_or_file)


def load_stage_config(name: str, named_by: Config) -> Config:
    """The config that `train.init_from` or `data.groups` names."""
    return _from_layers(read_layers(name, is_foreign=named_by.has_foreign_stages), name)


def with_values(config: Config, values: Mapping[str, Any]) -> Config:
    """`config` with other values for keys of the form `section.key`."""
    for key, value in values.items():
        section, name = key.split(".")
        if section == "model" and name in config.model.options:
            name, value = "options", {**config.model.options, name: value}
        changed = dataclasses.replace(getattr(config, section), **{name: value})
        config = dataclasses.replace(config, **{section: changed})
    return config


def settled_as(config: Config, stored: Config) -> Config:
    """`config` with a run's `stored` values wherever it states none of its own."""
    ours, theirs = flatten(config), flatten(stored)
    open_keys = [key for key in LENGTH_KEYS if ours[key] is None]
    return with_values(config, {key: theirs[key] for key in (*config.implied, *open_keys)})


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


def _from_layers(layers: Sequence[Layer], source: PathLike) -> Config:
    import_code({key: setting for key in keys_that("code") if (setting := _last(layers, key))})
    name = _last(layers, "model.name") or Setting(None, str(source))
    options, terms = _model_options(name), _own_terms(_last(layers, "loss.terms"))
    types = dict(_key_types(Config))
    types |= {f"model.{key}": option.type for key, option in options.items()}
    types |= {f"loss.{term}": NonNegative for term in terms}

    settings = _merged(layers, name.text, types)
    import_code(settings)  # The run to start from may have brought a backbone.
    _check_keys_of_pretrained(settings, name.text or "", types)
    values = _parse_settings(settings, types)
    values["loss.own_weights"] = tuple((term, values.get(f"loss.{term}", 1.0)) for term in terms)
    implied = _unstated_shortcuts(layers, values, options) | _pair_defaults(values)
    implied |= _stretched_decay(layers, values, types)
    values |= implied
    chosen = {key: values.get(f"model.{key}", option.default) for key, option in options.items()}
    if missing := [key for key, value in chosen.items() if value is dataclasses.MISSING]:
        raise InputError(f"{name.place}: {name.text} has no default for {missing[0]}. Set it.")
    stages = filter(None, (_last(layers, key) for key in STAGE_KEYS))
    origins = {
        "implied": frozenset(implied),
        "has_foreign_stages": any(stage.text and stage.is_foreign for stage in stages),
    }
    return _build(Config, values | origins | {"model.options": chosen})


def _pair_defaults(values: Mapping[str, Any]) -> dict[str, float]:
    from jaxcap.config.registry import images_per_example

    if images_per_example(values["model.name"]) != 2:
        return {}
    return {key: value for key, value in PAIR_DEFAULTS.items() if key not in values}


def _unstated_shortcuts(
    layers: Sequence[Layer], values: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """A run's config states every key of its time, so one without this key is older than it."""
    from jaxcap.config.registry import is_pretrained

    if "model.shortcuts" in values or not is_pretrained(values["model.name"]):
        return {}
    is_old = any(layer["model.prompt"].is_foreign for layer in layers if "model.prompt" in layer)
    return {"model.shortcuts": BEFORE_THE_SHORTCUTS if is_old else options["shortcuts"].default}


def _stretched_decay(
    layers: Sequence[Layer], values: Mapping[str, Any], types: Mapping[str, Any]
) -> dict[str, int]:
    """Moves the decay's end in proportion, if a later layer than its own has changed the steps."""
    if not (decay := values.get("train.decay_steps")):
        return {}
    place = max(place for place, layer in enumerate(layers) if "train.decay_steps" in layer)
    if not (then := _last(layers[: place + 1], "train.steps")):
        return {}
    earlier = _parse_settings({"train.steps": then}, types)["train.steps"]
    if earlier == values["train.steps"]:
        return {}
    return {"train.decay_steps": max(1, round(decay * values["train.steps"] / earlier))}


def _last(layers: Sequence[Layer], key: str) -> Setting | None:
    return next((layer[key] for layer in reversed(layers) if key in layer), None)


def _model_options(name: Setting) -> Mapping[str, Any]:
    # The models import JAX, which most users of this package's types do not need.
    from jaxcap.config import registry

    try:
        if not name.text:
            raise InputError(f"model.name is not set. {suggest('', registry.MODELS)}")
        return registry.options_of(name.text)
    except InputError as error:
        raise InputError(f"{name.place}: {error}") from None


def _check_keys_of_pretrained(settings: Layer, model: str, types: Mapping[str, Any]) -> None:
    from jaxcap.config import registry

    own = [key for key in types if key.startswith("model.")]
    for key, setting in settings.items():
        if key.startswith("model.") and key not in own and registry.is_pretrained(model):
            raise InputError(
                f"{setting.place}: the pretrained captioner has no {key}, only {', '.join(own)}. "
                f"{registry.from_scratch_hint(model)}"
            )


def _own_terms(listed: Setting | None) -> list[str]:
    from jaxcap.config import registry

    if listed is None:
        return []
    try:
        registry.check_own_terms(listed.text)
    except InputError as error:
        raise InputError(f"{listed.place}: {error}") from None
    return list(own_terms(listed.text))


def _merged(layers: Sequence[Layer], model: str | None, types: Mapping[str, Any]) -> Layer:
    """Lays each layer over those before it."""
    settings: Layer = {}
    for layer in layers:
        name = layer.get("model.name")
        if name and name.text != settings.get("model.name", name).text:
            # Another model keeps the inherited keys that it shares.
            settings = {k: v for k, v in settings.items() if k in types or k[:6] != "model."}
        if "loss.terms" in layer and "loss.terms" in settings:
            # A term that is no longer listed takes its weight with it.
            listed = {f"loss.{term}" for term in own_terms(settings["loss.terms"].text)}
            settings = {k: v for k, v in settings.items() if k in types or k not in listed}
        if (start := layer.get("train.init_from")) and start.text:
            settings |= _fixed_by_weights(as_path(start.text), model, types)
        settings |= layer
    return settings


def _fixed_by_weights(run: Path, model: str | None, types: Mapping[str, Any]) -> Layer:
    """The features and sizes of an earlier run, which one that starts from it must share."""
    if not (exists(run / "run.json") and (run / "config.yaml").is_file()):
        return {}
    stored = read_layers(run / "config.yaml")[-1]
    if stored.get("model.name", Setting(None, "")).text != model:
        return {}
    return {
        key: setting
        for key, setting in stored.items()
        if (key.startswith("features.") and key != "features.path")
        or (key.startswith("model.") and is_whole_number(types.get(key)))
        or key == "model.shortcuts"
    }


def _as_sections(config: Config) -> dict[str, Any]:
    model = {"name": config.model.name, **config.model.options}
    sections = dataclasses.asdict(config) | {"model": model}
    sections["loss"] |= dict(sections["loss"].pop("own_weights"))
    return {name: section for name, section in sections.items() if name not in _NOT_KEYS}


def _field_types(section: Any) -> dict[str, Any]:
    return get_type_hints(section, include_extras=True)


def _key_types(section: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, annotation in _field_types(section).items():
        if dataclasses.is_dataclass(inner := without_none(annotation)):
            yield from _key_types(inner, f"{prefix}{name}.")
        elif name not in _NOT_KEYS:
            yield prefix + name, annotation


def _parse_settings(settings: Mapping[str, Setting], types: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for key, (text, place, _) in settings.items():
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
