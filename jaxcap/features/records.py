"""The TFDS dataset of examples inside a copy of a prepared dataset."""

import contextlib
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxcap.base.quiet_tensorflow import tf, tfds
from jaxcap.datasets import Example

_NAME = "examples"
_VERSION = "1.0.0"
_FEATURES = tfds.features.FeaturesDict(
    {
        "position": np.int64,  # TFDS may reorder records.
        "id": tfds.features.Text(),
        "images": tfds.features.Sequence(tfds.features.Text()),
        "feature_rows": tfds.features.Sequence(np.int64),
        "captions": tfds.features.Sequence(tfds.features.Text()),
        "metadata": tfds.features.Text(),  # JSON
    }
)


def write_records(
    folder: Path, examples: Sequence[Example], rows: Mapping[str, Sequence[int]]
) -> None:
    """Stores `examples`, each with the rows of its images in the feature shards."""

    def records(split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        for position, example in enumerate(e for e in examples if e.split == split):
            record = {
                "position": position,
                "id": example.id,
                "images": list(example.images),
                "feature_rows": list(rows[example.id]),
                "captions": list(example.captions),
                "metadata": json.dumps(example.metadata),
            }
            yield position, record

    builder = tfds.dataset_builders.AdhocBuilder(
        name=_NAME,
        version=_VERSION,
        features=_FEATURES,
        split_datasets={split: records(split) for split in {e.split for e in examples}},
        data_dir=folder,
        file_format="tfrecord",
    )
    # TFDS announces a download and draws bars for what takes a moment.
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )


def read_records(folder: Path, split: str) -> tuple[list[Example], np.ndarray]:
    """A split's examples in the reader's order, and their feature rows `[examples, images]`."""
    dataset = tfds.builder_from_directory(folder / _NAME / _VERSION).as_dataset(split)
    records = []
    # Fetching records one by one from TensorFlow would be several times slower.
    for batch in dataset.ragged_batch(1024):
        columns = {name: _to_list(column) for name, column in batch.items()}
        records += [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    records.sort(key=lambda record: record["position"])
    examples = [
        Example(
            id=record["id"].decode(),
            split=split,
            images=tuple(image.decode() for image in record["images"]),
            captions=tuple(caption.decode() for caption in record["captions"]),
            metadata=json.loads(record["metadata"]),
        )
        for record in records
    ]
    return examples, np.array([record["feature_rows"] for record in records])


def _to_list(column: Any) -> list[Any]:
    return column.to_list() if isinstance(column, tf.RaggedTensor) else column.numpy().tolist()
