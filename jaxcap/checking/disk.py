"""The disk that preparation will need, estimated without loading a backbone or features."""

import contextlib
import dataclasses
import math
import re
from pathlib import Path

from safetensors import SafetensorError, safe_open

from jaxcap.base.cache import cache_folder, free_bytes
from jaxcap.base.imports import is_address
from jaxcap.config import FeaturesConfig
from jaxcap.datasets import Dataset
from jaxcap.datasets.problems import Problems

_DUDA_GRID = (14, 14, 1024)
_RESNET_50_GRID = (7, 7, 2048)
_REGION_CHANNELS = 2048
_DINOV2_PATCH = 14
_DINOV2_WIDTHS = {"small": 384, "base": 768, "large": 1024}


@dataclasses.dataclass(frozen=True)
class Disk:
    bytes_needed: int
    bytes_free: int
    cache: str
    assumed_features: str


def estimate_disk(dataset: Dataset, features: FeaturesConfig, problems: Problems) -> Disk:
    shape, source = _assumed_shape(dataset, features)
    # Each image's float16 features and float32 mean.
    needed = len(dataset.image_names()) * (2 * math.prod(shape) + 4 * shape[-1])
    cache = cache_folder()
    free = free_bytes(cache)
    if needed > free:
        problems.warn(
            "too little disk",
            f"{cache} has {free / 1e9:,.1f} GB free, and preparation needs about "
            f"{needed / 1e9:,.1f} GB. Set JAXCAP_CACHE to a larger disk.",
        )
    return Disk(needed, free, str(cache), f"{'x'.join(map(str, shape))} from {source}")


def _assumed_shape(dataset: Dataset, features: FeaturesConfig) -> tuple[tuple[int, ...], str]:
    if features.path is not None:
        regions = (features.max_regions, _REGION_CHANNELS)
        return _DUDA_GRID if dataset.images_per_example == 2 else regions, features.path
    if is_address(features.backbone):
        return _RESNET_50_GRID, f"a ResNet-50, since {features.backbone} is not run for this"
    if channels := _dinov2_width(features.backbone):
        stride = _DINOV2_PATCH
    else:
        stride = 2 ** (features.stage + 1)
        channels = (256 if _has_bottlenecks(features.backbone) else 64) * 2 ** (features.stage - 1)
    height, width = features.image_height, features.image_width
    return (
        (math.ceil(height / stride), math.ceil(width / stride), channels),
        f"stage {features.stage} of {features.backbone} at {height}x{width}",
    )


def _dinov2_width(backbone: str) -> int | None:
    file = Path(backbone).expanduser() / "model.safetensors"
    with contextlib.suppress(OSError, SafetensorError), safe_open(file, "numpy") as weights:
        names = weights.keys()
        token = next((name for name in names if name.endswith("embeddings.cls_token")), None)
        return weights.get_slice(token).get_shape()[-1] if token else None
    size = re.search(r"dinov2\W(small|base|large)", backbone.lower())
    return _DINOV2_WIDTHS[size[1]] if size else None


def _has_bottlenecks(backbone: str) -> bool:
    """ResNet-18 and -34 have none, and so a quarter of the others' channels."""
    file = Path(backbone).expanduser() / "model.safetensors"
    # The file's header has the answer; for a backbone on the Hub, the name must do.
    with contextlib.suppress(OSError, SafetensorError), safe_open(file, "numpy") as weights:
        names = weights.keys()
        return any(".conv3." in name or ".layer.2." in name for name in names)
    return not re.search(r"resnet\W?(18|34)", backbone.lower())
