import subprocess
import sys

import pytest

from jaxcap.base.errors import InputError
from jaxcap.scenes.settings import SceneSettings


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"pairs": 5}, "pairs must be a whole number from 6"),
        ({"pairs": 60.0}, "pairs must be a whole number"),
        ({"seed": True}, "seed must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"max_objects": 11}, "max_objects must be a whole number from 2 to 10"),
        ({"min_objects": 5, "max_objects": 4}, "exceeds max_objects"),
        ({"image_width": 100}, "one to two times image_height"),
        ({"max_camera_angle": float("nan")}, "max_camera_angle must be a number"),
        ({"val_fraction": "0.1"}, "val_fraction must be a number"),
        ({"val_fraction": 0.5, "test_fraction": 0.5}, "none of the 6000 pairs for training"),
    ],
)
def test_bad_settings_name_their_limits(values, message):
    with pytest.raises(InputError, match=message):
        SceneSettings(**values)


def test_default_fractions_give_clevr_dcs_split():
    assert SceneSettings(pairs=48_000).split_sizes == {"train": 40_800, "val": 2_400, "test": 4_800}


def test_a_split_is_empty_only_on_request():
    assert SceneSettings(pairs=6, test_fraction=0).split_sizes == {"train": 5, "val": 1, "test": 0}


def test_settings_flags_and_accuracies_import_without_jax():
    code = (
        "import sys, jaxcap.scenes.settings, jaxcap.cli.generate, jaxcap.metrics.change;"
        "assert not {'jax', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
