import numpy as np
import pytest
from PIL import ExifTags, Image

from jaxcap import InputError
from jaxcap.features.images import load_image

GREYS = np.tile(np.linspace(0, 255, 16).astype(np.uint8), (8, 1))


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
