"""VACC's Eq. 1 to 21 against NumPy that follows the paper line by line, one pair at a time."""

import jax
import numpy as np
import pytest

from jaxcap.models import (
    Change,
    ChangeCaptioner,
    CycleConsistency,
    Encoding,
    FusedDifference,
    Speaker,
    VACCEncoder,
    ViewpointEncoder,
)
from tests.reference import (
    assert_close,
    conv,
    cosine,
    dense,
    join,
    layer_norm,
    normal,
    random_params,
    relu,
    sigmoid,
    softmax,
)


def max_pool(image):
    rows, columns = (range(0, length, 2) for length in image.shape[:2])
    return np.array([[image[y : y + 2, x : x + 2].max((0, 1)) for x in columns] for y in rows])


def viewpoint(params, own, other):
    """X_{j|i} and s_i on the grid of `own`: Eq. 1 to 4."""
    aligned, matches = np.zeros(own.shape), np.zeros(own.shape)
    candidates = other.reshape(-1, other.shape[-1])
    for position in np.ndindex(own.shape[:2]):
        query = own[position] - own[position].mean()
        alpha = softmax([params["k"] * cosine(query, c - c.mean()) for c in candidates])
        aligned[position] = alpha @ candidates
        match_map = len(candidates) * alpha.reshape(*own.shape[:2], 1)
        hidden = max_pool(conv(params["conv2"], match_map))
        matches[position] = conv(params["conv1"], hidden).mean((0, 1))
    return aligned, matches


def differences(params, before, after, after_on_before, before_on_after):
    """X_{diff|bef} and X_{diff|aft}: Eq. 5 and 6."""
    fc = params["conv3"]["Dense_0"]
    fused_after = relu(dense(fc, join(before * after_on_before, after_on_before)))
    fused_before = relu(dense(fc, join(before_on_after * after, before_on_after)))
    return fused_after - before, after - fused_before


def encoder(params, before, after, module):
    """The speaker's three vectors, the two gates and the cycle module's pair: Eq. 1 to 10."""
    grids = [
        relu(layer_norm(params["projection_norm"], dense(params["projection"], image)))
        for image in (before, after)
    ]
    if module.viewpoint_encoding:
        after_on_before, s_bef = viewpoint(params["viewpoint"], *grids)
        before_on_after, s_aft = viewpoint(params["viewpoint"], *grids[::-1])
    else:
        before_on_after, after_on_before = grids
        s_bef = s_aft = np.zeros((*before.shape[:2], 0))
    if module.fused_difference:
        diffs = differences(params["difference"], *grids, after_on_before, before_on_after)
    else:
        diffs = after_on_before - grids[0], grids[1] - before_on_after
    parts = zip(grids, diffs, (s_bef, s_aft), strict=True)
    hidden = np.array([conv(params["gate"]["conv5"], join(*image)) for image in parts])
    if module.gate_norm:
        hidden = (hidden - hidden.mean((0, 1, 2))) / np.sqrt(hidden.var((0, 1, 2)) + 1e-6)
        hidden = hidden * params["gate"]["norm"]["scale"] + params["gate"]["norm"]["bias"]
    gates = sigmoid(dense(params["gate"]["conv4"], relu(hidden)))
    x_bef, x_aft = pooled = (gates * grids).sum((1, 2))
    fused = [relu(dense(params["fusion"]["Dense_0"], join(x_bef * x_aft, x))) for x in pooled]
    matched = np.mean(grids, (1, 2)) if module.cycle_inputs == "images" else pooled
    return np.array([x_bef, fused[1] - fused[0], x_aft]), gates[..., 0], matched


def lstm(params, x, cell, output):
    i, f, g, o = (dense(params[f"i{n}"], x) + dense(params[f"h{n}"], output) for n in "ifgo")
    cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
    return cell, sigmoid(o) * np.tanh(cell)


def speaker(params, vectors, tokens, embedding_relu):
    """Logits and α_t for each token: Eq. 11 to 15."""
    total = relu(dense(params["total"], join(*vectors)))
    c1 = h1 = c2 = h2 = np.zeros_like(total)
    logits, alphas = [], []
    for token in tokens:
        c1, h1 = lstm(params["steps"]["lstm1"], join(total, h2), c1, h1)
        alphas.append(softmax(dense(params["steps"]["attention"], h1)))
        attended = sum(weight * vector for weight, vector in zip(alphas[-1], vectors, strict=True))
        word = params["embed"]["embedding"][token]
        word = relu(word) if embedding_relu else word
        c2, h2 = lstm(params["steps"]["lstm2"], join(attended, word), c2, h2)
        logits.append(dense(params["logits"], h2))
    return np.array(logits), np.array(alphas)


