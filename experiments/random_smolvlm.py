"""A SmolVLM-256M of random weights, and photos of noise, for `benchmark.py` to time.

Its captions never end early, so they are slower than the published model's.
"""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.numpy
import tokenizers
from PIL import Image

TOWER, WIDTH, HIDDEN, KEYS, VOCABULARY = 768, 576, 1536, 192, 49_280
CONFIG = {
    "model_type": "idefics3",
    "scale_factor": 4,
    "vision_config": {"image_size": 512},
    "text_config": {
        "model_type": "llama",
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "rms_norm_eps": 1e-5,
        "rope_theta": 1e5,
    },
}
SPECIAL = ["<|im_start|>", "<|im_end|>", "<end_of_utterance>", "<fake_token_around_image>"]


def write_checkpoint(folder: Path) -> Path:
    noise = np.random.default_rng(0).normal(0, 0.02, 2**20).astype(ml_dtypes.bfloat16)
    tensors = {name: np.resize(noise, shape) for name, shape in _shapes().items()}
    tensors |= {name: np.ones_like(x) for name, x in tensors.items() if x.ndim == 1}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": {"longest_edge": 2048}}))
    words = {f"w{id_}": id_ for id_ in range(VOCABULARY - len(SPECIAL))}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def write_photo(file: Path) -> Path:
    """A JPEG of 12 megapixels, as from a phone."""
    colours = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
    Image.fromarray(colours).resize((4000, 3000)).save(file, quality=85)
    return file


def _shapes() -> dict[str, tuple[int, ...]]:
    def numbered(prefix, count, layer):
        return {
            f"{prefix}.{n}.{name}": shape for n in range(count) for name, shape in layer.items()
        }

    tower = {f"self_attn.{name}_proj": (TOWER, TOWER) for name in ("q", "k", "v", "out")}
    tower |= {"mlp.fc1": (4 * TOWER, TOWER), "mlp.fc2": (TOWER, 4 * TOWER)}
    tower |= {"layer_norm1": (TOWER,), "layer_norm2": (TOWER,)}
    biased = numbered("model.vision_model.encoder.layers", 12, tower) | {
        "model.vision_model.embeddings.patch_embedding": (TOWER, 3, 16, 16),
        "model.vision_model.post_layernorm": (TOWER,),
    }
    llama = {f"self_attn.{name}_proj": (WIDTH if name in "qo" else KEYS, WIDTH) for name in "qkvo"}
    llama |= {f"mlp.{name}_proj": (HIDDEN, WIDTH) for name in ("gate", "up")}
    llama |= {"mlp.down_proj": (WIDTH, HIDDEN)}
    llama |= {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,)}
    plain = numbered("model.text_model.layers", 30, llama) | {
        "model.vision_model.embeddings.position_embedding": (1024, TOWER),
        "model.connector.modality_projection.proj": (WIDTH, 16 * TOWER),
        "model.text_model.embed_tokens": (VOCABULARY, WIDTH),
        "model.text_model.norm": (WIDTH,),
        "lm_head": (VOCABULARY, WIDTH),
    }
    weights = {f"{name}.weight": shape for name, shape in (biased | plain).items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in biased.items()}
