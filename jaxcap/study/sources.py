"""What a study is made from: the models' stored captions, their groups, and the photos."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from jaxcap.base.errors import InputError
from jaxcap.base.files import absolute, as_path, exists
from jaxcap.config import Columns
from jaxcap.config.sources import read_layers
from jaxcap.datasets import read_dataset
from jaxcap.datasets.by_id import Source, read_groups, read_predictions
from jaxcap.datasets.problems import is_storable


def name_folders(given: Sequence[str]) -> dict[str, Path]:
    """Each model's folder by its name, from `FOLDER` or `NAME=FOLDER`."""
    folders: dict[str, Path] = {}
    for text in given:
        name, _, rest = text.partition("=")
        if name and rest and not exists(as_path(text)):  # A folder's own name may hold the sign.
            folder = as_path(rest)
        else:
            folder = as_path(text)
            name = absolute(folder, follow_links=False).name
        if not (exists(folder) and folder.is_dir()):
            raise InputError(
                f"{folder} is no folder. Name runs, or folders that `jaxcap evaluate --out` wrote."
            )
        if not (name.strip() and is_storable(name)):
            raise InputError(f"{name!a} cannot be a model's name. Give one, as in NAME=FOLDER.")
        if name in folders:
            raise InputError(
                f"{folders[name]} and {folder} are both called {name!r}. "
                f"Give each its own name, as in NAME={folder}."
            )
        folders[name] = folder
    return folders


def stored_captions(folder: Path, split: str) -> dict[str, str]:
    file = folder / "predictions" / f"{split}.json"
    if not exists(file):
        raise InputError(
            f"{folder} has no predictions/{split}.json. Name a run or an evaluation's folder, "
            f"after `jaxcap evaluate --split {split}`."
        )
    captions = read_predictions(Source.open(file, "predictions"))
    for id_, caption in captions.items():
        if not is_storable(caption):
            raise InputError(f"{file}: the caption of {id_!r} holds a broken character. Retype it.")
    return captions


def shared_groups(folders: Sequence[Path], split: str, chosen: str | None) -> dict[str, list[str]]:
    """The groups in the `chosen` file, or else those that all the models were scored in."""
    if chosen:
        return _groups_in(as_path(chosen))
    files = [file for folder in folders if exists(file := folder / "groups" / f"{split}.json")]
    if not files:
        raise InputError(
            f"{folders[0]} has no groups/{split}.json. The study needs a model that captions "
            "single photos, and either its stored groups or --groups FILE."
        )
    groups = _groups_in(files[0])
    for file in files[1:]:
        if _groups_in(file) != groups:
            raise InputError(
                f"{files[0]} and {file} hold different groups, and all models must be shown in "
                "the same ones. Choose one of the files with --groups."
            )
    return groups


def _groups_in(file: Path) -> dict[str, list[str]]:
    groups = read_groups(Source.open(file, "groups"))
    return {id_: sorted(others) for id_, others in groups.items()}


def find_photos(
    ids: Collection[str], folders: Sequence[Path], split: str, chosen: str | None
) -> dict[str, Path]:
    """The photos' files, in the `chosen` dataset or run's, or else in the first run's dataset."""
    data = as_path(chosen) if chosen else None
    runs = [folder for folder in (data, *folders) if folder and exists(folder / "run.json")]
    settings = _data_settings(runs[0]) if runs else {}
    if data is None or data in runs:
        if not (stored := settings.get("path")):
            raise InputError(
                "None of these folders says where the photos are. "
                "Add --data with the dataset, or with a run that was trained on it."
            )
        data = as_path(stored)
    if not exists(data):
        raise InputError(f"The dataset {data} does not exist. Say where it is with --data.")

    fields = dataclasses.fields(Columns)
    columns = Columns(**{field.name: settings.get(f"columns.{field.name}") for field in fields})
    dataset = read_dataset(data, columns, settings.get("encoding"))
    if dataset.images_per_example != 1:
        raise InputError(f"{data} holds pairs of images, and the study needs single photos.")
    # A run may have drawn its own split, so the dataset's only decides among equal ids.
    examples = sorted(dataset.examples, key=lambda example: example.split == split)
    names = {example.id: example.images[0] for example in examples}
    if missing := [id_ for id_ in ids if id_ not in names]:
        raise InputError(
            f"{data} has no photo {missing[0]!r}. "
            "Set --data to the dataset that the models were evaluated on."
        )
    return {id_: dataset.folder / names[id_] for id_ in ids}


def _data_settings(run: Path) -> Mapping[str, str | None]:
    """`load_config` would import the model, and with it JAX."""
    stored = read_layers(run / "config.yaml")[-1]
    return {
        key.removeprefix("data."): setting.text
        for key, setting in stored.items()
        if key.startswith("data.")
    }
