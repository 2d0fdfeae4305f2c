"""Opening each format of image with a decoder that keeps all its bits."""

import contextlib
import io
import logging
import math
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from jaxcap.images.colour import is_marked_adobe_rgb, to_bytes, white_of

pillow_heif.register_heif_opener()
for _name in ("tifffile", "imagecodecs"):  # They log oddities of files that they go on to read.
    logging.getLogger(_name).setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
# Photoshop's history may take many megabytes. The limit on all of a file's text still holds.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY

_TURNS = {  # By EXIF's orientation.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_HEAD_BYTES = 1024
_MAX_CHUNK_BYTES = 2**30
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_UNREAD_FORMATS = {
    "a JPEG XL image": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "a JPEG XR image": rb"II\xbc",
    "a JPEG of more than 8 bits": rb"\xff\xd8.*\xff[\xc1-\xc3]\0[\x0b\x11][\x09-\x10]",
    "an OpenEXR image": rb"v/1\x01",
    "a Radiance HDR image": rb"#\?(RADIANCE|RGBE)",
    "a DICOM file": rb".{128}DICM",
    "a camera's raw file": rb"....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0|FOVb",
    "a PDF document": rb"%PDF",
    "an SVG drawing": rb"(?!.*<html).*<svg",
    "a NumPy array": rb"\x93NUMPY",
    "a video": rb"....ftyp(isom|iso2|mp4|qt  |M4V |3gp)|RIFF....AVI |\x1aE\xdf\xa3",
}


class UnreadFormatError(Exception):
    """The file may be sound, but no decoder reads it. The message says what it is."""


class StoredImage(NamedTuple):
    """What a file's header says, and the way to its pixels."""

    size: tuple[int, int]
    values: int  # The most numbers that decoding holds at once.
    decode: Callable[[], Image.Image]  # Upright, in a mode of 8 bits, with its profile.
    reduce: Callable[[int], Any] = lambda _: None  # Lets `decode` give sides as short as this.


@contextlib.contextmanager
def open_image(stream: BinaryIO) -> Iterator[StoredImage]:
    """Reads only the header. By name, Pillow would scramble a turned, uncompressed TIFF."""
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    kind = None
    if head.startswith(_TIFF_SIGNATURES):
        import tifffile

        with tifffile.TiffFile(stream, name="TIFF") as tiff:
            page = tiff.pages.first
            if _holds_plain_levels(page):
                values = max(math.prod(page.shape), math.prod(page.chunks))
                yield StoredImage(
                    (page.imagewidth, page.imagelength), values, lambda: _decode_tiff(page)
                )
                return
            colours = getattr(page.photometric, "name", "unknown")
            kind = f"a TIFF of {page.bitspersample}-bit {colours} colours"
        stream.seek(0)
    elif head.startswith(b"\x89PNG") and not _opens(stream):
        stream = _png_without_metadata(stream)
    elif head.startswith(b"\xff\xd8") and not _opens(stream):
        stream = _jpeg_without_cut_metadata(stream)
    try:
        image = Image.open(stream)
    except UnidentifiedImageError:
        kinds = (name for name, start in _UNREAD_FORMATS.items() if re.match(start, head, re.S))
        if kind := kind or next(kinds, None):
            raise UnreadFormatError(kind) from None
        raise ValueError("it is damaged, or in no known format") from None
    with image:
        if isinstance(image, ImageFile.StubImageFile) or image.format == "MPEG":
            raise UnreadFormatError(f"in the {image.format} format")
        values = image.width * image.height * len(image.getbands())
        stored = StoredImage(image.size, values, lambda: _decode(image, stream))
        if isinstance(image, JpegImagePlugin.JpegImageFile):  # A HEIF would give its thumbnail.
            stored = stored._replace(reduce=lambda side: image.draft(None, (side, side)))
        yield stored


def _opens(stream: BinaryIO) -> bool:
    """Pillow refuses a file for a fault in its metadata, which viewers skip."""
    try:
        Image.open(stream)
        return True
    except (OSError, ValueError):
        return False
    finally:
        stream.seek(0)


def _jpeg_without_cut_metadata(jpeg: BinaryIO) -> BinaryIO:
    """Drops Photoshop's segment, and any that is too short to say something."""
    kept = [jpeg.read(2)]
    while re.fullmatch(rb"\xff[\xe0-\xef\xfe]..", start := jpeg.read(4), re.S):
        rest = jpeg.read(max(int.from_bytes(start[2:]) - 2, 0))
        if start[1] != 0xED and len(rest) >= (14 if start[1] == 0xE2 else 12):
            kept += [start, rest]
    return io.BytesIO(b"".join([*kept, start, jpeg.read(_MAX_CHUNK_BYTES)]))


def _png_without_metadata(png: BinaryIO) -> BinaryIO:
    kept = [png.read(8)]
    while len(start := png.read(8)) == 8 and start[4:].isalpha():
        rest = png.read(min(int.from_bytes(start[:4]), _MAX_CHUNK_BYTES) + 4)
        if start[4:5].isupper() or start[4:] in (b"tRNS", b"eXIf"):
            kept += [start, rest]
    return io.BytesIO(b"".join(kept))


def from_pillow(image: Image.Image) -> StoredImage:
    """A user's image, which decoding leaves as it is."""

    def decode() -> Image.Image:
        if getattr(image, "tile", None) and not getattr(image, "fp", None):
            raise ValueError("its file was closed before Pillow had read it")
        image.load()
        upright = _turned(image.copy(), _orientation(image))
        if not image.mode.startswith(("I", "F")):
            return upright
        levels, profile = np.atleast_3d(np.asarray(upright)), image.info.get("icc_profile")
        return _upright(_narrowed(levels, None, _white(levels, profile)), None, profile)

    return StoredImage(image.size, image.width * image.height * len(image.getbands()), decode)


def _decode(image: ImageFile.ImageFile, stream: BinaryIO) -> Image.Image:
    levels = _deep_levels(image, stream)
    if levels is None:
        image.load()  # Some decoders turn the image themselves, and then drop its orientation.
        return _turned(image, _orientation(image))
    levels = np.atleast_3d(levels)
    colours, alpha = (levels, None) if levels.shape[2] % 2 else (levels[..., :-1], levels[..., -1])
    profile = image.info.get("icc_profile")
    narrow = _narrowed(colours, alpha, _white(colours, profile))
    return _upright(narrow, _orientation(image), profile)


def _deep_levels(image: ImageFile.ImageFile, stream: BinaryIO) -> np.ndarray | None:
    """The levels of an image of more than 8 bits. Of colour, Pillow keeps only the high byte."""
    if image.format == "PNG" and ";16" in str(image.tile[0].args):
        import imagecodecs

        stream.seek(0)
        return imagecodecs.png_decode(stream.read())
    if (
        image.format == "PPM"
        and image.tile[0].codec_name == "ppm"
        and image.tile[0].args == ("RGB", 2**16 - 1)
    ):
        stream.seek(image.tile[0].offset)
        data = stream.read(6 * image.width * image.height)
        return np.frombuffer(data, ">u2").reshape(image.height, image.width, 3)
    return np.asarray(image) if image.mode.startswith(("I", "F")) else None


def _holds_plain_levels(page: Any) -> bool:
    """Whether a TIFF is grey or RGB. Pillow is left the palettes, inks, faxes and 8-bit JPEGs."""
    from tifffile import COMPRESSION, PHOTOMETRIC

    is_jpeg = page.compression in (COMPRESSION.OJPEG, COMPRESSION.JPEG)
    return (
        page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
        and isinstance(page.bitspersample, int)
        and page.bitspersample >= (9 if is_jpeg else 8)
    )


def _decode_tiff(page: Any) -> Image.Image:
    from tifffile import EXTRASAMPLE, PHOTOMETRIC, TIFF

    if page.compression not in TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise UnreadFormatError(f"a TIFF with the compression {name}")
    if page.dtype is None or page.dtype.kind not in "uif":
        raise UnreadFormatError("a TIFF whose values are not real numbers")
    # [planes, depth, height, width, samples]. A pixel's bands lie in the first or in the last.
    stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    bands = stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)
    extras, count = page.extrasamples, bands.shape[2]
    has_alpha = count > 1 and bool(extras) and extras[-1] != EXTRASAMPLE.UNSPECIFIED
    # Of a satellite's many bands, the first three are shown.
    colours = bands[..., : 3 if count - has_alpha >= 3 else 1]

    is_exact = page.dtype.kind == "u" and page.bitspersample < 16
    white = 2**page.bitspersample - 1 if is_exact else _white(colours, page.iccprofile)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colours = white - colours.astype(np.float32)
    is_premultiplied = has_alpha and extras[-1] == EXTRASAMPLE.ASSOCALPHA
    narrow = _narrowed(colours, bands[..., -1] if has_alpha else None, white, is_premultiplied)
    return _upright(narrow, page.tags.valueof("Orientation"), page.iccprofile)


