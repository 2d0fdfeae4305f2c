"""Plain float64 NumPy for the layers that the papers take for granted."""

import jax
import numpy as np


def random_params(module, *inputs, seed=0, **options):
    """Parameters with no zeros or ones in them, behind which a mistake could hide."""
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), *inputs, **options))["params"]
    rng = np.random.default_rng(seed)

    def draw(leaf):
        if leaf.ndim == 0:
            return np.float32(rng.uniform(1, 3))
        fan_in = np.prod(leaf.shape[:-1]) if leaf.ndim > 1 else 4
        return (rng.normal(size=leaf.shape) / np.sqrt(fan_in)).astype(np.float32)

    return jax.tree.map(draw, shapes)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def relative_error(actual, expected):
    return np.linalg.norm(np.asarray(actual) - expected) / np.linalg.norm(expected)


def assert_close(actual, expected, tolerance=2e-5):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def relu(x):
    return np.maximum(x, 0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    exponentials = np.exp(np.float64(x) - np.max(x, axis=-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def cosine(a, b):
    return np.float64(a) @ b / np.linalg.norm(a) / np.linalg.norm(b)


def join(*parts):
    return np.concatenate(parts, axis=-1)


def dense(params, x):
    return np.float64(x) @ params["kernel"] + params.get("bias", 0)


def layer_norm(params, x):
    standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
    return standard * params["scale"] + params["bias"]


def windows(image, size, stride, padding, fill=0.0):
    """`[rows, columns, size, size, C]`: the patch of `image [H, W, C]` under each output."""
    padded = np.pad(np.float64(image), (padding, padding, (0, 0)), constant_values=fill)
    rows, columns = (range(0, length - size + 1, stride) for length in padded.shape[:2])
    return np.array([[padded[y : y + size, x : x + size] for x in columns] for y in rows])


def conv(params, image, stride=1):
    size = len(params["kernel"])
    patches = windows(image, size, stride, padding=(size // 2, size // 2))
    return np.tensordot(patches, params["kernel"], 3) + params.get("bias", 0)
