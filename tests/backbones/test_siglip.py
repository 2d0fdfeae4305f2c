"""SigLIP as a backbone and as the judge: against NumPy, and against Transformers' outputs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jaxcap import InputError
from jaxcap.backbones.siglip import TextEmbedder
from jaxcap.base.weights import DEFAULT_JUDGE, PINNED
from jaxcap.config import FeaturesConfig
from jaxcap.features.extraction import Extractor
from jaxcap.features.store import Store, key_of
from jaxcap.inference.judge import Judge
from tests.backbones import tiny_siglip as tiny
from tests.backbones.outputs import in_float32
from tests.reference import assert_close

PIXELS = np.random.default_rng(0).integers(256, size=(3, tiny.SIDE, tiny.SIDE, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    return Judge(tiny.write(tmp_path_factory.mktemp("siglip")))


def test_patch_tokens_equal_numpy_and_are_stored_apart_from_the_embeddings(judge):
    backbone = Extractor(FeaturesConfig(judge.name))
    assert backbone.shape == (2, 2, tiny.WIDTH)
    assert_close(in_float32(backbone, PIXELS)[1].reshape(4, -1), tiny.patches(PIXELS[1]), 1e-4)
    judge.photos(PIXELS[:1])
    stored = Store(key_of(backbone)).get(backbone, backbone.open_files(PIXELS[:1])[0])
    assert stored.features.take(np.array(0)).values.shape == backbone.shape


def test_photo_vectors_equal_numpy(judge):
    vectors = judge.photos([*PIXELS, PIXELS[0]])
    assert_close(vectors[:3], [tiny.photo_vector(image) for image in PIXELS], 1e-3)
    assert_close(np.linalg.norm(vectors, axis=1), np.ones(4))
    np.testing.assert_array_equal(vectors[0], vectors[3])


def test_caption_vectors_equal_numpy_without_case_punctuation_or_the_end_of_long_texts(judge):
    texts = {
        "A RED wall.": ["a", "red", "wall"],
        " a\n red,  wall ": ["a", "red", "wall"],
        "red/blue zebra </s>": ["redblue", "<unk>", "<unk>"],
        "": [],
        "grey": ["grey"],
        "a green wall " * 9: ["a", "green", "wall", "a", "green"],
    }
    assert_close(judge.captions(list(texts)), list(map(tiny.text_vector, texts.values())), 1e-4)
    assert judge.captions([]).shape == judge.photos([]).shape == (0, tiny.WIDTH)


def test_a_photo_is_embedded_once_under_any_name(judge, tmp_path, monkeypatch):
    for name in ("first.png", "copy.png"):
        Image.fromarray(PIXELS[2]).save(tmp_path / name)
    first = judge.photos([tmp_path / "first.png"])
    monkeypatch.setattr(Extractor, "read", None)
    np.testing.assert_array_equal(Judge(judge.name).photos([tmp_path / "copy.png"]), first)


def test_missing_and_broken_photos_are_named(judge, tmp_path):
    with pytest.raises(InputError, match=r"absent\.png does not exist"):
        judge.photos([PIXELS[0], tmp_path / "absent.png"])
    (tmp_path / "broken.png").write_bytes(b"no image")
    with pytest.raises(InputError, match=r"Cannot read the image .*broken\.png.*copy\.$"):
        judge.photos([PIXELS[0], tmp_path / "broken.png"])


def test_other_models_and_sizes_are_refused(judge, tmp_path):
    with pytest.raises(InputError, match=r"Leave out features\.stage"):
        Extractor(FeaturesConfig(judge.name, stage=2))
    tiny.write(tmp_path, {k: v for k, v in tiny.TENSORS.items() if k.startswith("vision")})
    with pytest.raises(InputError, match="no text tower"):
        Judge(tmp_path).captions(["a wall"])
    (tmp_path / "config.json").write_text('{"model_type": "clip"}')
    with pytest.raises(InputError, match="is no SigLIP model"):
        Judge(tmp_path)


@pytest.mark.slow
def test_judging_imports_no_tensorflow(judge, tmp_path):
    Image.fromarray(PIXELS[0]).save(tmp_path / "1.png")
    call = f"images={str(tmp_path)!r}, judge={judge.name!r}, metrics=['image_text_score']"
    code = f"import sys, jaxcap; jaxcap.score({{1: 'a wall'}}, {call})"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'tensorflow' not in sys.modules"], check=True
    )


@pytest.mark.slow
def test_the_published_model_gives_the_outputs_of_transformers():
    recorded = json.loads(Path(__file__).with_name("siglip_outputs.json").read_text())
    assert PINNED[DEFAULT_JUDGE] == recorded["revision"]
    try:
        judge = Judge()
        tokenize = TextEmbedder(judge.weights).tokenize
    except InputError:
        pytest.skip(f"needs {DEFAULT_JUDGE} in the Hugging Face cache")

    def check(values, expected, tolerance):
        found = {index: np.ravel(values)[int(index)] for index in expected}
        assert found == pytest.approx(expected, abs=tolerance)

    texts = [entry["text"] for entry in recorded["texts"]]
    for entry, ids, vector in zip(
        recorded["texts"], tokenize(texts), judge.captions(texts), strict=True
    ):
        assert ids.tolist() == entry["ids"] + [1] * (64 - len(entry["ids"]))
        check(vector, entry["vector"], 2e-5)
    y, x, channel = np.indices((97, 128, 3))
    pixels = ((x * x + 3 * y * x + 80 * channel) // 5 % 256).astype(np.uint8)
    check(judge.photos([pixels]), recorded["photo"], 2e-4)
    patches = Extractor(FeaturesConfig(DEFAULT_JUDGE))
    resized = patches.backbone.preprocess(Image.fromarray(pixels))
    check(in_float32(patches, resized[None]), recorded["patches"], 1e-3)
