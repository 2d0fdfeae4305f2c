"""Reading an image of any size and mode as the pixels that a viewer shows."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, ImageOps

from jaxcap.errors import InputError
from jaxcap.files import PathLike, name_or_stream

MAX_PIXELS = 250_000_000  # The largest phone cameras have 200 million.
MAX_SIDE = 65_535  # JPEG's own limit.
_QUARTER_TURNS = (5, 6, 7, 8)  # Of EXIF's orientations.

# Pillow warns above its setting, and refuses twice as much before it decodes anything.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# Threads decode large images in turn, so that the memory does not grow with their number.
_LARGE_PIXELS = 30_000_000
_DECODING_LARGE = threading.Lock()


def load_image(path: PathLike, height: int, width: int) -> np.ndarray:
    """The upright image, resized bicubically to `[height, width, 3]` bytes."""
    with _opened(path) as stored:
        is_large = stored.width * stored.height > _LARGE_PIXELS
        with _DECODING_LARGE if is_large else contextlib.nullcontext():
            ImageOps.exif_transpose(stored, in_place=True)
            return np.asarray(_to_rgb(stored).resize((width, height), Image.Resampling.BICUBIC))


def load_thumbnail(path: PathLike, longest_side: int) -> np.ndarray:
    """As `load_image`, in the image's own proportions, and never enlarged."""
    with _opened(path) as image:
        width, height = image.size
        with contextlib.suppress(Exception):  # `load_image` says what is wrong with the file.
            if image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
                width, height = height, width
    scale = min(1, longest_side / max(width, height))
    return load_image(path, max(1, round(scale * height)), max(1, round(scale * width)))


def check_image_header(path: PathLike) -> None:
    """Refuses a file that is too large or no image, without decoding it."""
    with _opened(path):
        pass


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[Image.Image]:
    try:
        with name_or_stream(path) as file, Image.open(file) as image:
            if max(image.size) > MAX_SIDE or image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except FileNotFoundError:
        raise InputError(f"The image {path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name the images in it instead.") from None
    except Image.DecompressionBombError:
        raise InputError(
            f"The image {path} is too large: the limits are {MAX_PIXELS:,} pixels, and "
            f"{MAX_SIDE:,} on a side. Save a smaller copy."
        ) from None
    except Exception as error:  # Pillow's decoders fail with many types.
        raise InputError(
            f"Cannot read the image {path} ({error}). Replace it with an intact copy."
        ) from None


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return _to_bytes(image).convert("RGB")
    if image.has_transparency_data:
        # Transparent pixels hold arbitrary colours, which a viewer never shows.
        paper = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_bytes(image: Image.Image) -> Image.Image:
    """Scales 16-bit, 32-bit and floating-point grey levels, which Pillow would clip at 255.

    Files do not say how much of their range is in use (12-bit cameras write 16-bit files),
    so white is the smallest of the usual full scales that holds the brightest pixel.
    """
    levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0).clip(min=0)
    brightest = float(levels.max())
    full_scales = [1.0] * (image.mode == "F") + [2**8 - 1, 2**12 - 1, 2**16 - 1, brightest]
    white = next(scale for scale in full_scales if scale >= brightest)
    return Image.fromarray(np.rint(levels * (255 / white)).astype(np.uint8))
