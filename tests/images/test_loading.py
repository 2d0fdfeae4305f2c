import io
import itertools
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms

from jaxcap import InputError
from jaxcap.images import loading as images
from jaxcap.images.loading import check_image_header, decoded, load_image, load_thumbnail

GREYS = np.tile(np.linspace(0, 255, 16).astype(np.uint8), (8, 1))
COLOURS = np.random.default_rng(0).integers(256, size=(24, 40, 3), dtype=np.uint8)
# How an upright picture is stored under each of EXIF's orientations.
STORED_AS = {
    1: lambda x: x,
    2: lambda x: x[:, ::-1],
    3: lambda x: x[::-1, ::-1],
    4: lambda x: x[::-1],
    5: lambda x: x.swapaxes(0, 1),
    6: lambda x: np.rot90(x),
    7: lambda x: x[::-1, ::-1].swapaxes(0, 1),
    8: lambda x: np.rot90(x, -1),
}
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ADOBE_RGB = imagecodecs.cms_profile("adobergb")
# One colour in three spaces, by the matrices and curves of their standards.
IN_SRGB, IN_ADOBE_RGB, IN_DISPLAY_P3 = (200, 60, 40), (173, 62, 45), (185, 71, 50)


def saved(image, file, **options):
    image.save(file, **options)
    return load_image(file, 8, 16).astype(int)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "LAB", "I", "F"])
def test_every_mode_reads_as_the_same_picture(tmp_path, mode):
    image = Image.fromarray(GREYS)
    image = image.convert("RGB").convert(mode) if mode == "LAB" else image.convert(mode)
    assert np.abs(saved(image, tmp_path / "image.tiff") - GREYS[..., None]).max() <= 2


@pytest.mark.parametrize(
    ("levels", "name"),
    [
        (GREYS.astype(np.uint16) * 257, "16_bit.png"),
        (GREYS.astype(np.uint16) * 16, "12_bit.tiff"),
        (GREYS.astype(np.float32) / 255, "float.tiff"),
    ],
)
def test_deep_images_are_scaled_rather_than_clipped(tmp_path, levels, name):
    assert np.abs(saved(Image.fromarray(levels), tmp_path / name) - GREYS[..., None]).max() <= 1


def test_transparent_pixels_are_white(tmp_path):
    assert (saved(Image.new("RGBA", (3, 3), (9, 0, 0, 0)), tmp_path / "clear.png") == 255).all()


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000)])
def test_any_size_is_resized(tmp_path, size):
    assert saved(Image.new("1", size, 1), tmp_path / "image.png").shape == (8, 16, 3)


def test_exif_rotation_is_honoured(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # To be shown turned clockwise.
    sideways = Image.fromarray(np.rot90(GREYS))
    upright = saved(sideways, tmp_path / "phone.jpg", exif=exif, quality=100)
    assert np.abs(upright - GREYS[..., None]).max() <= 2


def test_a_file_that_is_no_whole_image_is_named(tmp_path, monkeypatch):
    file = tmp_path / "photo.png"
    with pytest.raises(InputError, match=r"photo\.png does not exist"):
        load_image(file, 8, 8)
    Image.effect_noise((64, 64), 50).save(file)
    whole = file.read_bytes()
    for content in (b"", b"<html>", whole[:500]):
        file.write_bytes(content)
        with pytest.raises(InputError, match=r"Cannot read the image .*photo\.png"):
            load_image(file, 8, 8)
    file.write_bytes(whole)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(InputError, match="too large"):
        load_image(file, 8, 8)


def whole(file):
    return load_thumbnail(file, 9999).astype(int)


def written(levels, file, **options):
    if file.suffix == ".png":
        file.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(levels)))
    elif file.suffix == ".ppm":
        header = b"P6 %d %d 65535\n" % levels.shape[1::-1]
        file.write_bytes(header + levels.astype(">u2").tobytes())
    else:
        tifffile.imwrite(file, levels, **options)
    return whole(file)


