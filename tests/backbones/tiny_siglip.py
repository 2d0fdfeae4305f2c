"""A random SigLIP checkpoint under Transformers' names, and its towers in plain NumPy."""

import json

import numpy as np

from tests import toys
from tests.reference import layer_norm, softmax

WIDTH, HEADS, DEPTH, SIDE, PATCH, LENGTH = 8, 2, 2, 8, 4, 6
WORDS = ["<pad>", "</s>", "<unk>", "a", "wall", "redblue", *toys.COLOURS]


def random_tensors():
    rng, tensors = np.random.default_rng(0), {}

    def add(name, *shape):
        tensors[name] = rng.normal(0, 0.4, shape).astype(np.float32)

    def layer(name, outputs, *inputs):
        add(f"{name}.weight", outputs, *inputs)
        add(f"{name}.bias", outputs)

    def mlp(name):
        layer(f"{name}.mlp.fc1", 12, WIDTH)
        layer(f"{name}.mlp.fc2", WIDTH, 12)

    for tower, places in {"vision_model": (SIDE // PATCH) ** 2, "text_model": LENGTH}.items():
        add(f"{tower}.embeddings.position_embedding.weight", places, WIDTH)
        for block in (f"{tower}.encoder.layers.{index}" for index in range(DEPTH)):
            for name in ("q", "k", "v", "out"):
                layer(f"{block}.self_attn.{name}_proj", WIDTH, WIDTH)
            layer(f"{block}.layer_norm1", WIDTH)
            layer(f"{block}.layer_norm2", WIDTH)
            mlp(block)
    layer("vision_model.embeddings.patch_embedding", WIDTH, 3, PATCH, PATCH)
    layer("vision_model.post_layernorm", WIDTH)
    add("vision_model.head.probe", 1, 1, WIDTH)
    add("vision_model.head.attention.in_proj_weight", 3 * WIDTH, WIDTH)
    add("vision_model.head.attention.in_proj_bias", 3 * WIDTH)
    layer("vision_model.head.attention.out_proj", WIDTH, WIDTH)
    layer("vision_model.head.layernorm", WIDTH)
    mlp("vision_model.head")
    add("text_model.embeddings.token_embedding.weight", len(WORDS), WIDTH)
    layer("text_model.final_layer_norm", WIDTH)
    layer("text_model.head", WIDTH, WIDTH)
    return tensors


TENSORS = random_tensors()


def write(folder, tensors=TENSORS):
    sizes = {
        "hidden_size": WIDTH,
        "intermediate_size": 12,
        "num_hidden_layers": DEPTH,
        "num_attention_heads": HEADS,
    }
    vision = sizes | {"image_size": SIDE, "patch_size": PATCH}
    text = [{"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "</s>", "type_id": 0}}]
    vocabulary = {word: id_ for id_, word in enumerate(WORDS)}
    files = {
        "config": {"model_type": "siglip", "text_config": sizes, "vision_config": vision},
        "tokenizer_config": {"pad_token": "</s>"},
        "tokenizer": {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "post_processor": {
                "type": "TemplateProcessing",
                "single": text,
                "pair": [*text, {"Sequence": {"id": "B", "type_id": 0}}],
                "special_tokens": {"</s>": {"id": "</s>", "ids": [1], "tokens": ["</s>"]}},
            },
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "<unk>"},
        },
    }
    toys.write_backbone(folder, tensors)
    for name, value in files.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    return folder


def patches(pixels):
    """`[patches, WIDTH]` of one image that already has the model's size."""
    image, starts = (pixels / 255 - 0.5).transpose(2, 0, 1) / 0.5, range(0, SIDE, PATCH)
    cut = [image[:, y : y + PATCH, x : x + PATCH].ravel() for y in starts for x in starts]
    x = _linear("vision_model.embeddings.patch_embedding", np.array(cut))
    return _norm("vision_model.post_layernorm", _encode("vision_model", x))


def photo_vector(pixels):
    head, x = "vision_model.head", patches(pixels)
    weights = np.split(TENSORS[f"{head}.attention.in_proj_weight"], 3)
    biases = np.split(TENSORS[f"{head}.attention.in_proj_bias"], 3)
    inputs = (TENSORS[f"{head}.probe"][0], x, x)
    mixed = _attend(*(y @ w.T + b for y, w, b in zip(inputs, weights, biases, strict=True)))
    x = _linear(f"{head}.attention.out_proj", mixed)
    (vector,) = x + _mlp(head, _norm(f"{head}.layernorm", x))
    return vector / np.linalg.norm(vector)


def text_vector(words):
    ids = [WORDS.index(word) for word in words] + [1] * (LENGTH - len(words))
    x = _encode(
        "text_model", np.float64(TENSORS["text_model.embeddings.token_embedding.weight"][ids])
    )
    vector = _linear("text_model.head", _norm("text_model.final_layer_norm", x)[-1])
    return vector / np.linalg.norm(vector)


def _encode(tower, x):
    x = x + TENSORS[f"{tower}.embeddings.position_embedding.weight"]
    for block in (f"{tower}.encoder.layers.{index}" for index in range(DEPTH)):
        y = _norm(f"{block}.layer_norm1", x)
        mixed = _attend(*(_linear(f"{block}.self_attn.{name}_proj", y) for name in "qkv"))
        x = x + _linear(f"{block}.self_attn.out_proj", mixed)
        x = x + _mlp(block, _norm(f"{block}.layer_norm2", x))
    return x


def _attend(*inputs):
    heads = zip(*(np.hsplit(x, HEADS) for x in inputs), strict=True)
    return np.hstack([softmax(q @ k.T / np.sqrt(WIDTH / HEADS)) @ v for q, k, v in heads])


def _mlp(name, x):
    x = _linear(f"{name}.mlp.fc1", x)
    x = x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    return _linear(f"{name}.mlp.fc2", x)


def _linear(name, x):
    weight = TENSORS[f"{name}.weight"]
    return x @ weight.reshape(len(weight), -1).T + TENSORS[f"{name}.bias"]


def _norm(name, x):
    return layer_norm({"scale": TENSORS[f"{name}.weight"], "bias": TENSORS[f"{name}.bias"]}, x)
