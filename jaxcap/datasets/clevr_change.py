"""CLEVR-Change (Park, Darrell and Rohrbach, 2019).

Each scene gives two examples, under DUDA's ids: the changed pair `000123.png`, and the distractor
`000123.png_n`, in which only the camera and the light differ.
"""

from pathlib import Path
from typing import NamedTuple

from jaxcap.base.files import Decoder
from jaxcap.datasets.by_id import changes_in
from jaxcap.datasets.example import Dataset, Example
from jaxcap.datasets.json_shapes import read_caption_lists, read_split_ids
from jaxcap.datasets.problems import Problems

FORMAT = "clevr_change"
LAYOUT = "CLEVR-Change's splits.json, change_captions.json and no_change_captions.json"
FILES = ("splits.json", "change_captions.json", "no_change_captions.json", "type_mapping.json")


class _Kind(NamedTuple):
    id_suffix: str
    captions: str
    image_prefix: str


_KINDS = (
    _Kind("", "change_captions.json", "sc_images/CLEVR_semantic_"),
    _Kind("_n", "no_change_captions.json", "nsc_images/CLEVR_nonsemantic_"),
)
# CLEVR-DC in DIRL's layout has the other names too.
_OWN_NAMES = ("no_change_captions.json", "type_mapping.json", "nsc_images", "nsc_features")


def recognises(path: Path) -> bool:
    return not (path / "split.json").is_file() and any((path / n).exists() for n in _OWN_NAMES)


def read(folder: Path, problems: Problems, decoder: Decoder) -> Dataset:
    scenes = list(read_split_ids(folder / "splits.json", problems, decoder))
    captions = {
        kind: read_caption_lists(folder / kind.captions, problems, decoder) for kind in _KINDS
    }
    changes = changes_in(folder / "type_mapping.json", decoder)
    examples = []
    for split, number in scenes:
        name = f"{number:0>6}.png"
        default = f"CLEVR_default_{name}"
        for kind, by_image in captions.items():
            id_ = name + kind.id_suffix
            own: tuple[str, ...] = ()
            if by_image is not None:
                place = f"{folder / kind.captions}, {default}"
                own = problems.checked_captions(by_image.get(default, ()), place)
            images = (f"images/{default}", kind.image_prefix + name)
            metadata = {"change": changes[id_]} if id_ in changes else {}
            examples.append(Example(id_, split, images, own, metadata))
    if untyped := [example.id for example in examples if not example.metadata]:
        problems.notice(
            "no change type",
            f"{folder / 'type_mapping.json'} is missing or incomplete, so there are no scores by "
            f"type of change. Pairs without a type: {len(untyped):,}, beginning with {untyped[0]}.",
        )
    return Dataset(FORMAT, folder, tuple(examples))