def turned(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png"])
@pytest.mark.parametrize("profile", [None, SRGB, SRGB[:200], b"damaged", "grey"])
def test_an_ordinary_photo_is_exactly_as_pillow_reads_it(tmp_path, name, profile):
    if profile == "grey":  # It does not fit a colour image.
        profile = imagecodecs.cms_profile("gray", gamma=1.0)
    Image.fromarray(COLOURS).save(tmp_path / name, icc_profile=profile)
    with Image.open(tmp_path / name) as image:
        expected = image.resize((16, 8), Image.Resampling.BICUBIC)
    np.testing.assert_array_equal(load_image(tmp_path / name, 8, 16), expected)


@pytest.mark.parametrize("orientation", STORED_AS)
def test_a_tiff_is_upright_in_every_orientation(tmp_path, orientation):
    file, stored = tmp_path / "turned.tif", STORED_AS[orientation]
    modes = ["L", "P", "RGB", "RGBA", "CMYK"]
    for mode, compression in itertools.product(modes, ["raw", "tiff_lzw"]):
        upright = Image.fromarray(COLOURS).convert(mode)
        image = Image.fromarray(stored(np.asarray(upright)), mode)
        if mode == "P":
            image.putpalette(upright.getpalette())
        image.save(file, compression=compression, exif=turned(orientation))
        np.testing.assert_array_equal(whole(file), upright.convert("RGB"))
    tag = (ExifTags.Base.Orientation, "H", 1, orientation)
    deep = stored(COLOURS.astype(np.uint16) * 257)
    np.testing.assert_array_equal(written(deep, file, extratags=[tag]), COLOURS)


def test_a_16_bit_png_is_upright(tmp_path):
    stored = Image.fromarray(np.rot90(GREYS).astype(np.uint16) * 257)
    assert (saved(stored, tmp_path / "deep.png", exif=turned(6)) == GREYS[..., None]).all()


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("name", ["grey.tif", "grey.png", "rgb.tif", "rgb.png", "rgb.ppm"])
def test_any_depth_in_16_bits_keeps_its_brightness_despite_hot_pixels(tmp_path, bits, name):
    picture = 0.8 * (COLOURS if name.startswith("rgb") else COLOURS[..., 0])
    levels = np.rint(picture / 255 * (2**bits - 1)).astype(np.uint16)
    before = written(levels, tmp_path / name)
    assert np.abs(before - np.atleast_3d(picture)).max() <= 1
    levels[0, :5] = 2**16 - 1
    np.testing.assert_array_equal(written(levels, tmp_path / name)[1:], before[1:])


@pytest.mark.parametrize(
    ("levels", "options"),
    [
        (COLOURS.astype(np.float32) / 255, {"compression": "zlib", "predictor": True}),
        (COLOURS.astype(np.float16) / 255, {}),
        (COLOURS.astype(np.float64), {"tile": (16, 16)}),
        (COLOURS.astype(np.int16) * 16, {"byteorder": ">", "compression": "lzw"}),
        (COLOURS.astype(np.uint16) * 16, {"bigtiff": True, "compression": "zstd"}),
        (np.moveaxis(COLOURS, 2, 0).astype(np.uint16) * 16, {"planarconfig": "separate"}),
        (np.dstack([COLOURS] * 2), {"photometric": "minisblack", "planarconfig": "contig"}),
    ],
)
def test_every_layout_of_tiff_reads_as_the_same_picture(tmp_path, levels, options):
    options = {"photometric": "rgb"} | options
    assert np.abs(written(levels, tmp_path / "image.tif", **options) - COLOURS).max() <= 1


def test_a_tiff_may_count_from_white(tmp_path):
    levels = (255 - GREYS).astype(np.uint16) * 257
    found = written(levels, tmp_path / "image.tif", photometric="miniswhite")
    assert (found == GREYS[..., None]).all()


def test_floats_that_are_outlying_or_not_finite_darken_nothing(tmp_path):
    levels = COLOURS / 255
    levels[0, :4, 0] = np.nan, np.inf, 1e6, -1e308
    found = written(levels, tmp_path / "image.tif", photometric="rgb")
    np.testing.assert_array_equal(found[1:], COLOURS[1:])


@pytest.mark.parametrize("name", ["clear.png", "clear.tif"])
@pytest.mark.parametrize("opaque", [2**12 - 1, 2**16 - 1])
def test_deep_transparency_is_white(tmp_path, name, opaque):
    levels = np.dstack([COLOURS.astype(np.uint16) * 16, np.full((24, 40), opaque, np.uint16)])
    levels[0, :, 3] = 0
    found = written(levels, tmp_path / name)
    assert (found[0] == 255).all()
    assert np.abs(found[1:] - COLOURS[1:]).max() <= 1


@pytest.mark.parametrize("boundary", [255, 1023, 4095, 16383])
def test_a_pair_on_both_sides_of_a_full_scale_is_equally_bright(tmp_path, boundary):
    levels = np.rint(GREYS / 255 * 0.99 * boundary).astype(np.uint16)
    before = written(levels, tmp_path / "before.tif")
    levels[:, -1] = round(1.005 * boundary)
    assert np.abs(written(levels, tmp_path / "after.tif") - before)[:, :-1].max() <= 3


def test_a_dark_16_bit_picture_stays_dark(tmp_path):
    dark, file = COLOURS // 20, tmp_path / "night.tif"
    widened = dark.astype(np.uint16) * 257
    np.testing.assert_array_equal(written(widened, file), dark)
    np.testing.assert_array_equal(written(widened + 9, file, iccprofile=SRGB), dark)
    np.testing.assert_array_equal(written(dark.astype(np.uint16), file), dark)  # A sensor's noise.
    assert not written(np.zeros((4, 4), np.uint16), file, photometric="minisblack").any()


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.jpg", "RGB"), ("a.png", "P"), ("a.png", "RGBA"), ("a.tif", "RGB"), ("a.heic", "RGB")],
)
def test_a_profile_is_converted_to_srgb(tmp_path, name, mode):
    image = Image.new("RGB", (16, 16), IN_ADOBE_RGB).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert np.abs(saved(image, tmp_path / name, icc_profile=ADOBE_RGB) - IN_SRGB).max() <= 3


