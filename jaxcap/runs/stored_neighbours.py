"""Similar photos that are found once and kept in the run.

A search depends on rounding, so hosts or a resumed run that searched again could disagree.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from jaxcap import hosts
from jaxcap.cache import discard, fingerprint
from jaxcap.data.similarity import Similarity
from jaxcap.data.split import Split
from jaxcap.files import check_format_version, exists, read_bytes, replacing
from jaxcap.runs.folder import RunFolder

FORMAT_VERSION = 1


def stored_in(
    folder: RunFolder, search: Similarity, contents: Mapping[str, str], *, store: bool
) -> Similarity:
    """`search`, but only for photos whose neighbours the run lacks.

    Args:
      contents: The images' digests, by their names.
      store: Whether to add what is found to the run. All hosts must then make the same calls.
    """

    def neighbours(split: Split, count: int) -> np.ndarray:
        photos = [(contents.get(e.images[0], e.id), e.captions) for e in split.examples]
        file = folder.neighbours / f"{split.name}-{fingerprint([photos, count])}.safetensors"

        def add() -> None:
            if _load(file) is None:
                if exists(file):
                    discard(file)
                _save(file, search(split, count))

        if store:
            hosts.on_first(add)
            folder.refresh()
        found = _load(file)
        return search(split, count) if found is None else found

    return neighbours


def _save(file: Path, places: np.ndarray) -> None:
    narrow = places.astype(np.min_scalar_type(len(places)))
    arrays = {"format_version": np.array([FORMAT_VERSION]), "places": narrow}
    with replacing(file) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays))


def _load(file: Path) -> np.ndarray | None:
    try:
        arrays = safetensors.numpy.load(read_bytes(file))
    except (FileNotFoundError, SafetensorError):
        return None
    check_format_version({"format_version": int(arrays["format_version"][0])}, FORMAT_VERSION, file)
    return arrays["places"].astype(np.int32)
