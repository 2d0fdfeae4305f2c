"""ResNet (He et al., 2016) as a frozen feature extractor, in torchvision's "v1.5" layout.

Batch normalisation is folded into the convolutions when the weights are loaded.

Shapes: B images, H×W pixels or grid cells, C channels.
"""

import re
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxcap.backbones.base import ImageNetBackbone
from jaxcap.base.weights import Weights

_BATCH_NORM_EPSILON = 1e-5
_BLOCK_TENSOR = re.compile(r"layer\d\.\d+\.(conv[123]|bn[123]|downsample\.[01])\.\w+")
_PLAIN_IN_TIMM = re.compile(r"(gluon_|ssl_|swsl_|tv_)?resnet\d+(_v1b)?")


class ResNetBackbone(ImageNetBackbone):
    @staticmethod
    def is_described_by(config: Mapping[str, Any]) -> bool:
        if config.get("model_type") != "resnet":
            return bool(_PLAIN_IN_TIMM.fullmatch(str(config.get("architecture"))))
        # These put the strides elsewhere, which the tensors do not show.
        return not any(map(config.get, ("downsample_in_first_stage", "downsample_in_bottleneck")))

    @staticmethod
    def recognises(weights: Weights) -> bool:
        return True  # Its conversion names the first tensor that is missing.

    def convert(self, tensors: Mapping[str, np.ndarray]) -> tuple[nn.Module, Any]:
        return from_pytorch(tensors, self.settings.stage)


class ResNet(nn.Module):
    """Maps normalised pixels `[B, H, W, 3]` to the output of the last stage in `blocks`.

    Attributes:
      blocks: The number of blocks in each stage to run: (3, 4, 23) is ResNet-101 to stage 3.
      bottleneck: Whether blocks have three convolutions, as from ResNet-50 up, or two.
    """

    blocks: tuple[int, ...]
    bottleneck: bool

    @nn.compact
    def __call__(self, pixels: jax.Array) -> jax.Array:
        x = _conv(64, size=7, stride=2, name="stem")(pixels)
        x = nn.relu(nn.max_pool(x, (3, 3), strides=(2, 2), padding=((1, 1), (1, 1))))
        for stage, count in enumerate(self.blocks):
            for index in range(count):
                name = f"{stage + 1}.{index}"
                x = _Block(64 * 2**stage, _stride(name), self.bottleneck, name=name)(x)
        return x


class _Block(nn.Module):
    width: int
    stride: int
    bottleneck: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        if self.bottleneck:
            y = nn.relu(_conv(self.width, size=1, name="conv1")(x))
            y = nn.relu(_conv(self.width, size=3, stride=self.stride, name="conv2")(y))
            y = _conv(4 * self.width, size=1, name="conv3")(y)
        else:
            y = nn.relu(_conv(self.width, size=3, stride=self.stride, name="conv1")(x))
            y = _conv(self.width, size=3, name="conv2")(y)
        if self.stride > 1 or x.shape[-1] != y.shape[-1]:
            x = _conv(y.shape[-1], size=1, stride=self.stride, name="shortcut")(x)
        return nn.relu(x + y)


def _conv(channels: int, size: int, name: str, stride: int = 1) -> nn.Conv:
    zeros = nn.initializers.zeros  # The weights are always loaded, and zeros trace fastest.
    return nn.Conv(channels, (size, size), stride, padding=size // 2, kernel_init=zeros, name=name)


def _stride(block: str) -> int:
    return 2 if block in ("2.0", "3.0", "4.0") else 1


def from_pytorch(tensors: Mapping[str, np.ndarray], stage: int) -> tuple[ResNet, dict[str, Any]]:
    """The network up to `stage` and its parameters, from timm's or Transformers' tensors.

    Raises:
      KeyError: A tensor that every ResNet has is missing.
      ValueError: A block has a part that no plain ResNet has.
    """
    tensors = {_timm_name(name): tensor for name, tensor in tensors.items()}
    for name in tensors:
        if name.startswith("layer") and not _BLOCK_TENSOR.fullmatch(name):
            raise ValueError(f"has the unknown tensor {name}")
    bottleneck = "layer1.0.conv3.weight" in tensors
    params: dict[str, Any] = {"stem": _fold(tensors, "conv1", "bn1")}
    blocks = []
    for layer in range(1, stage + 1):
        count = sum(bool(re.fullmatch(rf"layer{layer}\.\d+\.conv1\.weight", n)) for n in tensors)
        blocks.append(count)
        for index in range(max(count, 1)):
            params[f"{layer}.{index}"] = _fold_block(tensors, f"layer{layer}.{index}", bottleneck)
    return ResNet(tuple(blocks), bottleneck), params


def _fold_block(tensors: Mapping[str, np.ndarray], block: str, bottleneck: bool) -> dict[str, Any]:
    params = {
        f"conv{n}": _fold(tensors, f"{block}.conv{n}", f"{block}.bn{n}")
        for n in ((1, 2, 3) if bottleneck else (1, 2))
    }
    if f"{block}.downsample.0.weight" in tensors:
        params["shortcut"] = _fold(tensors, f"{block}.downsample.0", f"{block}.downsample.1")
    return params


def _fold(tensors: Mapping[str, np.ndarray], conv: str, norm: str) -> dict[str, np.ndarray]:
    """One convolution with a bias that equals `conv` followed by the batch norm `norm`."""
    gain, shift, mean, variance = (
        tensors[f"{norm}.{name}"].astype(np.float32)
        for name in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain / np.sqrt(variance + _BATCH_NORM_EPSILON)
    kernel = tensors[f"{conv}.weight"].astype(np.float32).transpose(2, 3, 1, 0)
    return {"kernel": kernel * scale, "bias": shift - mean * scale}


def _timm_name(name: str) -> str:
    """The name that timm and torchvision give to a tensor of Transformers' ResNet."""
    if stem := re.search(r"embedder\.embedder\.(convolution|normalization)\.(\w+)", name):
        return f"{'conv1' if stem[1] == 'convolution' else 'bn1'}.{stem[2]}"
    pattern = r"stages\.(\d)\.layers\.(\d+)\.(?:layer\.(\d)|shortcut)\.(\w+)\.(\w+)"
    if not (found := re.search(pattern, name)):
        return name
    stage, block, position, kind, tensor = found.groups()
    if position is None:
        layer = "downsample.0" if kind == "convolution" else "downsample.1"
    else:
        layer = f"{'conv' if kind == 'convolution' else 'bn'}{int(position) + 1}"
    return f"layer{int(stage) + 1}.{block}.{layer}.{tensor}"
