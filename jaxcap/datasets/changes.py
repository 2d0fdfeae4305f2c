"""What changed in each pair, for the layouts that say so."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxcap.errors import InputError
from jaxcap.files import Decoder, read_json
from jaxcap.metrics import inputs


def read_changes(file: Path, decoder: Decoder) -> dict[str, Mapping[str, Any]]:
    """The changes by id in a `scenes.json` or `type_mapping.json`, if it exists."""
    if not file.exists():
        return {}
    try:
        return inputs.read_changes(inputs.Source(str(file), read_json(file, decoder)))
    except InputError as error:
        raise InputError(f"{error} Or move the file away to train without change types.") from None
