import jax


def in_float32(extractor, pixels):
    """The backbone's features of a batch, before they are rounded for the store."""
    with jax.default_matmul_precision("highest"):
        return jax.jit(extractor.backbone.apply)(extractor.backbone.params, pixels)[0]