def _white(colours: np.ndarray, profile: bytes | None) -> float:
    """A profile marks a finished picture, whose levels span their type however dark it is."""
    if profile and colours.dtype == np.uint16:
        return 2**16 - 1
    return white_of(colours)


def _narrowed(
    colours: np.ndarray, alpha: np.ndarray | None, white: float, is_premultiplied: bool = False
) -> Image.Image:
    planes = to_bytes(colours, white)
    mode = "RGB" if planes.shape[2] == 3 else "L"
    size = planes.shape[1::-1]
    if alpha is None:
        return Image.frombytes(mode, size, planes.tobytes())
    # Opaque is the most that the type holds, or else is on the scale of the colours.
    most = 1 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max
    opaque = min((scale for scale in (most, white) if scale >= alpha.max()), default=most)
    data = np.dstack([planes, to_bytes(alpha, opaque)]).tobytes()
    return Image.frombytes(mode + ("a" if is_premultiplied else "A"), size, data).convert(
        mode + "A"
    )


def _upright(image: Image.Image, orientation: int | None, profile: bytes | None) -> Image.Image:
    image.info["icc_profile"] = profile
    return _turned(image, orientation)


def _orientation(image: Image.Image) -> Any:
    with contextlib.suppress(Exception):  # Damaged EXIF fails with many types, and harms no pixel.
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _turned(image: Image.Image, orientation: Any) -> Image.Image:
    """Pillow's own function writes the EXIF anew, which fails on any tag of an odd type."""
    if not isinstance(orientation, int) or orientation not in _TURNS:
        return image
    upright = image.transpose(_TURNS[orientation])
    upright.info["is_adobe_rgb"] = is_marked_adobe_rgb(image)
    for key in ("exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp"):
        upright.info.pop(key, None)  # So that nothing turns it again.
    return upright
