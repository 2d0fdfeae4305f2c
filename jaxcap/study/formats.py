"""What the key and the answer files share: a version, a kind and the study's id."""

from pathlib import Path
from typing import Any, Literal

from jaxcap.base.errors import InputError
from jaxcap.base.files import Decoder, check_format_version, exists, file_stamp, read_json

FORMAT_VERSION = 1

_KINDS = {"key": "a study's key", "answers": "an answer file"}
_MAX_MEBIBYTES = {"key": 64, "answers": 1}


def read_study_file(
    file: Path, kind: Literal["key", "answers"], decoder: Decoder | None = None
) -> dict[str, Any]:
    limit = _MAX_MEBIBYTES[kind]
    if exists(file) and file_stamp(file)[0] > limit * 2**20:
        raise InputError(f"{file} is too large to be {_KINDS[kind]}: over {limit} MiB.")
    stored = read_json(file, decoder)
    found = stored.get("kind") if isinstance(stored, dict) else None
    if found != kind:
        other = next((f"{name}, " for key, name in _KINDS.items() if key == found), "")
        raise InputError(f"{file} is {other}not {_KINDS[kind]}.")
    check_format_version(stored, FORMAT_VERSION, file)
    return stored


def is_count(value: Any, most: float = float("inf")) -> bool:
    """Whether a stored value is a whole number from 1 to `most`."""
    return type(value) is int and 1 <= value <= most