def test_a_16_bit_profile_is_converted_to_srgb(tmp_path):
    levels = np.full((8, 8, 3), IN_ADOBE_RGB, np.uint16) * 257
    assert np.abs(written(levels, tmp_path / "a.tif", iccprofile=ADOBE_RGB) - IN_SRGB).max() <= 2


def test_colours_that_are_named_without_a_profile_are_converted(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.IFD.Interop: {ExifTags.Interop.InteropIndex: "R03"}}
    camera = saved(Image.new("RGB", (16, 16), IN_ADOBE_RGB), tmp_path / "a.jpg", exif=exif)
    assert np.abs(camera - IN_SRGB).max() <= 3
    image = Image.new("RGB", (16, 16), IN_DISPLAY_P3)
    phone = saved(image, tmp_path / "a.heic", color_primaries=12, transfer_characteristics=13)
    assert np.abs(phone - IN_SRGB).max() <= 3


@pytest.mark.parametrize("mode", ["L", "LA"])
def test_a_grey_profile_is_converted(tmp_path, mode):
    linear = imagecodecs.cms_profile("gray", gamma=1.0)
    found = saved(Image.fromarray(GREYS).convert(mode), tmp_path / "a.png", icc_profile=linear)
    expected = (255 * (1.055 * (GREYS / 255) ** (1 / 2.4) - 0.055)).clip(0)
    assert np.abs(found - expected[..., None]).max() <= 1


def press_profile():
    """A CMYK profile whose coloured inks all print a grey of lightness 50."""
    inks = itertools.product((0, 1), repeat=4)
    corners = [(0 if k else 128 if c or m or y else 255, 128, 128) for c, m, y, k in inks]
    identity = struct.pack(">9i", *(65536 * np.eye(3, dtype=int).ravel()))
    curve = bytes(range(256))
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + 4 * curve + np.uint8(corners).tobytes() + 3 * curve
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 2 << 24, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("name", ["print.jpg", "print.tif"])
def test_a_cmyk_profile_is_converted(tmp_path, name):
    cyan = Image.new("CMYK", (16, 16), (255, 0, 0, 0))
    assert np.abs(saved(cyan, tmp_path / name, icc_profile=press_profile()) - 119).max() <= 2


@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_heic_is_upright(tmp_path, orientation):
    upright = np.kron(np.uint8([[0, 90, 30], [160, 250, 60]]), np.ones((32, 32), np.uint8))
    stored = Image.fromarray(STORED_AS[orientation](upright)).convert("RGB")
    stored.save(tmp_path / "IMG.HEIC", exif=turned(orientation).tobytes(), quality=95)
    assert np.abs(whole(tmp_path / "IMG.HEIC") - upright[..., None]).mean() < 1


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"\xff\x0a" + bytes(99), "JPEG XL"),
        (b"%PDF-1.7", "PDF"),
        (b"<?xml version='1.0'?>\n<svg/>", "SVG"),
        (b"\0\0\0\x18ftypcrx " + bytes(99), "raw file"),
        (imagecodecs.jpeg8_encode(GREYS.astype(np.uint16), bitspersample=12), "more than 8 bits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_cannot_be_read_is_named(tmp_path, content, kind):
    (tmp_path / "photo.jpg").write_bytes(content)
    with pytest.raises(InputError, match=rf"it is .*{kind}.*Convert it"):
        check_image_header(tmp_path / "photo.jpg")


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.ppm", "a.heic"])
def test_every_decoder_minds_the_limits_and_refuses_a_cut_file(tmp_path, monkeypatch, name):
    file = tmp_path / name
    if file.suffix == ".heic":
        Image.fromarray(COLOURS).save(file)
    else:
        written(COLOURS.astype(np.uint16) * 16, file)
    for limit in ("MAX_PIXELS", "MAX_SIDE", "_MAX_VALUES"):
        with monkeypatch.context() as patch:
            patch.setattr(images, limit, 39)
            with pytest.raises(InputError, match="too large"):
                check_image_header(file)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match="intact copy"):
        load_image(file, 8, 8)


