"""Every layout goes from its files to the features and captions that training would read."""

import numpy as np
import pytest

from jaxcap import load_config
from jaxcap.datasets import read_dataset
from jaxcap.features.opening import open_data
from jaxcap.features.preparation import open_features
from jaxcap.features.source import read_all
from tests import layouts


@pytest.mark.parametrize("write", layouts.PAIRS | layouts.PHOTOS)
def test_each_example_gets_the_features_of_its_own_images(tmp_path, change_config, write):
    write(data := tmp_path / "data")
    config = load_config(change_config, {"data.path": data})
    prepared, read = open_data(config).prepare(), read_dataset(data)
    split, source = prepared.split("val"), open_features(config)

    assert split.examples == [example for example in read.examples if example.split == "val"]
    assert len(split.examples) > 0
    for example, rows in zip(split.examples, split.rows, strict=True):
        files = source.open_files([read.folder / name for name in example.images])
        alone = [image.values for image in read_all(source, [entry for (entry,) in files])]
        np.testing.assert_array_equal(prepared.features.take(rows).values, alone)
