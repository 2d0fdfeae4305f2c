"""A figure as an image that lives inside the page."""

import base64
import re
from io import BytesIO, StringIO
from typing import NamedTuple

from matplotlib.figure import Figure
from PIL import Image

from jaxcap.report.style import FONT, WIDTH

_PNG = re.compile(r'(?<=href=")data:image/png;base64,([^"]+)(?=" id=)')
_PIXELATED = 'style="image-rendering:crisp-edges;image-rendering:pixelated"'
_SMALL_PNG_BYTES = 3000


class Embedded(NamedTuple):
    address: str
    share: float  # Of the page's width.


def embed(figure: Figure) -> Embedded:
    """An SVG for an `<img>`, in which browsers neither run scripts nor fetch anything."""
    # The browser scales the pictures, which Matplotlib would take a third of its time over.
    for picture in (image for axes in figure.axes for image in axes.images):
        picture.set_interpolation("none")
    figure.savefig(buffer := StringIO(), format="svg", metadata={"Date": None})
    svg = buffer.getvalue().replace(_PIXELATED, "")
    # Verdana, which most systems have, is about as wide as the font that the text was laid out in.
    svg = svg.replace(f"'{FONT}'", f"'{FONT}', Verdana, sans-serif")
    address = _address("image/svg+xml", _PNG.sub(_as_jpeg, svg).encode())
    return Embedded(address, figure.get_figwidth() / WIDTH)


def _as_jpeg(match: re.Match[str]) -> str:
    """Matplotlib stores photos as PNG, at several times the size."""
    png = base64.b64decode(match[1])
    if len(png) < _SMALL_PNG_BYTES:
        return match[0]
    with Image.open(BytesIO(png)) as image:
        paper = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    paper.convert("RGB").save(buffer := BytesIO(), "JPEG", quality=85, subsampling=0)
    return _address("image/jpeg", buffer.getvalue())


def _address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
