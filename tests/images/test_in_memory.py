"""Pillow images, arrays and bytes stand wherever a path does."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from jaxcap.features.source import photo_entry
from jaxcap.images.loading import load_image, load_thumbnail

PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)


def encoded(pixels, **options):
    Image.fromarray(pixels).save(stream := io.BytesIO(), "PNG", **options)
    return stream.getvalue()


@pytest.mark.parametrize(
    "pixels", [PIXELS, PIXELS[..., 0], np.dstack([PIXELS, PIXELS[::-1, :, 0]])], ids=np.shape
)
def test_every_form_of_an_image_has_the_pixels_of_its_file(pixels, tmp_path):
    (file := tmp_path / "a.png").write_bytes(encoded(pixels))
    with Image.open(file) as opened:
        for image in (pixels, pixels / 255, np.atleast_3d(pixels), opened, file.read_bytes()):
            np.testing.assert_array_equal(load_image(image, 4, 5), load_image(file, 4, 5))
            np.testing.assert_array_equal(load_thumbnail(image, 4), load_thumbnail(file, 4))
    assert photo_entry(file.read_bytes()).content == photo_entry(file).content
    assert photo_entry(pixels).content != photo_entry(pixels[::-1]).content


def test_a_pillow_image_is_turned_upright_and_narrowed_but_left_as_it_is():
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    for pixels in (PIXELS, PIXELS[..., 0].astype(np.uint16) * 16):
        image = Image.open(io.BytesIO(content := encoded(pixels, exif=exif)))
        np.testing.assert_array_equal(load_thumbnail(image, 8), load_thumbnail(content, 8))
        assert (load_thumbnail(image, 8).shape, image.size) == ((8, 6, 3), (8, 6))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (PIXELS.transpose(2, 0, 1), "image 2 has the shape (3, 6, 8)"),
        (PIXELS[None], "image 2 has the shape (1, 6, 8, 3)"),
        (PIXELS[:0], "image 2 has the shape (0, 8, 3)"),
        (np.int64(PIXELS), "image 2 holds int64"),
        (np.float32(PIXELS), "Scale them to 0..1"),
        (np.full((2, 2), np.nan), "Scale them to 0..1"),
        (Image.new("RGB", (0, 3)), "image 2 has no pixels"),
        (b"no image", "Cannot read image 2"),
        ([PIXELS], "Pass each image on its own"),
        (None, "image 2 is of the type NoneType"),
    ],
)
def test_what_is_no_image_is_refused_by_its_number(image, message):
    assert message in photo_entry(image, number=2).fault()
