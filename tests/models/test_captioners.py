"""What holds for every captioner."""

import jax
import numpy as np
import pytest

from jaxcap.models import (
    Change,
    ChangeCaptioner,
    DIRLCaptioner,
    DUDAEncoder,
    Encoding,
    Inputs,
    MeshedMemoryCaptioner,
    MVAMEncoder,
    SlotMatchCaptioner,
    TransformerCaptioner,
    VACCEncoder,
)
from tests.reference import assert_close, normal, random_params

MODELS = {
    "vacc": ChangeCaptioner(9, VACCEncoder(8, 2, 4), width=8, embedding_size=4, dropout=0.5),
    "duda": ChangeCaptioner(9, DUDAEncoder(4), 8, 4, dropout=0.5, embedding_relu=True),
    "mvam": ChangeCaptioner(9, MVAMEncoder(8), width=8, embedding_size=4),
    "dirl": DIRLCaptioner(9, 8, 4, heads=2, encoder_layers=1, dropout=0.5),
    "slotmatch": SlotMatchCaptioner(9, 8, 4, cells=5, slots=3, layers=0, dropout=0.5),
    "m2": MeshedMemoryCaptioner(9, 8, 2, 12, 2, 2, 0.5, group_attention=True, memory_slots=3),
    "gdiscap": TransformerCaptioner(9, 8, 2, 12, 1, 2, dropout=0.5, group_attention=True),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_cached_decoding_equals_full_decoding(model):
    features = normal(2, model.images_per_example, 2, 3, 5)
    inputs = Inputs(features, np.ones(features.shape[:-1], bool), group_size=2)
    tokens = np.random.default_rng(0).integers(9, size=(2, 3, 4))

    def both_ways(model):
        encoding = model.encode(inputs)
        cache, pieces = model.init_cache(encoding, 3, 6), []
        for start, stop in [(0, 1), (1, 3), (3, 4)]:
            pieces.append(model.decode(encoding, tokens[..., start:stop], cache, start))
            cache = pieces[-1].cache
        return model.decode(encoding, tokens), pieces

    params = random_params(model, method=both_ways)
    full, pieces = jax.jit(lambda params: model.apply({"params": params}, method=both_ways))(params)
    assert_close(np.concatenate([piece.logits for piece in pieces], axis=2), full.logits)
    for name, weights in full.attention.items():
        assert_close(np.concatenate([piece.attention[name] for piece in pieces], axis=2), weights)


def test_the_speaker_takes_vectors_that_are_narrower_than_its_weights():
    model, vectors = MODELS["vacc"], np.float16(normal(2, 3, 8))
    encoding, tokens = Encoding(Change(vectors, None, None, None), {}), np.ones((2, 1, 1), int)

    def one_token(model):
        cache = model.init_cache(encoding, 1, 4)
        return cache, model.decode(encoding, tokens, cache).cache

    params = random_params(model, encoding, tokens, method="decode")
    states = jax.eval_shape(lambda: model.apply({"params": params}, method=one_token))
    assert {state.dtype.name for state in jax.tree.leaves(states)} == {"float32"}
