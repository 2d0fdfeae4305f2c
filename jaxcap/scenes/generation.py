"""Writes a dataset in CLEVR-DC's layout, with the truth about every pair beside it."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image

from jaxcap.base.errors import InputError
from jaxcap.base.files import read_json, replacing, write_json, write_text
from jaxcap.base.progress import progress_bar
from jaxcap.scenes.captions import write_captions
from jaxcap.scenes.rendering import render
from jaxcap.scenes.sampling import draw_pair, vary
from jaxcap.scenes.scene import CHANGE_TYPES, SYNONYMS, Pair, SceneObject, View
from jaxcap.scenes.settings import GENERATOR_VERSION, SceneSettings

FORMAT_VERSION = 1

# Written first, so that a later run can tell this output from a user's files.
_CLAIM = "generator.json"
# Written last, so that it marks a complete dataset.
_SPLITS = "split.json"

# Sampling holds Python's lock, so more threads than this gain nothing.
_MAX_THREADS = 8


def generate_dataset(settings: SceneSettings, out: Path, *, mend: bool = False) -> None:
    """Fills `out`, which must be new, empty, or an earlier output with the same settings.

    With `mend`, it is known to be such an output, and gets whichever files it lacks.
    """
    if mend:
        write_json(out / _CLAIM, _claim_of(settings))
    else:
        _claim(out, settings)
        if (out / _SPLITS).exists():
            return

    captions, records = {}, {}
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    try:
        results = pool.map(partial(_write_pair, settings, out), range(settings.pairs))
        with progress_bar("Rendering scenes", settings.pairs, "pair") as bar:
            for number, result in enumerate(results):
                captions[str(number)], records[str(number)] = result
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)

    scenes = {"format_version": FORMAT_VERSION, "settings": settings.to_json(), "pairs": records}
    # Indenting this many small values would take seconds.
    if not (out / "scenes.json").exists():
        write_text(out / "scenes.json", json.dumps(scenes) + "\n")
    if not (out / "captions.json").exists():  # Someone may have edited it.
        write_json(out / "captions.json", captions)
    write_json(out / _SPLITS, _splits(settings))


def _claim_of(settings: SceneSettings) -> dict[str, Any]:
    return {"generator_version": GENERATOR_VERSION, "settings": settings.to_json()}


def _claim(out: Path, settings: SceneSettings) -> None:
    claim = _claim_of(settings)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Choose a new or empty folder.")
    if (out / _CLAIM).exists():
        if read_json(out / _CLAIM) != claim:
            raise InputError(
                f"{out} holds scenes from other settings or another version of jaxcap; see its "
                f"{_CLAIM}. Repeat those settings, or choose a new or empty folder."
            )
    elif out.exists() and any(out.iterdir()):
        raise InputError(f"{out} already holds files. Choose a new or empty folder.")
    else:
        write_json(out / _CLAIM, claim)


def _splits(settings: SceneSettings) -> dict[str, list[int]]:
    """Runs of consecutive ids. Types take turns by id, so each run has them in equal parts."""
    splits, start = {}, 0
    for name, size in settings.split_sizes.items():
        splits[name] = list(range(start, start + size))
        start += size
    return splits


def _write_pair(
    settings: SceneSettings, out: Path, number: int
) -> tuple[list[str], dict[str, Any]]:
    """Renders whichever of a pair's images are missing, and returns its captions and record."""
    pair, captions = _draw(settings, number)
    for folder, view in ("bef", pair.before), ("aft", pair.after):
        path = out / folder / f"{number}.png"
        if not path.exists():
            pixels = render(view, settings.image_width, settings.image_height)
            with replacing(path) as temporary:
                Image.fromarray(pixels).save(temporary, compress_level=1)
    return captions, _pair_record(pair)


def _draw(settings: SceneSettings, number: int) -> tuple[Pair, list[str]]:
    # A string is hashed. Two integers joined into one can collide in the generator's seeding.
    random = Random(f"{settings.seed}/{number}")
    pair = draw_pair(random, CHANGE_TYPES[number % len(CHANGE_TYPES)], settings)
    captions = write_captions(random, pair)
    if settings.variety:  # Drawn last, so that all else is the same with any variety.
        before, after = vary(random, (pair.before, pair.after), settings.variety)
        pair = replace(pair, before=before, after=after)
    return pair, captions


def _pair_record(pair: Pair) -> dict[str, Any]:
    views: dict[str, View] = {"before": pair.before, "after": pair.after}
    return {
        "type": pair.change_type,
        "cameras": {name: view.camera for name, view in views.items()},
        "object": {
            "before": pair.old and _object_record(pair.old),
            "after": pair.new and _object_record(pair.new),
        },
        "objects": {name: list(map(_object_record, view.objects)) for name, view in views.items()},
    }


def _object_record(item: SceneObject) -> dict[str, Any]:
    looks = {attribute: getattr(item, attribute) for attribute in SYNONYMS}
    return looks | {"position": [round(c, 3) for c in item.position], "rotation": item.rotation}
