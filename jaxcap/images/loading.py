"""Reading an image of any size and mode as the pixels that a viewer shows."""

import contextlib
import math
import threading
import warnings
from collections.abc import Iterator

import numpy as np
from PIL import Image

from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, open_binary
from jaxcap.images.colour import to_srgb
from jaxcap.images.formats import StoredImage, UnreadFormatError, open_image

MAX_PIXELS = 250_000_000  # The largest phone cameras have 200 million.
MAX_SIDE = 65_535  # JPEG's own limit.
_MAX_VALUES = 4 * MAX_PIXELS  # A TIFF may have any number of bands.

# Pillow warns above its setting, and refuses twice as much before it decodes anything.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# Threads decode large images in turn, so that the memory does not grow with their number.
_LARGE_PIXELS = 30_000_000
_DECODING_LARGE = threading.Lock()


def load_image(path: PathLike, height: int, width: int) -> np.ndarray:
    """The upright image in sRGB, resized bicubically to `[height, width, 3]` bytes."""
    with _decoded(path) as image:
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))


def load_thumbnail(path: PathLike, longest_side: int) -> np.ndarray:
    """As `load_image`, in the image's own proportions, and never enlarged."""
    with _decoded(path) as image:
        scale = min(1, longest_side / max(image.size))
        width, height = (max(1, round(scale * side)) for side in image.size)
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))


def check_image_header(path: PathLike) -> None:
    """Refuses a file that is too large or no image, without decoding it."""
    with _opened(path):
        pass


@contextlib.contextmanager
def _decoded(path: PathLike) -> Iterator[Image.Image]:
    with _opened(path) as stored:
        is_large = max(math.prod(stored.size), stored.values // 4) > _LARGE_PIXELS
        with _DECODING_LARGE if is_large else contextlib.nullcontext():
            yield to_srgb(stored.decode())


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[StoredImage]:
    try:
        with open_binary(path) as stream, open_image(stream) as stored:
            if (
                max(stored.size) > MAX_SIDE
                or math.prod(stored.size) > MAX_PIXELS
                or stored.values > _MAX_VALUES
            ):
                raise Image.DecompressionBombError
            yield stored
    except FileNotFoundError:
        raise InputError(f"The image {path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name the images in it instead.") from None
    except Image.DecompressionBombError:
        raise InputError(
            f"The image {path} is too large: the limits are {MAX_PIXELS:,} pixels, "
            f"{MAX_SIDE:,} on a side, and {_MAX_VALUES:,} values in all bands. Save a smaller copy."
        ) from None
    except UnreadFormatError as kind:
        raise InputError(
            f"Cannot read the image {path}: it is {kind}, which jaxcap does not decode. "
            "Convert it to PNG or JPEG."
        ) from None
    except Exception as error:  # Decoders fail with many types.
        raise InputError(
            f"Cannot read the image {path} ({error}). Replace it with an intact copy."
        ) from None
