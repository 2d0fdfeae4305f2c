"""A run may be a stranger's, so opening it imports no code that the user has not asked for."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path, exists
from jaxcap.base.imports import import_named, is_address
from jaxcap.config.schema import entries_of, keys_that
from jaxcap.config.sources import Setting, read_layers

STAGE_KEYS = keys_that("stage")
_CODE_KEYS = keys_that("code")
_MOST_FILES = 100  # Stages may lead in a circle, which training reports.


def outside_code(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each key among `values` that names code outside jaxcap, with its `module:Name`."""
    named = [(key, entry) for key in _CODE_KEYS for entry in entries_of(values.get(key))]
    return [(key, entry) for key, entry in named if is_outside(entry)]


def is_outside(name: str) -> bool:
    return is_address(name) and name.partition(":")[0].partition(".")[0] != "jaxcap"


def import_code(settings: Mapping[str, Setting], *, is_trusted: bool = False) -> None:
    """Imports what a config names. A run's must be trusted, or imported by the program already."""
    named = outside_code({key: setting.text for key, setting in settings.items()})
    # The user's own come first, since a run may name the same modules.
    for key, address in sorted(named, key=lambda pair: settings[pair[0]].is_foreign):
        module, (_, place, is_foreign) = address.partition(":")[0], settings[key]
        if is_foreign and not is_trusted and module not in sys.modules:
            raise InputError(
                f"{place}: this run's {key} is in the module {module}, and importing that runs "
                "its code. If you trust it, add --trust-code, or trust_code=True in Python."
            )
        try:
            import_named(address, key)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None


def import_code_of(*runs_or_configs: str | Path | None) -> None:
    """Imports the code of these runs or configs and of their stages, which then open freely."""
    waiting = [as_path(name) for name in runs_or_configs if name]
    for _ in range(_MOST_FILES):
        if not waiting:
            return
        path = waiting.pop()
        file = path / "config.yaml" if exists(path) and path.is_dir() else path
        if file.suffix == ".json" or not (exists(file) and file.is_file()):
            continue
        settings = {key: value for layer in read_layers(file) for key, value in layer.items()}
        import_code(settings, is_trusted=True)
        waiting += _stages_of(file, settings)


def _stages_of(file: Path, settings: Mapping[str, Setting]) -> Iterator[Path]:
    yield file.parent / "stages" / "groups"
    for key in STAGE_KEYS:
        if key in settings and (name := settings[key].text):
            yield as_path(name)
