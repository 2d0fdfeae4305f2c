import contextlib
import json
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest

from jaxcap import InputError
from jaxcap.backbones import resnet
from jaxcap.base.weights import find_weights
from jaxcap.config import FeaturesConfig
from jaxcap.features.extraction import Extractor
from jaxcap.features.statistics import FeatureStatistics
from tests import toys
from tests.backbones.outputs import in_float32
from tests.reference import assert_close, conv, normal, relu, windows

PIXELS = np.random.default_rng(0).integers(256, size=(1, 37, 32, 3), dtype=np.uint8)


def numpy_resnet(tensors, pixels, blocks, bottleneck):
    def layer(x, name, norm, stride=1):
        x = conv({"kernel": tensors[f"{name}.weight"].transpose(2, 3, 1, 0)}, x, stride)
        x = (x - tensors[f"{norm}.running_mean"]) / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
        return x * tensors[f"{norm}.weight"] + tensors[f"{norm}.bias"]

    x = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = windows(relu(layer(x, "conv1", "bn1", 2)), 3, 2, (1, 1), fill=-np.inf).max((2, 3))
    for stage, count in enumerate(blocks, start=1):
        for index in range(count):
            block, stride = f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
            y = x
            for n, step in enumerate([1, stride, 1] if bottleneck else [stride, 1], start=1):
                y = layer(y if n == 1 else relu(y), f"{block}.conv{n}", f"{block}.bn{n}", step)
            if f"{block}.downsample.0.weight" in tensors:
                x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = relu(x + y)
    return x


@pytest.mark.parametrize("bottleneck", [False, True])
def test_resnet_equals_numpy_with_unfolded_batch_norm(tmp_path, bottleneck):
    tensors = toys.resnet_tensors([2, 2, 1], bottleneck)
    backbone = Extractor(FeaturesConfig(str(toys.write_backbone(tmp_path, tensors)), stage=2))
    assert_close(
        in_float32(backbone, PIXELS)[0], numpy_resnet(tensors, PIXELS[0], [2, 2], bottleneck), 1e-4
    )


def test_resnet_101_is_recognised_by_its_tensors():
    module, _ = resnet.from_pytorch(toys.resnet_tensors([3, 4, 23], bottleneck=True), stage=3)
    assert module == resnet.ResNet(blocks=(3, 4, 23), bottleneck=True)


def test_transformers_names_give_the_same_network():
    tensors = toys.resnet_tensors([1], bottleneck=True)
    block = "resnet.encoder.stages.0.layers.0"
    names = {
        "conv1": "resnet.embedder.embedder.convolution",
        "bn1": "resnet.embedder.embedder.normalization",
        "layer1.0.downsample.0": f"{block}.shortcut.convolution",
        "layer1.0.downsample.1": f"{block}.shortcut.normalization",
        **{f"layer1.0.conv{n + 1}": f"{block}.layer.{n}.convolution" for n in range(3)},
        **{f"layer1.0.bn{n + 1}": f"{block}.layer.{n}.normalization" for n in range(3)},
    }
    renamed = {}
    for name, tensor in tensors.items():
        layer, _, kind = name.rpartition(".")
        renamed[f"{names[layer]}.{kind}"] = tensor
    np.testing.assert_equal(resnet.from_pytorch(renamed, 1), resnet.from_pytorch(tensors, 1))


def test_a_backbone_that_cannot_be_downloaded_names_the_way_round_it():
    with pytest.raises(InputError, match=r"HF_HUB_OFFLINE.*example/absent.*or name a folder"):
        Extractor(FeaturesConfig("example/absent"))


def test_a_cached_revision_is_found_where_the_hubs_client_keeps_it(tmp_path, monkeypatch):
    revision = "a" * 40
    folder = tmp_path / "models--example--net" / "snapshots" / revision
    toys.write_backbone(folder, {"weight": normal(3)})
    theirs = huggingface_hub.try_to_load_from_cache(
        "example/net", "model.safetensors", tmp_path, revision
    )
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", None)
    weights = find_weights("example/net", revision)
    assert (str(weights.path), weights.revision) == (theirs, revision)


def test_weights_that_are_absent_damaged_or_of_another_network_are_refused(tmp_path):
    config = FeaturesConfig(str(tmp_path), stage=1)
    (tmp_path / "pytorch_model.bin").write_bytes(b"a pickle")
    with pytest.raises(InputError, match=r"model\.safetensors does not exist"):
        Extractor(config)
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(InputError, match="Download the file again"):
        Extractor(config)
    toys.write_backbone(tmp_path, {"patch_embed.weight": normal(3)})
    with pytest.raises(InputError, match="must name a plain ResNet"):
        Extractor(config)
    tensors = toys.resnet_tensors([1], bottleneck=False)
    toys.write_backbone(tmp_path, tensors | {"conv1.weight": normal(64, 3, 3, 3)})
    with pytest.raises(InputError, match="other shapes"):
        Extractor(config)
    toys.write_backbone(tmp_path, tensors | {"layer1.0.se.fc1.weight": normal(4, 64, 1, 1)})
    with pytest.raises(InputError, match="unknown tensor"):
        Extractor(config)


def test_statistics_standardise_live_channels_and_leave_dead_ones_finite():
    features = (normal(40, 5, 3) * [2, 3, 0] + [5, -1, 0]).astype(np.float16)
    statistics = FeatureStatistics.measure([features[:7], features[7:]])
    standard = statistics.standardise(features)
    assert_close(standard.mean((0, 1)), [0, 0, 0])
    assert_close(standard.std((0, 1)), [1, 1, 0], 0.01)
    assert abs(statistics.standardise(np.ones(3))[2]) < 10


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architecture": "resnet50d"}, "of the kind resnet50d"),
        ({"model_type": "vit"}, "of the kind vit"),
        ({"model_type": "dinov2", "use_swiglu_ffn": True}, "must name a plain ResNet"),
        ({"model_type": "dinov2"}, "such as 42"),
        ({"architecture": "resnet18"}, None),
        ({"model_type": "resnet", "downsample_in_first_stage": False}, None),
    ],
)
def test_weights_are_downloaded_only_for_a_network_that_can_run(
    config, message, toy_backbone, tmp_path, monkeypatch
):
    (tmp_path / "config.json").write_text(json.dumps(config))
    files = {"config.json": tmp_path, "model.safetensors": toy_backbone}
    monkeypatch.setattr("jaxcap.base.weights._COMPANIONS", ())
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, f, **__: files.pop(f) / f)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda _: SimpleNamespace(size=1))
    with pytest.raises(InputError, match=message) if message else contextlib.nullcontext():
        Extractor(FeaturesConfig("example/net", 1, 32, 32))
    assert list(files) == (["model.safetensors"] if message else [])
