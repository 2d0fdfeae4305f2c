"""Replaying a model on its own captions, to read what it attended to.

Shapes: N examples, S in each one's group, I images of H×W positions, T words, M vectors.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcap.decoding.common import previous_tokens
from jaxcap.devices.precision import in_full_float32
from jaxcap.features.grids import Features
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.models import DUDAEncoder, MVAMEncoder, VACCEncoder
from jaxcap.models.change.captioner import ChangeCaptioner
from jaxcap.text.verbatim import split_verbatim, with_characters
from jaxcap.text.vocabulary import Vocabulary, padded_captions

_THREE = ("before", "difference", "after")
_VECTOR_NAMES = {
    VACCEncoder: _THREE,
    DUDAEncoder: _THREE,
    MVAMEncoder: (*_THREE, "unchanged, before", "unchanged, after"),
}
_OF_IMAGES = ("before", "after", "distinctive", "similarity")
_OF_WORDS = ("vectors", "regions")


class Attention(NamedTuple):
    words: list[str]
    arrays: dict[str, np.ndarray]
    vector_names: list[str]


def read_attention(
    model: CaptionModel, groups: Features, captions: Sequence[str]
) -> list[Attention]:
    """The attention behind the caption of each first member of `groups [N, S, I]`."""
    length, special = model.config.decode.longest_caption, model.tokenizer.special
    split = [_words_and_tokens(model, caption) for caption in captions]
    ids = [[token for _, own in words for token in own][:length] for words in split]
    tokens = padded_captions(ids, length + 1, special)
    found = jax.device_get(jax.jit(functools.partial(_replay, model))(model.params, groups, tokens))

    results = []
    for place, words in enumerate(split):
        # A word is shown with the attention behind its first token.
        firsts = np.cumsum([0, *(len(own) for _, own in words)])[:-1]
        firsts = firsts[firsts < length]
        arrays = {name: np.nan_to_num(found[name][place].astype(np.float32)) for name in found}
        arrays = _drawable(arrays, groups.take(np.asarray(place)), firsts)
        names = _vector_names(model, arrays["vectors"].shape[1]) if "vectors" in arrays else []
        shown = [word.strip() for word, _ in words[: len(firsts)]]
        results.append(Attention(shown, arrays, names))
    return results


def _words_and_tokens(model: CaptionModel, caption: str) -> list[tuple[str, list[int]]]:
    if not isinstance(tokenizer := model.tokenizer, Vocabulary):
        return [(word, tokenizer.tokenize(word)) for word in caption.split()]
    # A second pass through the tokenizer could split the model's words differently.
    words = split_verbatim(caption) if model.config.data.verbatim else caption.split(" ")
    if tokenizer.by_characters:
        words = with_characters(words)
    return [(word, tokenizer.encode([word])) for word in words]


@in_full_float32
def _replay(
    model: CaptionModel, params: Any, groups: Features, tokens: jax.Array
) -> dict[str, jax.Array]:
    module, variables = model.module, {"params": params}
    encoding = model.encode_targets(params, groups)
    previous = previous_tokens(tokens, model.tokenizer.special)
    decoded: Any = module.apply(variables, encoding, previous[:, None], method="decode")

    found = _named(encoding.attention, _OF_IMAGES, least_axes=2)
    per_word = _named(decoded.attention, _OF_WORDS, least_axes=4)
    found |= {name: array[:, 0] for name, array in per_word.items()}
    if model.config.loss.cycle and isinstance(module, ChangeCaptioner):
        cycle: Any = module.apply(variables, encoding, tokens, method="predict_after")
        found["cycle"] = cycle[1]
    return found


def _named(
    attention: Mapping[str, Any] | None, names: Sequence[str], least_axes: int
) -> dict[str, jax.Array]:
    given = attention or {}
    return {
        name: given[name] for name in names if getattr(given.get(name), "ndim", 0) >= least_axes
    }


def _drawable(
    arrays: dict[str, np.ndarray], group: Features, words: np.ndarray
) -> dict[str, np.ndarray]:
    """Shapes one example's arrays as they are stored. A user's model may give others any name.

    `words` are the places of the tokens to show.
    """
    size, images, *grid = group.mask.shape
    kept = {}
    if "cycle" in arrays:
        kept["cycle"] = arrays["cycle"][words]
    if "vectors" in arrays and arrays["vectors"].ndim == 2:
        kept["vectors"] = arrays["vectors"][words]
    if images == 2:
        gates = {name: arrays[name] for name in ("before", "after") if name in arrays}
        return kept | (gates if [gate.ndim for gate in gates.values()] == [2, 2] else {})

    if "regions" in arrays:
        arrays = arrays | {"regions": arrays["regions"][words]}
    size = min(size, len(arrays.get("similarity", ())))  # Word contrast may have seen more.
    for name, first in {"distinctive": (), "similarity": (size,), "regions": words.shape}.items():
        shapes = [(*first, grid[0] * grid[1]), (*first, *grid)]
        if name in arrays and arrays[name].shape in shapes:
            kept[name] = arrays[name].reshape(*first, *grid)
    kept["mask"] = np.asarray(group.mask[0, 0])
    if group.boxes is not None:
        kept["boxes"] = np.asarray(group.boxes[0, 0], np.float32)
    return kept


def _vector_names(model: CaptionModel, count: int) -> list[str]:
    encoder: Any = getattr(model.module, "encoder", model.module)
    names = getattr(encoder, "vector_names", _VECTOR_NAMES.get(type(encoder), ()))
    return list(names) if len(names) == count else [f"vector {n + 1}" for n in range(count)]
