"""The look and the labels that all figures share, apart from the caller's Matplotlib settings."""

import contextlib
import functools
import unicodedata
import warnings
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, as_path, exists, replacing

WIDTH = 7.0  # Inches: both columns of a paper.
FONT_SIZE, SMALL_FONT_SIZE = 8.0, 7.0
INK, FAINT_INK, RULE = "#1a1a1a", "#5f6368", "#dcdfe3"
# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
BLUE, VERMILION = "#0072b2", "#d55e00"
_COLOURS = (BLUE, VERMILION, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vP"
_DASHES = ("-", "--", "-.", ":")

FONT = "DejaVu Sans"
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "WenQuanYi Zen Hei",
)
_FORMATS = (".png", ".pdf", ".svg")

_SETTINGS = {
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.hinting": "no_hinting",  # Hinted text is wider than the sheet measured it.
    "text.parse_math": False,  # A caption's dollar signs are dollars.
    "axes.titlesize": FONT_SIZE,
    "axes.linewidth": 0.6,
    "axes.edgecolor": FAINT_INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": SMALL_FONT_SIZE,
    **{f"{axis}tick.labelsize": SMALL_FONT_SIZE for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    "image.composite_image": False,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.fonttype": "none",  # The viewer's fonts have the scripts that Matplotlib's lack.
    "svg.hashsalt": "jaxcap",
}

_LABELS = {
    **{f"bleu_{n}": f"BLEU-{n}" for n in range(1, 5)},
    **{
        f"{kind}_recall_{k}": f"{kind.title()} R@{k}"
        for kind in ("caption", "image")
        for k in (1, 5, 10)
    },
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "spice": "SPICE",
    "cider_btw": "CIDErBtw",
    "cider_rank": "CIDErRank",
    "dis_word_rate": "DisWordRate",
    "self_retrieval": "Self-retrieval",
    "image_text_score": "Image-text score",
    "change_type_accuracy": "Type accuracy",
    "change_object_accuracy": "Object accuracy",
    "caption_length": "Length",
    "cross_entropy": "Cross-entropy",
    "cycle": "Cycle loss",
    "sparsity": "Sparsity loss",
    "distinctive_words": "DisLoss",
    "memory_classification": "MemCls",
    "attention_spread": "Range of A",
    "self_critical": "Self-critical loss",
    "to_captions": "Loss, to captions",
    "to_images": "Loss, to images",
    "unfinished": "Unfinished share",
}


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Applies the style for one block or, as a decorator, for one function."""
    settings = _SETTINGS | {"font.family": _font_families()}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


class StyledFigure(Figure):
    """Keeps its style whenever it is drawn, and shows in a notebook that never loaded pyplot."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png", dpi=130)
        return buffer.getvalue()


def check_figure_file(file: PathLike) -> None:
    path = as_path(file)
    if path.suffix.lower() not in _FORMATS or (exists(path) and path.is_dir()):
        raise InputError(f"Cannot save a figure as {file}. Name a .png, .pdf or .svg file.")


def save_figure(figure: Figure, file: PathLike) -> None:
    check_figure_file(file)
    with replacing(as_path(file)) as temporary:
        figure.savefig(temporary)


def line_style(number: int) -> dict[str, Any]:
    """How the run at this place is drawn in every chart."""
    laps, place = divmod(number, len(_COLOURS))
    return {
        "color": _COLOURS[place],
        "marker": _MARKERS[number % len(_MARKERS)],
        "linestyle": _DASHES[laps % len(_DASHES)],
    }


def printable(text: str) -> str:
    """One line without control characters, which no font has and SVG forbids."""
    kept = (
        " " if unicodedata.category(letter) in ("Cc", "Cs") or letter in "\ufffe\uffff" else letter
        for letter in text
    )
    return "".join(kept)


@functools.cache
def _font_families() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return [FONT, *(name for name in _FALLBACK_FONTS if name in installed)]


def label(name: str) -> str:
    return _LABELS.get(name, name.replace("_", " ").capitalize())
