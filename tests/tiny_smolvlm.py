"""A random SmolVLM checkpoint under Transformers' names, and the model in plain NumPy."""

import json
from unittest import mock

import ml_dtypes
import numpy as np
import tokenizers
from tokenizers import decoders, pre_tokenizers

from tests import toys
from tests.backbones import tiny_siglip
from tests.reference import sigmoid, softmax

SIDE, SCALE, GRID = 16, 2, 2  # 4×4 patches, which become 2×2 tokens.
WIDTH, DEPTH, HEADS, KEY_HEADS, HEAD_WIDTH, THETA, EPSILON = 24, 2, 6, 2, 8, 50.0, 1e-2
WORDS = ["A", "An", "Two", "a", "in", "on", "wall", "room", "dog", "photo", *toys.COLOURS]
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<global-img>"]
SPECIAL += ["<fake_token_around_image>", "<image>", "<end_of_utterance>"]


def _tokenizer():
    merges = [(f"Ġ{word[:cut]}", word[cut]) for word in WORDS for cut in range(len(word))]
    merges = list(dict.fromkeys(merges))
    pieces = [*SPECIAL[:3], *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    vocabulary = {piece: id_ for id_, piece in enumerate(pieces)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL)
    return tokenizer


TOKENIZER = _tokenizer()
VOCABULARY = TOKENIZER.get_vocab_size()
_ROWS = VOCABULARY + 5  # Some checkpoints have spare ones.


def random_tensors(seed=0):
    """In float64, with values that bfloat16 holds exactly."""
    with mock.patch.object(tiny_siglip, "SIDE", SIDE):
        tower = tiny_siglip.random_tensors()
    tensors = {
        f"model.{name}": tensor + ("norm" in name and name.endswith("weight"))
        for name, tensor in tower.items()
        if name.startswith("vision_model.") and ".head." not in name
    }
    rng = np.random.default_rng(seed)

    def linear(name, outputs, inputs):
        tensors[f"{name}.weight"] = rng.normal(0, inputs**-0.5, (outputs, inputs))

    def norm(name):
        tensors[f"{name}.weight"] = rng.uniform(0.5, 1.5, WIDTH)

    linear("model.connector.modality_projection.proj", WIDTH, tiny_siglip.WIDTH * SCALE**2)
    tensors["model.text_model.embed_tokens.weight"] = rng.normal(size=(_ROWS, WIDTH))
    for layer in (f"model.text_model.layers.{index}" for index in range(DEPTH)):
        for name, heads in {"q": HEADS, "k": KEY_HEADS, "v": KEY_HEADS}.items():
            linear(f"{layer}.self_attn.{name}_proj", heads * HEAD_WIDTH, WIDTH)
        linear(f"{layer}.self_attn.o_proj", WIDTH, HEADS * HEAD_WIDTH)
        linear(f"{layer}.mlp.gate_proj", 20, WIDTH)
        linear(f"{layer}.mlp.up_proj", 20, WIDTH)
        linear(f"{layer}.mlp.down_proj", WIDTH, 20)
        norm(f"{layer}.input_layernorm")
        norm(f"{layer}.post_attention_layernorm")
    norm("model.text_model.norm")
    linear("lm_head", _ROWS, WIDTH)
    # So that it babbles in words, and not in stray bytes.
    likely = [*(f"Ġ{word}" for word in WORDS), ".", SPECIAL[-1]]
    tensors["lm_head.weight"] *= 0.5
    tensors["lm_head.weight"][list(map(TOKENIZER.token_to_id, likely))] *= 8
    return {name: np.float64(x.astype(ml_dtypes.bfloat16)) for name, x in tensors.items()}


TENSORS = random_tensors()
CONFIG = {
    "model_type": "idefics3",
    "scale_factor": SCALE,
    "vision_config": {
        "hidden_size": tiny_siglip.WIDTH,
        "intermediate_size": 12,
        "num_hidden_layers": tiny_siglip.DEPTH,
        "num_attention_heads": tiny_siglip.HEADS,
        "image_size": SIDE,
        "patch_size": tiny_siglip.PATCH,
    },
    "text_config": {
        "model_type": "llama",
        "vocab_size": _ROWS,
        "hidden_size": WIDTH,
        "intermediate_size": 20,
        "num_hidden_layers": DEPTH,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_HEADS,
        "head_dim": HEAD_WIDTH,
        "rms_norm_eps": EPSILON,
        "rope_theta": THETA,
    },
}


def write(folder, tensors=TENSORS, config=CONFIG):
    toys.write_backbone(folder, {name: x.astype(ml_dtypes.bfloat16) for name, x in tensors.items()})
    (folder / "config.json").write_text(json.dumps(config))
    processor = {"size": {"longest_edge": 4 * SIDE}, "max_image_size": {"longest_edge": SIDE}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    TOKENIZER.save(str(folder / "tokenizer.json"))
    return folder


def image_tokens(pixels):
    """`[GRID, GRID, WIDTH]` of one image that already has the model's size."""
    tower = {name.removeprefix("model."): tensor for name, tensor in TENSORS.items()}
    with mock.patch.multiple(tiny_siglip, SIDE=SIDE, TENSORS=tower):
        patches = tiny_siglip.patches(pixels).reshape(GRID * SCALE, GRID * SCALE, -1)
    starts = range(0, len(patches), SCALE)
    squares = [[patches[y : y + SCALE, x : x + SCALE].ravel() for x in starts] for y in starts]
    return np.array(squares) @ TENSORS["model.connector.modality_projection.proj.weight"].T


def logits(image, prompt, caption, adapters):
    """`[1 + len(caption), VOCABULARY]`, from one pass over the whole dialogue.

    `adapters` are the trained parameters, which are merged into the weights from the dialogue's
    last token on.
    """
    around = "<fake_token_around_image>"
    asked = f"{around}<global-img>{'<image>' * len(image)}{around}{prompt}"
    dialogue = f"<|im_start|>User:{asked}<end_of_utterance>\nAssistant:"
    ids = np.array([*TOKENIZER.encode(dialogue).ids, *caption])
    x = TENSORS["model.text_model.embed_tokens.weight"][ids]
    x[ids == TOKENIZER.token_to_id("<image>")] = image
    for index in range(DEPTH):
        x = _block(
            f"model.text_model.layers.{index}", adapters[f"layers_{index}"], x, 1 + len(caption)
        )
    every = _norm("model.text_model.norm", x) @ TENSORS["lm_head.weight"].T
    return every[-1 - len(caption) :, :VOCABULARY]


def _block(layer, adapters, x, adapted):
    def linear(name, y):
        own, frozen = adapters[name.partition(".")[2]], TENSORS[f"{layer}.{name}.weight"].T
        merged = frozen + np.float64(own["down"]) @ own["up"]
        return np.vstack([y[:-adapted] @ frozen, y[-adapted:] @ merged])

    y, mixed = _norm(f"{layer}.input_layernorm", x), []
    keys, values = (np.hsplit(linear(f"self_attn.{n}_proj", y), KEY_HEADS) for n in "kv")
    for head, queries in enumerate(np.hsplit(linear("self_attn.q_proj", y), HEADS)):
        shared = head // (HEADS // KEY_HEADS)
        scores = _rotated(queries) @ _rotated(keys[shared]).T / np.sqrt(HEAD_WIDTH)
        mixed.append(softmax(np.where(np.tri(len(x)), scores, -np.inf)) @ values[shared])
    x = x + linear("self_attn.o_proj", np.hstack(mixed))
    y = _norm(f"{layer}.post_attention_layernorm", x)
    gate = linear("mlp.gate_proj", y)
    return x + linear("mlp.down_proj", gate * sigmoid(gate) * linear("mlp.up_proj", y))


def _rotated(x):
    real, imaginary = np.hsplit(x, 2)
    speeds = 1 / THETA ** (np.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)
    turned = (real + 1j * imaginary) * np.exp(1j * np.outer(np.arange(len(x)), speeds))
    return np.hstack([turned.real, turned.imag])


def _norm(name, x):
    return x / np.sqrt((x**2).mean(-1, keepdims=True) + EPSILON) * TENSORS[f"{name}.weight"]
