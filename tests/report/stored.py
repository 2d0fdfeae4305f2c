"""Run folders written by hand, and ways to read a figure or a page."""

import base64
import json
import re
from xml.etree import ElementTree

import numpy as np
import yaml
from matplotlib.text import Text
from tensorboard.summary import Writer

from jaxcap.report.gallery import Gallery, Illustration, Outcome, Picture

PIXELS = np.full((20, 30, 3), 128, np.uint8)


def write_run(folder, curves=None, gallery=None, scores=None, annotations="same", **config):
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps({"format_version": 1, "annotations": annotations}))
    sections = {"model": {"name": "vacc"}, "data": {"path": "/data"}, "train": {"steps": 10}}
    (folder / "config.yaml").write_text(yaml.safe_dump(sections | config))
    if curves:
        log(folder, curves)
    if gallery:
        gallery.save(folder / "examples")
    if scores:
        (folder / "scores").mkdir()
        stored = {"format_version": 1, "examples": 1, "step": 10, **scores}
        (folder / "scores" / "test.json").write_text(json.dumps(stored))
    return folder


def log(run, curves):
    writer = Writer(str(run / "tensorboard"))
    for tag, curve in curves.items():
        for step, value in curve.items():
            writer.add_scalar(tag, value, step)
    writer.close()


def pair(caption, id_="7", **fields):
    words = caption.split()
    gate = np.eye(2, 3, dtype=np.float32)
    arrays = {"before": gate, "after": gate, "vectors": np.full((len(words), 2), 0.5)}
    pictures = [Picture("a.png", PIXELS), Picture("b.png", PIXELS)]
    return Illustration(id_, True, pictures, caption, words, arrays, ["one", "two"], **fields)


def gallery_of(*illustrations, outcomes=None, is_generated=False):
    own = {shown.id: Outcome(shown.caption, 50.0) for shown in illustrations}
    return Gallery("test", 10, is_generated, own | (outcomes or {}), list(illustrations))


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def embedded_texts(page):
    """The text of each figure in a page, which must be well-formed SVG."""
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    roots = (ElementTree.fromstring(base64.b64decode(svg)) for svg in found)
    return [[text.text for text in root.findall(".//{*}text")] for root in roots]
