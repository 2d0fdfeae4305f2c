"""SmolVLM against NumPy on a tiny random checkpoint, and against Transformers on the real one."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from PIL import Image

from jaxcap import InputError
from jaxcap.base.weights import DEFAULT_CAPTIONER, PINNED
from jaxcap.batches.sampler import Batch
from jaxcap.config import FeaturesConfig, LossConfig
from jaxcap.decoding import greedy_search
from jaxcap.decoding.common import previous_tokens
from jaxcap.features.extraction import Extractor
from jaxcap.features.grids import Features
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.models import Inputs, SmolVLMCaptioner
from jaxcap.models.captioner import frozen_params, with_frozen, without_frozen
from jaxcap.models.pretrained.distinct_rows import DistinctRows
from jaxcap.text.vocabulary import padded_captions
from jaxcap.training.captioning import CaptionLoss
from tests import tiny_smolvlm as tiny
from tests.backbones.outputs import in_float32
from tests.reference import assert_close, normal, relative_error

PROMPT = "Say what is on a wall."
IMAGES = normal(2, 1, tiny.GRID, tiny.GRID, tiny.WIDTH)
CAPTIONS = np.random.default_rng(0).integers(3, tiny.VOCABULARY - 4, size=(2, 3, 4))


def inputs_of(images):
    return Inputs(images, np.ones(images.shape[:-1], bool))


def read_whole(model, images, tokens):
    return model.decode(model.encode(inputs_of(images)), tokens)


def with_start(model, captions):
    return np.insert(captions, 0, model.tokenizer.special.start, axis=-1)


@pytest.fixture(scope="module")
def model(toy_smolvlm):
    return SmolVLMCaptioner(0, str(toy_smolvlm), prompt=PROMPT, adapter_rank=3, shortcuts="none")


@pytest.fixture(scope="module")
def adapters(model):
    """With no zeros in them, behind which a mistake could hide."""
    shapes = jax.eval_shape(
        lambda: model.init(jax.random.key(0), IMAGES, CAPTIONS, method=read_whole)
    )
    rng, trained = np.random.default_rng(0), without_frozen(model, shapes["params"])
    return jax.tree.map(lambda x: np.float32(rng.normal(0, 0.2, x.shape)), trained)


@pytest.fixture(scope="module")
def both_ways(model, adapters):
    """The logits and the attention of whole captions, and of their pieces read with a cache."""

    def read(model, images, tokens):
        encoding = model.encode(inputs_of(images))
        cache, pieces = model.init_cache(encoding, 3, 7), []
        for start, stop in [(0, 1), (1, 4), (4, 5)]:
            decoded = model.decode(encoding, tokens[..., start:stop], cache, start)
            cache = decoded.cache
            pieces.append((decoded.logits, decoded.attention))
        whole = model.decode(encoding, tokens)
        joined = jax.tree.map(lambda *x: jnp.concatenate(x, 2), *pieces)
        return (whole.logits, whole.attention), joined, encoding.memory.prefix

    compute = jax.jit(lambda params, *inputs: model.apply({"params": params}, *inputs, method=read))
    return compute(with_frozen(model, adapters), IMAGES, with_start(model, CAPTIONS))


@pytest.mark.slow
def test_image_tokens_are_the_towers_patches_shuffled_and_projected(toy_smolvlm):
    pixels = np.random.default_rng(0).integers(256, size=(2, tiny.SIDE, tiny.SIDE, 3), dtype="u1")
    found = in_float32(Extractor(FeaturesConfig(str(toy_smolvlm))), pixels)
    assert_close(found, np.array([tiny.image_tokens(image) for image in pixels]), 1e-4)


@pytest.mark.slow
def test_captions_that_share_a_prefix_have_the_logits_of_their_whole_dialogues(both_ways, adapters):
    (logits, _), _, prefix = both_ways
    expected = [
        [tiny.logits(image.reshape(-1, tiny.WIDTH), PROMPT, caption, adapters) for caption in own]
        for image, own in zip(IMAGES, CAPTIONS, strict=True)
    ]
    assert_close(logits, np.array(expected), 2e-4)
    assert {x.shape[:3] for x in jax.tree.leaves(prefix)} == {(2, 1, tiny.KEY_HEADS)}


@pytest.mark.slow
def test_logits_in_bfloat16_are_within_two_percent(model, adapters, both_ways, with_bfloat16):
    model = model.clone(shortcuts="mild")
    read = jax.jit(lambda params, *x: model.apply({"params": params}, *x, method=read_whole).logits)
    found = read(with_frozen(model, adapters), IMAGES, with_start(model, CAPTIONS))
    assert 1e-4 < relative_error(found, both_ways[0][0]) < 0.02


@pytest.mark.slow
def test_it_decodes_alike_with_its_cache(both_ways):
    whole, in_pieces, _ = both_ways
    jax.tree.map(lambda a, b: assert_close(a, b, 1e-4), in_pieces, whole)
    assert_close(whole[1]["regions"].sum(-1), np.ones((2, 3, 5)))


@pytest.mark.slow
def test_captions_that_begin_alike_or_have_ended_are_spared_and_change_no_logit(model, adapters):
    special, rng = model.tokenizer.special, np.random.default_rng(0)
    # They branch until all 64 rows are needed, and then most of them end.
    captions = np.stack([rng.integers(3, 3 + n, (2, 32)) for n in (2, 3, 20, 20, 20)], -1)
    captions[:, 3:, 3:] = special.end, special.pad
    tokens = with_start(model, captions)

    def read(model):
        encoding = model.encode(inputs_of(IMAGES))

        def step(cache, position):
            latest = jax.lax.dynamic_slice_in_dim(tokens, position, 1, axis=2)
            decoded = model.decode(encoding, latest, cache, position)
            return decoded.cache, decoded.logits[:, :, 0]

        whole = model.decode(encoding, tokens).logits
        _, logits = jax.lax.scan(step, model.init_cache(encoding, 32, 6), jnp.arange(6))
        return whole, jnp.moveaxis(logits, 0, 2)

    whole, stepped = jax.jit(lambda params: model.apply({"params": params}, method=read))(
        with_frozen(model, adapters)
    )
    goes_on = ~np.isin(tokens, (special.end, special.pad))
    assert_close(stepped[goes_on], whole[goes_on], 1e-4)
    for read_so_far in range(1, 7):
        own, going = tokens[..., :read_so_far], goes_on[..., read_so_far - 1]
        beginnings = sum(len(np.unique(own[image][going[image]], axis=0)) for image in (0, 1))
        assert DistinctRows.of(own, ~going).needed == beginnings


def test_a_checkpoint_without_a_head_uses_its_embeddings(tmp_path):
    tiny.write(tmp_path, {k: v for k, v in tiny.TENSORS.items() if k != "lm_head.weight"})
    head = SmolVLMCaptioner(0, str(tmp_path)).load_frozen()["lm_head"]["weight"]
    np.testing.assert_array_equal(
        np.float64(head.T), tiny.TENSORS["model.text_model.embed_tokens.weight"]
    )


@pytest.mark.parametrize(
    "variant",
    [
        {"model_type": "qwen2"},
        {"rope_scaling": {"rope_type": "llama3"}},
        {"rope_scaling": {"type": "linear", "factor": 2}},
        {"hidden_act": "gelu"},
        {"attention_bias": True},
        {"mlp_bias": True},
    ],
    ids=str,
)
def test_a_language_model_that_computes_something_else_is_refused(variant, tmp_path):
    tiny.write(tmp_path, config=tiny.CONFIG | {"text_config": tiny.CONFIG["text_config"] | variant})
    with pytest.raises(InputError, match="a plain Llama"):
        _ = SmolVLMCaptioner(0, str(tmp_path)).sizes


@pytest.mark.slow
def test_adapters_overfit_with_gdiscaps_terms_and_ignore_padding(model):
    model = model.clone(adapter_rank=8, group_attention=True)
    tokenizer, special = model.tokenizer, model.tokenizer.special
    texts = ["A dog", "A wall", "Two", "red room"]
    captions = padded_captions(list(map(tokenizer.tokenize, texts)), 3, special)
    images = normal(4, *IMAGES.shape[1:]).astype(np.float16)
    words = (captions[..., None] == np.arange(len(tokenizer))).any(1)
    batch = Batch(Features.whole(images), captions[:, None], words, np.ones(4, bool), np.arange(4))
    wider = np.pad(batch.captions, ((0, 0), (0, 1), (0, 3)), constant_values=special.pad)
    config = LossConfig(distinctive_words=0.25, memory_classification=0.25)
    loss = CaptionLoss(model, config, FeatureStatistics.none(), 2, special=special)
    optimizer, key = optax.flatten(optax.adam(1e-2)), jax.random.key(0)

    def total(params, batch):
        terms = loss.terms(with_frozen(model, params), batch, jax.random.split(key, 4))
        means = {name: term.total / term.weight for name, term in terms.items()}
        return sum(weight * means[name] for name, weight in loss.weights(means).items()), means

    @jax.jit
    def train(params, state):
        gradients, means = jax.grad(total, has_aux=True)(params, batch)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(params, updates), state, means

    @jax.jit
    def decode(params):
        variables = {"params": with_frozen(model, params)}
        inputs = Inputs.of(batch.features, loss.statistics, 2, "float32")
        encoding = model.apply(variables, inputs, method="encode")

        def step(cache, tokens, position):
            arguments = (encoding, tokens[..., None], cache, position)
            decoded = model.apply(variables, *arguments, method="decode")
            return decoded.logits[:, :, 0], decoded.cache

        cache = model.apply(variables, encoding, 1, 3, method="init_cache")
        padded = total(params, batch._replace(captions=wider))[1]
        return greedy_search(step, cache, 2, special=special).tokens[:, 0], padded

    frozen_params(model)
    rng = np.random.default_rng(0)
    params = jax.tree.map(
        lambda x: np.float32(rng.normal(0, 0.05, x.shape) + (x.ndim == 0)),
        jax.eval_shape(loss.init, key, batch),
    )
    params, state, first = train(params, jax.jit(optimizer.init)(params))
    for _ in range(150):
        params, state, _ = train(params, state)
    (tokens, padded), last = decode(params), train(params, state)[2]
    np.testing.assert_array_equal(tokens, captions)
    jax.tree.map(assert_close, padded, last)
    assert all(last[name] < first[name] for name in ("cross_entropy", "memory_classification"))


@pytest.mark.slow
def test_the_published_model_gives_the_outputs_of_transformers(monkeypatch):
    recorded = json.loads(Path(__file__).with_name("smolvlm_outputs.json").read_text())
    assert PINNED[DEFAULT_CAPTIONER] == recorded["revision"]
    monkeypatch.setattr("jaxcap.models.captioner._loaded", [])  # It must not outlive the test.
    model = SmolVLMCaptioner(0, prompt=recorded["prompt"], adapter_rank=0, shortcuts="none")
    try:
        tower, tokenizer = Extractor(FeaturesConfig(DEFAULT_CAPTIONER)), model.tokenizer
    except InputError:
        pytest.skip(f"needs {DEFAULT_CAPTIONER} in the Hugging Face cache; .ci/run downloads it")

    def check(values, expected):
        found = {index: np.ravel(values)[int(index)] for index in expected}
        assert found == pytest.approx(expected, abs=1e-3)

    y, x = np.indices((97, 128))  # A red ball in the sky, over grass.
    pixels = np.where((y < 65)[..., None], (120, 180, 240), (40, 150, 50)).astype(np.uint8)
    pixels[(y - 30) ** 2 + (x - 85) ** 2 < 300] = 220, 30, 30
    image = in_float32(tower, tower.backbone.preprocess(Image.fromarray(pixels))[None])
    check(image, recorded["image_tokens"])
    del tower

    # Each recorded token is the likeliest after those before it, so they are the greedy caption.
    previous = previous_tokens(jnp.array([[recorded["tokens"]]]), tokenizer.special)
    variables = {"params": with_frozen(model, {})}
    logits = model.apply(variables, image[:, None], previous, method=read_whole).logits[0, 0]
    check(logits, recorded["logits"])
    assert logits.argmax(-1).tolist() == recorded["tokens"]
    assert tokenizer.decode(recorded["tokens"]) == recorded["caption"]
