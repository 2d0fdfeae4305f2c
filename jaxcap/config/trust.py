"""A run may be a stranger's, so opening it imports no code that the user has not asked for."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path, exists
from jaxcap.config.sources import Setting, read_layers

STAGE_KEYS = ("train.init_from", "data.groups")
_MOST_FILES = 100  # Stages may lead in a circle, which training reports.


def check_may_import(name: Setting) -> None:
    """Refuses a run's `module:Class`, unless that is jaxcap's or the program has imported it."""
    module, is_address, _ = (name.text or "").partition(":")
    is_known = module.partition(".")[0] == "jaxcap" or module in sys.modules
    if is_address and name.is_foreign and not is_known:
        raise InputError(
            f"{name.place}: this run's model is in the module {module}, and importing that runs "
            "its code. If you trust it, add --trust-code, or trust_code=True in Python."
        )


def import_code_of(*runs_or_configs: str | Path | None) -> None:
    """Imports the models of these runs or configs and of their stages, which then open freely."""
    from jaxcap.config import registry

    waiting = [as_path(name) for name in runs_or_configs if name]
    for _ in range(_MOST_FILES):
        if not waiting:
            return
        path = waiting.pop()
        file = path / "config.yaml" if exists(path) and path.is_dir() else path
        if file.suffix == ".json" or not (exists(file) and file.is_file()):
            continue
        settings = {key: value for layer in read_layers(file) for key, value in layer.items()}
        if (name := settings.get("model.name")) and name.text:
            registry.options_of(name.text)
        waiting += _stages_of(file, settings)


def _stages_of(file: Path, settings: Mapping[str, Setting]) -> Iterator[Path]:
    yield file.parent / "stages" / "groups"
    for key in STAGE_KEYS:
        if key in settings and (name := settings[key].text):
            yield as_path(name)