def cycle(params, x_bef, words):
    """x̃_aft and α_w: Eq. 16 to 21."""
    hidden = relu(dense(params["word_hidden"], params["v"] * words))
    alpha = softmax(dense(params["word_score"], hidden)[:, 0])
    t = dense(params["text"], alpha @ words)
    joint = relu(join(x_bef, join(t, x_bef * t)))
    f_g = sigmoid(dense(params["gate"], joint)) * x_bef
    f_r = dense(params["residual"], relu(dense(params["residual_hidden"], joint)))
    return params["w_g"] * f_g + params["w_r"] * f_r, alpha


def run(module, params, *inputs):
    return jax.jit(module.apply)({"params": params}, *inputs)


@pytest.mark.parametrize("grid", [(4, 6), (5, 3), (1, 2)])
def test_viewpoint_encoder_follows_equations_1_to_4(grid):
    module, grids = ViewpointEncoder(match_channels=3), normal(2, 2, *grid, 6)
    params = random_params(module, grids)
    aligned, matches = run(module, params, grids)
    for pair, image in np.ndindex(2, 2):
        expected = viewpoint(params, grids[pair, image], grids[pair, 1 - image])
        assert_close(aligned[pair, image], expected[0])
        assert_close(matches[pair, image], expected[1])


def test_fused_difference_follows_equations_5_and_6():
    grids, aligned = normal(1, 2, 3, 4, 5), normal(1, 2, 3, 4, 5, seed=1)
    params = random_params(FusedDifference(), grids, aligned)
    actual = run(FusedDifference(), params, grids, aligned)
    assert_close(actual[0], np.array(differences(params, *grids[0], *aligned[0])))


@pytest.mark.parametrize(
    "switch",
    [
        {},
        {"gate_norm": False},
        {"viewpoint_encoding": False},
        {"fused_difference": False},
        {"cycle_inputs": "images"},
    ],
    ids=str,
)
def test_encoder_follows_equations_1_to_10(switch):
    module = VACCEncoder(width=12, match_channels=3, gate_channels=5, **switch)
    before, after = normal(2, 3, 4, 7), normal(2, 3, 4, 7, seed=1)
    params = random_params(module, before, after)
    change = run(module, params, before, after)
    for pair in range(2):
        vectors, gates, matched = encoder(params, before[pair], after[pair], module)
        assert_close(change.vectors[pair], vectors, 1e-4)
        assert_close(change.gates[pair], gates)
        assert_close(change.before[pair], matched[0])
        assert_close(change.after[pair], matched[1])


def test_untrained_encoder_attends_to_the_change_however_the_view_is_shuffled():
    before = normal(1, 4, 4, 64)
    after = before[:, ::-1, ::-1].copy()
    after[0, 0, 1] = normal(64, seed=1)
    module = VACCEncoder(width=64, match_channels=4, gate_channels=32)
    change, _ = jax.jit(module.init_with_output)(jax.random.key(0), before, after)
    gates = np.asarray(change.gates[0])
    assert np.unravel_index(gates[0].argmax(), (4, 4)) == (3, 2)
    assert np.unravel_index(gates[1].argmax(), (4, 4)) == (0, 1)
    assert np.median(gates) < 0.1


@pytest.mark.parametrize("embedding_relu", [False, True])
def test_speaker_follows_equations_11_to_15(embedding_relu):
    module = Speaker(vocabulary_size=9, width=6, embedding_size=4, embedding_relu=embedding_relu)
    vectors = normal(2, 3, 6)
    tokens = np.random.default_rng(0).integers(9, size=(2, 2, 5))
    params = random_params(module, vectors, tokens)
    decoded = run(module, params, vectors, tokens)
    for pair, caption in np.ndindex(2, 2):
        logits, alphas = speaker(params, vectors[pair], tokens[pair, caption], embedding_relu)
        assert_close(decoded.logits[pair, caption], logits)
        assert_close(decoded.attention["vectors"][pair, caption], alphas)


def test_cycle_module_follows_equations_16_to_21_and_ignores_padding():
    before, words, lengths = normal(2, 6), normal(2, 5, 4, seed=1), np.array([5, 2])
    mask = np.arange(5) < lengths[:, None]
    params = random_params(CycleConsistency(), before, words, mask)
    predicted, weights = run(CycleConsistency(), params, before, words, mask)
    for pair, length in enumerate(lengths):
        expected, alpha = cycle(params, before[pair], words[pair, :length])
        assert_close(predicted[pair], expected)
        assert_close(weights[pair], np.pad(alpha, (0, 5 - length)))


def test_the_speaker_takes_vectors_that_are_narrower_than_its_weights():
    model = ChangeCaptioner(9, VACCEncoder(8, 2, 4), width=8, embedding_size=4)
    vectors = np.float16(normal(2, 3, 8))
    encoding, tokens = Encoding(Change(vectors, None, None, None), {}), np.ones((2, 1, 1), int)

    def one_token(model):
        cache = model.init_cache(encoding, 1, 4)
        return cache, model.decode(encoding, tokens, cache).cache

    params = random_params(model, encoding, tokens, method="decode")
    states = jax.eval_shape(lambda: model.apply({"params": params}, method=one_token))
    assert {state.dtype.name for state in jax.tree.leaves(states)} == {"float32"}