def png_chunk(kind, content, checksum=None):
    checksum = zlib.crc32(kind + content) if checksum is None else checksum
    return len(content).to_bytes(4) + kind + content + checksum.to_bytes(4)


@pytest.mark.parametrize(
    "chunk",
    [
        png_chunk(b"eXIf", b"garbage"),
        png_chunk(b"tEXt", b"Software\0an editor", checksum=0),
        png_chunk(b"pHYs", b"cut"),
        png_chunk(b"zTXt", b"History\0\0" + zlib.compress(b"x" * 3_000_000)),
    ],
    ids=lambda chunk: chunk[4:8].decode(),
)
def test_odd_metadata_in_a_png_harms_no_pixel(chunk):
    Image.fromarray(GREYS).save(stream := io.BytesIO(), "PNG")
    odd = stream.getvalue()[:33] + chunk + stream.getvalue()[33:]
    assert (load_image(odd, *GREYS.shape) == GREYS[..., None]).all()
    with pytest.raises(InputError, match="intact copy"):
        load_image(odd[:-30], 8, 8)


def test_a_photo_with_a_mistyped_tag_is_turned_once():
    orientation, resolution_as_text = (274, 3, 1, b"\6\0\0\0"), (282, 2, 3, b"72\0\0")
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in (orientation, resolution_as_text))
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + tags + bytes(4)
    Image.new("RGB", (8, 4)).save(stream := io.BytesIO(), "JPEG", exif=exif)
    for given in (stream.getvalue(), Image.open(stream)):
        with decoded(given) as upright, decoded(upright) as again:
            assert upright.size == again.size == (4, 8)


@pytest.mark.parametrize(
    "segment",
    [
        b"\xe0JFIF\0",
        b"\xe2ICC_PROFILE\0",
        b"\xedPhotoshop 3.0\x008BIM\4\4",
        b"\xeeAdobe",
        b"\xe1Exif\0\0II*\0\x08",
        b"\xe2MPF\0II",
    ],
)
def test_a_jpeg_with_a_cut_segment_keeps_its_pixels_and_orientation(segment):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.fromarray(COLOURS).save(stream := io.BytesIO(), "JPEG", exif=exif)
    sound, cut = stream.getvalue(), b"\xff" + segment[:1] + (len(segment) + 1).to_bytes(2)
    start = sound.index(b"\xff\xdb")
    odd = sound[:start] + cut + segment[1:] + sound[start:]
    np.testing.assert_array_equal(load_thumbnail(odd, 40), load_thumbnail(sound, 40))
    with pytest.raises(InputError, match="intact copy"):
        load_image(odd[:-200], 8, 8)


@pytest.mark.parametrize(
    ("kind", "mode", "least_side", "size"),
    [
        ("JPEG", "RGB", 20, (24, 40)),
        ("JPEG", "CMYK", 25, (48, 80)),
        ("JPEG", "L", 20, (24, 40)),
        ("JPEG", "RGB", 49, (96, 160)),
        ("PNG", "RGB", 20, (96, 160)),
    ],
)
def test_a_large_jpeg_is_decoded_at_a_reduced_size(kind, mode, least_side, size):
    smooth = Image.fromarray(COLOURS[:3, :5]).resize((160, 96), Image.Resampling.BICUBIC)
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    smooth.convert(mode).save(file := io.BytesIO(), kind, exif=exif, quality=95)
    with decoded(file.getvalue()) as whole, decoded(file.getvalue(), None, least_side) as reduced:
        assert reduced.size == size
        difference = np.asarray(reduced, int) - whole.resize(size, Image.Resampling.BOX)
    assert np.abs(difference).mean() < 2
