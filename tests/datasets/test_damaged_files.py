"""Whatever is done to an annotation file, it is read or refused with a message."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxcap import InputError
from jaxcap.checking import check_dataset
from jaxcap.config import DataConfig, FeaturesConfig
from jaxcap.datasets import SPLITS, read_dataset
from tests import layouts

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=30)

ODD_VALUES = st.sampled_from(
    [None, True, -1, 1.5, 1e999, "", "..", "/", "\0", "\ud800", "x" * 5000, [], [[]], {}, {"a": 1}]
)
JSON_FILES = [
    (layouts.clevr_dc, "split.json"),
    (layouts.clevr_dc_renamed, "change_captions.json"),
    (layouts.clevr_change, "splits.json"),
    (layouts.clevr_change, "type_mapping.json"),
    (layouts.spot_the_diff, "annotations/val.json"),
    (layouts.levir_cc, "LevirCCcaptions.json"),
    (layouts.levir_cc_tokens, "tokens/val_000016.txt"),
    (layouts.coco, "annotations/captions_val2017.json"),
    (layouts.karpathy, "dataset_coco.json"),
]
TEXT_FILES = [
    (layouts.flickr8k, "Flickr8k.token.txt"),
    (layouts.flickr30k, "val.txt"),
    (layouts.pair_table, "pairs.csv"),
    (layouts.hugging_face, "test/metadata.jsonl"),
    (layouts.karpathy, "dataset_coco.json"),
]


def assert_read_or_refused(folder):
    with contextlib.suppress(InputError):
        json.dumps(check_dataset(folder, DataConfig(), FeaturesConfig(), decode=False).to_json())
    with contextlib.suppress(InputError):
        examples = read_dataset(folder).examples
        assert len({example.id for example in examples}) == len(examples)
        splits = {example.split for example in examples}
        assert splits <= set(SPLITS) or splits == {""}
        for example in examples:
            assert b"\0" not in "".join([example.id, *example.images, *example.captions]).encode()


def replace_one_value(value, data):
    if not (isinstance(value, dict | list) and value) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(ODD_VALUES)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = replace_one_value(value[key], data)
    return value


@pytest.mark.slow
@pytest.mark.parametrize(("write", "name"), JSON_FILES)
def test_any_value_may_be_wrong(tmp_path, write, name):
    write(tmp_path)
    intact = (tmp_path / name).read_text()

    @seeded
    @given(st.data())
    def damage(data):
        (tmp_path / name).write_text(json.dumps(replace_one_value(json.loads(intact), data)))
        assert_read_or_refused(tmp_path)

    damage()


@pytest.mark.slow
@pytest.mark.parametrize(("write", "name"), TEXT_FILES)
def test_any_bytes_may_be_wrong(tmp_path, write, name):
    write(tmp_path)
    intact = (tmp_path / name).read_bytes()
    noise = st.binary(max_size=4) | st.text('",;\t\n\\/[]{}#', max_size=4).map(str.encode)

    @seeded
    @given(st.integers(0, len(intact)), st.integers(0, 40), noise)
    def damage(start, length, inserted):
        (tmp_path / name).write_bytes(intact[:start] + inserted + intact[start + length :])
        assert_read_or_refused(tmp_path)

    damage()
