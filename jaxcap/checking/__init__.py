"""What a dataset holds and what is wrong with it, found without JAX and without training."""

from collections.abc import Sequence
from typing import Any, get_type_hints

from jaxcap.base.errors import InputError, suggest
from jaxcap.checking.findings import Findings, check_dataset
from jaxcap.config import Columns, DataConfig, FeaturesConfig, load_config
from jaxcap.config.loading import parse_overrides
from jaxcap.config.values import is_parsable, parse_value

__all__ = ["Findings", "check_dataset", "load_settings"]

_SECTIONS = {"data": DataConfig, "data.columns": Columns, "features": FeaturesConfig}


def load_settings(
    config: str | None, overrides: Sequence[str], *, trust_code: bool = False
) -> tuple[DataConfig, FeaturesConfig]:
    """The sections that a check needs, from a config or else from defaults, which need no JAX."""
    if config is not None:
        loaded = load_config(config, overrides, trust_code=trust_code)
        return loaded.data, loaded.features
    types = {
        f"{section}.{name}": annotation
        for section, fields in _SECTIONS.items()
        for name, annotation in get_type_hints(fields, include_extras=True).items()
        if is_parsable(annotation)
    }
    values: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
    for key, (text, place, _) in parse_overrides(overrides).items():
        if key not in types:
            raise InputError(f"{place}: without --config there is no {key}. {suggest(key, types)}")
        section, _, name = key.rpartition(".")
        try:
            values[section][name] = parse_value(text, types[key])
        except ValueError as error:
            raise InputError(f"{place}: {key} {error}") from None
    data = DataConfig(**values["data"], columns=Columns(**values["data.columns"]))
    return data, FeaturesConfig(**values["features"])
