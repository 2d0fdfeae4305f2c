"""Reading an image of any size and mode as the pixels that a viewer shows."""

import contextlib
import io
import math
import os
import threading
import warnings
from collections.abc import Iterator
from typing import Any, TypeGuard

import numpy as np
from PIL import Image

from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, open_binary
from jaxcap.images.colour import to_srgb
from jaxcap.images.formats import StoredImage, UnreadFormatError, from_pillow, open_image

# Bytes are those of an image file. Arrays hold uint8, or floats in 0..1.
ImageLike = PathLike | Image.Image | np.ndarray | bytes

MAX_PIXELS = 250_000_000  # The largest phone cameras have 200 million.
MAX_SIDE = 65_535  # JPEG's own limit.
_MAX_VALUES = 4 * MAX_PIXELS  # A TIFF may have any number of bands.
_ROUNDING = 1e-3  # By which arithmetic on floats may have left 0..1.

# Pillow warns above its setting, and refuses twice as much before it decodes anything.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# Threads decode large images in turn, so that the memory does not grow with their number.
_LARGE_PIXELS = 30_000_000
_DECODING_LARGE = threading.Lock()
# Pillow reads a user's image on first use, which two threads must not begin at once.
_READING_PILLOW = threading.Lock()


def load_image(image: ImageLike, height: int, width: int) -> np.ndarray:
    """The upright image in sRGB, resized bicubically to `[height, width, 3]` bytes."""
    with decoded(image) as picture:
        return np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC))


def load_thumbnail(image: ImageLike, longest_side: int) -> np.ndarray:
    """As `load_image`, in the image's own proportions, and never enlarged."""
    with decoded(image) as picture:
        return np.asarray(scaled(picture, min(longest_side, max(picture.size))))


def scaled(
    picture: Image.Image, longer_side: float, reducing_gap: float | None = None
) -> Image.Image:
    """A copy in the same proportions."""
    width, height = (max(1, round(longer_side / max(picture.size) * side)) for side in picture.size)
    return picture.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=reducing_gap)


def check_image_header(image: ImageLike, name: str | None = None) -> None:
    """Refuses what is too large or no image, without decoding it."""
    with _opened(image, name):
        pass


def is_path(image: object) -> TypeGuard[PathLike]:
    return isinstance(image, str | os.PathLike)


@contextlib.contextmanager
def decoded(
    image: ImageLike, name: str | None = None, least_side: int | None = None
) -> Iterator[Image.Image]:
    """The upright image in sRGB, for the length of the block. `name` is for messages.

    A JPEG is decoded at a half, a quarter or an eighth of its size if that leaves `least_side`.
    """
    with contextlib.ExitStack() as held:
        # Only faults of the decoding are the image's, and not those of the caller's block.
        with _opened(image, name) as stored:
            if max(math.prod(stored.size), stored.values // 4) > _LARGE_PIXELS:
                held.enter_context(_DECODING_LARGE)
            if least_side:
                stored.reduce(least_side)
            (picture := to_srgb(stored.decode())).load()
        yield picture


@contextlib.contextmanager
def _stored(image: Any, name: str) -> Iterator[StoredImage]:
    if is_path(image) or isinstance(image, bytes | bytearray | memoryview):
        source = open_binary(image) if isinstance(image, str | os.PathLike) else io.BytesIO(image)
        with source as stream, open_image(stream) as stored:
            yield stored
    elif isinstance(image, Image.Image):
        if not all(image.size):
            raise InputError(f"{name} has no pixels. Check how it was cropped.")
        with _READING_PILLOW:
            yield from_pillow(image)
    elif hasattr(image, "__array__"):
        yield from_pillow(Image.fromarray(_as_bytes(np.asarray(image), name)))
    else:
        hint = " Pass each image on its own." if isinstance(image, list | tuple) else ""
        raise InputError(
            f"{name} is of the type {type(image).__name__}, and must be a path, a Pillow image, "
            f"an array, or the bytes of an image file.{hint}"
        )


def _as_bytes(array: np.ndarray, name: str) -> np.ndarray:
    pixels = array[..., 0] if array.shape[2:] == (1,) else array
    if not (pixels.size and pixels.ndim >= 2 and pixels.shape[2:] in ((), (3,), (4,))):
        raise InputError(
            f"{name} has the shape {array.shape}. An image is [height, width], or that with 3 or "
            "4 channels last."
        )
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind != "f":
        raise InputError(f"{name} holds {array.dtype}. Convert it to uint8, or to floats in 0..1.")
    if not (pixels.min() >= -_ROUNDING and pixels.max() <= 1 + _ROUNDING):
        raise InputError(
            f"{name} holds floats from {pixels.min():g} to {pixels.max():g}. Scale them to 0..1, "
            "or convert them to uint8."
        )
    return np.rint(255 * pixels.astype(np.float32)).astype(np.uint8)


@contextlib.contextmanager
def _opened(image: ImageLike, name: str | None) -> Iterator[StoredImage]:
    name = str(image) if is_path(image) else name or "the image"
    subject = f"the image {name}" if is_path(image) else name
    try:
        with _stored(image, name) as stored:
            if (
                max(stored.size) > MAX_SIDE
                or math.prod(stored.size) > MAX_PIXELS
                or stored.values > _MAX_VALUES
            ):
                raise Image.DecompressionBombError
            yield stored
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"The image {name} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{name} is a folder. Name the images in it instead.") from None
    except Image.DecompressionBombError:
        raise InputError(
            f"{subject[0].upper()}{subject[1:]} is too large: the limits are {MAX_PIXELS:,} "
            f"pixels, {MAX_SIDE:,} on a side, and {_MAX_VALUES:,} values in all bands. "
            "Save a smaller copy."
        ) from None
    except UnreadFormatError as kind:
        raise InputError(
            f"Cannot read {subject}: it is {kind}, which jaxcap does not decode. "
            "Convert it to PNG or JPEG."
        ) from None
    except Exception as error:  # Decoders fail with many types.
        raise InputError(
            f"Cannot read {subject} ({error}). Replace it with an intact copy."
        ) from None
