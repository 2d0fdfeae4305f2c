"""Each of the pretrained captioner's shortcuts, against the plain equations or a tolerance."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from PIL import Image

from jaxcap import InputError
from jaxcap.backbones import siglip_layers, smolvlm
from jaxcap.backbones.merging import Merges, merge
from jaxcap.base.weights import DEFAULT_CAPTIONER
from jaxcap.config import FeaturesConfig
from jaxcap.devices import precision
from jaxcap.features.extraction import Extractor
from jaxcap.features.store import key_of
from tests import tiny_smolvlm as tiny
from tests.backbones import tiny_siglip
from tests.backbones.outputs import in_float32
from tests.reference import assert_close, normal, relative_error, softmax


def rounded(x):
    return np.float64(np.float32(x).astype(ml_dtypes.bfloat16))


def test_a_product_rounds_its_factors_and_not_its_sums_in_both_directions():
    x, matrix, upstream = np.float32(normal(5, 300)), rounded(normal(300, 7)), normal(5, 7)
    frozen = jnp.asarray(matrix, jnp.bfloat16)
    found, back = jax.vjp(lambda x: precision.product(x, frozen), x)
    assert_close(found, rounded(x) @ matrix)
    assert_close(back(np.float32(upstream))[0], rounded(upstream) @ matrix.T)
    assert_close(precision.product(jnp.asarray(x), np.float32(matrix)), x @ matrix, 1e-4)


@pytest.mark.parametrize(("length", "kept"), [(12, 9), (12, 6), (9, 6)])
def test_the_pairs_that_lose_least_by_wards_criterion_become_their_means(length, kept):
    rng = np.random.default_rng(length + kept)
    tokens, counts = rng.normal(3, 1, (length, 5)), rng.integers(1, 5, length)
    patches = np.repeat(np.arange(length), counts)
    merged, merges = jax.jit(merge, static_argnums=2)(
        np.float32(tokens), Merges(patches, np.float32(counts)), kept
    )

    def loss(pair):
        pair = list(pair)
        mean = np.average(tokens[pair], 0, counts[pair])
        return counts[pair] @ np.square(tokens[pair] - mean).sum(1)

    odd = range(1, length, 2)
    best = [min(((even, other) for other in odd), key=loss) for even in range(0, length, 2)]
    joins = dict(sorted(best, key=loss)[: length - kept])
    clusters = np.array([joins.get(token, token) for token in patches])
    expected = [tokens[patches[clusters == own]].mean(0) for own in clusters]
    assert_close(merged[merges.owners], np.array(expected))
    np.testing.assert_array_equal(merges.counts, np.bincount(merges.owners))


def test_merging_equal_tokens_changes_nothing():
    sizes = siglip_layers.TowerSizes(tiny_siglip.WIDTH, 12, tiny_siglip.DEPTH, tiny_siglip.HEADS)
    variables = {
        "params": siglip_layers.from_pytorch(tiny_siglip.TENSORS)["vision_model"]["encoder"]
    }
    tokens = np.float32(normal(2, 5, tiny_siglip.WIDTH))[:, [0, 0, 0, 1, 2, 2, 3, 4]]
    plain, merging = (siglip_layers.Encoder(sizes, kept).apply for kept in [(), (6 / 8, 5 / 8)])
    assert_close(jax.jit(merging)(variables, tokens), jax.jit(plain)(variables, tokens), 1e-4)


@pytest.mark.parametrize("attend", [siglip_layers._attend, siglip_layers._attend_fused])
def test_rounded_attention_counts_a_merged_token_as_its_copies(attend, monkeypatch):
    if not precision.has_fused_attention():  # Then XLA stands in for cuDNN.
        fused = jax.nn.dot_product_attention
        monkeypatch.setattr(jax.nn, "dot_product_attention", lambda *x, implementation: fused(*x))
    query, key, value = rounded(np.random.default_rng(0).normal(size=(3, 2, 6, 3, 16)))
    counts = np.array([[1, 4, 1, 2, 1, 1], [3, 1, 1, 1, 1, 8]])
    stored = (jnp.asarray(x, jnp.bfloat16) for x in (key, value))
    found = jax.jit(attend)(np.float32(query), *stored, np.log(np.float32(counts))[:, None])
    for image, head in np.ndindex(2, 3):
        keys, values = (np.repeat(x[image, :, head], counts[image], 0) for x in (key, value))
        expected = softmax(query[image, :, head] @ keys.T / 4) @ values
        assert relative_error(found[image, :, head], expected) < 0.01


@pytest.mark.slow
def test_a_tower_in_bfloat16_is_within_two_percent(toy_smolvlm, with_bfloat16):
    pixels = np.random.default_rng(0).integers(256, size=(2, tiny.SIDE, tiny.SIDE, 3), dtype="u1")
    found = in_float32(Extractor(FeaturesConfig(str(toy_smolvlm)), None, "mild"), pixels)
    assert 1e-4 < relative_error(found, [tiny.image_tokens(image) for image in pixels]) < 0.02


def test_the_store_tells_all_shortcuts_apart_and_a_run_those_that_merge(toy_smolvlm):
    config = FeaturesConfig(str(toy_smolvlm))
    sources = [Extractor(config, None, name) for name in ("none", "mild", "all")]
    assert len(set(map(key_of, sources))) == 3
    assert sources[0].recipe == sources[1].recipe != sources[2].recipe


def test_stored_runs_keep_the_schedule_of_their_version():
    eighths = (8, 6, 6, 4, 4, 4, 3, 3, 3, 3, 3, 3)
    assert (smolvlm._SHORTCUTS_VERSION, tuple(8 * x for x in smolvlm._KEPT)) == (1, eighths)


@pytest.mark.parametrize(("shortcuts", "distinct"), [("mild", 1), ("all", 1 / 2)])
def test_only_all_shortcuts_merge_a_towers_tokens(shortcuts, distinct, toy_smolvlm, monkeypatch):
    monkeypatch.setattr(smolvlm, "_KEPT", (1, 1 / 2))
    backbone = Extractor(FeaturesConfig(str(toy_smolvlm)), None, shortcuts).backbone
    tower = siglip_layers.VisionTower(backbone.module.sizes, backbone.module.kept)
    pixels = np.random.default_rng(0).integers(256, size=(1, tiny.SIDE, tiny.SIDE, 3), dtype="u1")
    patches = jax.jit(tower.apply)({"params": backbone.params["tower"]}, pixels)
    patches = patches.reshape(-1, patches.shape[-1])
    assert len(np.unique(np.round(patches, 4), axis=0)) == distinct * len(patches)


@pytest.mark.parametrize(("shortcuts", "reduction"), [("none", 1), ("mild", 4), ("all", 4)])
def test_the_shortcuts_reduce_a_large_jpeg(shortcuts, reduction, toy_smolvlm, tmp_path):
    Image.new("RGB", (8 * tiny.SIDE, 4 * tiny.SIDE)).save(file := tmp_path / "photo.jpg")
    ((entry,),) = Extractor(FeaturesConfig(str(toy_smolvlm)), None, shortcuts).open_files([file])
    assert entry.load(lambda image: image.height) == 4 * tiny.SIDE // reduction


def test_a_large_photo_stays_within_two_levels_of_its_exact_pixels(toy_smolvlm, tmp_path):
    colours = np.random.default_rng(0).integers(256, size=(3, 4, 3), dtype="u1")
    photo = Image.fromarray(colours).resize((8 * tiny.SIDE, 6 * tiny.SIDE))
    photo.save(file := tmp_path / "photo.jpg", quality=95)
    sources = [Extractor(FeaturesConfig(str(toy_smolvlm)), None, name) for name in ("none", "mild")]
    exact, mild = (np.int32(source.open_files([file])[0][0].load()) for source in sources)
    assert 0 < np.abs(exact - mild).mean() < 2


@pytest.mark.slow
def test_the_published_tower_stays_near_its_exact_tokens():
    y, x = np.indices((375, 500))  # A red ball in the sky, over grass.
    pixels = np.where((y < 250)[..., None], (120, 180, 240), (40, 150, 50))
    pixels[(y - 120) ** 2 + (x - 330) ** 2 < 4500] = 220, 30, 30
    pixels += np.random.default_rng(0).integers(-10, 10, pixels.shape)

    def tokens(shortcuts):
        try:
            tower = Extractor(FeaturesConfig(DEFAULT_CAPTIONER), None, shortcuts)
        except InputError:
            pytest.skip(f"needs {DEFAULT_CAPTIONER} in the Hugging Face cache")
        return in_float32(tower, tower.backbone.preprocess(Image.fromarray(np.uint8(pixels)))[None])

    assert 0.05 < relative_error(tokens("all"), tokens("none")) < 0.5
