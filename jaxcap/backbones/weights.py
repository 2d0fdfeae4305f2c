"""Finding published weights, in a folder or on the Hugging Face Hub."""

import dataclasses
import hashlib
import logging
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import safetensors.numpy
from huggingface_hub import constants as hub_constants

from jaxcap.base.errors import InputError
from jaxcap.base.files import read_json

logger = logging.getLogger(__name__)

_FILE_NAME = "model.safetensors"

ConfigCheck = Callable[[Mapping[str, Any]], None]


@dataclasses.dataclass(frozen=True)
class Weights:
    """A safetensors file. Pickled formats are never opened, since they can run code."""

    path: Path
    revision: str | None  # The Hub's commit; None for a folder.
    sha256: str

    def read(self) -> dict[str, np.ndarray]:
        try:
            return safetensors.numpy.load_file(self.path)
        except (safetensors.SafetensorError, TypeError) as error:
            raise InputError(
                f"Cannot read the weights in {self.path} ({error}). Download the file again."
            ) from None


def find_weights(
    name: str, revision: str | None = None, before_download: ConfigCheck | None = None
) -> Weights:
    """The weights in the folder `name`, or else in the Hub's repository of that name.

    `before_download` is given the repository's `config.json`, and may refuse it.
    """
    if Path(name).expanduser().exists() or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        path, revision = Path(name).expanduser() / _FILE_NAME, None
        if not path.is_file():
            raise InputError(
                f"{path} does not exist. Set features.backbone to a folder that holds "
                f"{_FILE_NAME}, or to a name on the Hub such as timm/resnet50.a1_in1k."
            )
    else:
        path = _download(name, revision, before_download)
        revision = path.parent.name
    with path.open("rb") as file:
        return Weights(path, revision, hashlib.file_digest(file, "sha256").hexdigest())


def _download(name: str, revision: str | None, check: ConfigCheck | None) -> Path:
    # A cached copy wins, so that work goes on offline and a new upload changes no features.
    if revision and (pinned := _snapshots(name) / revision / _FILE_NAME).is_file():
        return pinned  # Without the time that it takes to import the Hub's client.
    cached = huggingface_hub.try_to_load_from_cache(name, _FILE_NAME, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    if check and (file := _fetch(name, "config.json", revision)):
        check(config if isinstance(config := read_json(file), dict) else {})
    logger.info("Downloading %s", name)
    if not (file := _fetch(name, _FILE_NAME, revision)):
        raise InputError(
            f"The Hugging Face Hub has no public {_FILE_NAME} in {name}. Check the name, or set "
            f"features.backbone to a folder that holds {_FILE_NAME}."
        )
    return file


def _fetch(name: str, file: str, revision: str | None) -> Path | None:
    """None if the Hub says that there is no such file."""
    from huggingface_hub.errors import HFValidationError

    try:
        return Path(huggingface_hub.hf_hub_download(name, file, revision=revision))
    except Exception as error:  # The types of network errors vary with the client's version.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 404) or isinstance(error, HFValidationError):
            return None
        raise InputError(
            f"Cannot download {name} from the Hugging Face Hub. Check the connection, or set "
            f"features.backbone to a folder that holds {_FILE_NAME}."
        ) from error


def _snapshots(name: str) -> Path:
    """Where the Hub's documented cache layout keeps each revision of a model."""
    return Path(hub_constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")
