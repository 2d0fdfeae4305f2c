"""`study.html`: one file that needs no network, and holds no model, answer or file name."""

import base64
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import jinja2
from PIL import Image

from jaxcap.base.progress import progress_bar
from jaxcap.images.loading import load_thumbnail
from jaxcap.study.formats import FORMAT_VERSION
from jaxcap.study.key import Key

_LONGEST_SIDE = 400
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxcap.study", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


def render_page(key: Key, photos: Mapping[str, Path]) -> str:
    addresses = {}
    with progress_bar("Photos", len(photos), "photo", transient=True) as bar:
        for id_, file in photos.items():
            addresses[id_] = _embed(file)
            bar.update()
    questions = [
        {"captions": question.captions, "photos": [addresses[id_] for id_ in question.photos]}
        for question in key.questions
    ]
    study = {"format_version": FORMAT_VERSION, "id": key.study, "questions": questions}
    return _TEMPLATES.get_template("page.html").render(study=study)


def _embed(file: Path) -> str:
    """Only the pixels: a photo's metadata may hold its name, its caption or its place."""
    pixels = load_thumbnail(file, _LONGEST_SIDE)
    Image.fromarray(pixels).save(buffer := BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
