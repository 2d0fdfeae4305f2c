"""SlotMatch, our own model: finds the objects of both images, pairs them, and describes the rest.

Shapes: B pairs, H×W positions, S slots, D width. An axis of 2 holds the before and the after
image, which share all weights.
"""

from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcap.base.errors import InputError
from jaxcap.base.ranges import Count, Fraction, Whole
from jaxcap.models.captioner import Decoded, Encoding, Inputs
from jaxcap.models.change.captioner import ContrastiveCaptioner
from jaxcap.models.change.slot_layout import LayoutFit, fit_layout
from jaxcap.models.change.slots import SlotFinder, Slots, distances, gain
from jaxcap.models.change.speaker import Speaker, SpeakerState
from jaxcap.models.image.blocks import split_heads
from jaxcap.models.layers import Dense, softmax, unit_length

_HEADS = 4
_START_SHARPNESS = 10.0
_START_THRESHOLD = 0.6  # The cosine at which a match is as good as none.
_SINKHORN_STEPS = 3
_CONTRAST_SHARPNESS = 20.0
_zeros = nn.initializers.zeros


class _Memory(NamedTuple):
    vectors: jax.Array  # [B, 3, D], which the speaker attends over.
    keys: jax.Array  # [B, 2, S, D], of length one, by which slots are matched.
    log_mass: jax.Array  # [B, 2, S]


class SlotMatchCaptioner(ContrastiveCaptioner):
    """`docs/baselines.md` describes each step.

    Attributes:
      cells: How many of an image's most salient cells are kept.
      slots: How many slots they are gathered into. It should exceed the number of objects.
      layers: Of self-attention among the slots of both images.
      dropout: The rate in the speaker.
      feature_dropout: The dropout rate on the backbone's features.
      one_to_one: Whether slots compete for their matches.
      geometry: Whether the model sees how well each match fits the others' layout.
    """

    width: Count = 64
    embedding_size: Count = 64
    cells: Count = 48
    slots: Count = 16
    layers: Whole = 2
    dropout: Fraction = 0.0
    feature_dropout: Fraction = 0.1
    one_to_one: bool = True
    geometry: bool = True

    auxiliary_losses: ClassVar[frozenset[str]] = frozenset({"contrast"})
    vector_names: ClassVar[tuple[str, ...]] = ("before", "whole pair", "after")

    def __post_init__(self) -> None:
        if self.width % _HEADS:
            raise InputError(f"model.width ({self.width}) must be a multiple of {_HEADS}.")
        super().__post_init__()

    def setup(self) -> None:
        self.finder = SlotFinder(self.width, self.cells, self.slots, self.feature_dropout)
        self.matcher = _Matcher(self.one_to_one, self.geometry)
        self.reader = _Reader(self.layers)
        self.speaker = Speaker(self.vocabulary_size, self.width, self.embedding_size, self.dropout)

    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        slots = self.finder(inputs.features, train=train)
        tokens, unmatched, keys = self.matcher(slots)
        vectors, gates = self.reader(tokens, slots.log_mass, unmatched)
        of_cells = jnp.einsum("bis,bism->bim", gates, slots.shares)
        blank = jax.lax.collapse(jnp.zeros(inputs.mask.shape), 2)
        maps = jnp.put_along_axis(blank, slots.cells, of_cells, axis=2, inplace=False)
        before, after = jnp.unstack(maps.reshape(inputs.mask.shape), axis=1)
        return Encoding(_Memory(vectors, keys, slots.log_mass), {"before": before, "after": after})

    def init_cache(self, encoding: Encoding, count: int, length: int) -> SpeakerState:
        vectors = encoding.memory.vectors
        return self.speaker.start_state(len(vectors), count, vectors.dtype)

    def decode(
        self,
        encoding: Encoding,
        tokens: jax.Array,
        cache: Any = None,
        position: jax.Array | int = 0,
        *,
        train: bool = False,
    ) -> Decoded:
        return self.speaker(encoding.memory.vectors, tokens, cache, train=train)

    def sides(self, encoding: Encoding, decoded: Decoded, captions: jax.Array) -> tuple[Any, Any]:
        """The two images, each as its slots' keys and their shares of its mass."""
        keys = encoding.memory.keys
        shares = jax.lax.stop_gradient(nn.softmax(encoding.memory.log_mass))
        return (keys[:, 0], shares[:, 0]), (keys[:, 1], shares[:, 1])

    @staticmethod
    def similarity(own: Any, others: Any) -> jax.Array:
        """How well an image's slots are matched in another, on average."""
        (keys, shares), (other_keys, _) = own, others
        best = jnp.einsum("jtd,bsd->jtbs", other_keys, keys).max(1)
        return _CONTRAST_SHARPNESS * (best * shares).sum(-1).T


class _Matcher(nn.Module):
    one_to_one: bool
    geometry: bool

    @nn.compact
    def __call__(self, slots: Slots) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Returns each slot's token, its share that has no match, and its key."""
        width, dtype = slots.vectors.shape[-1], slots.vectors.dtype
        x = nn.LayerNorm(name="norm")(_FeedForward(name="refine")(slots.vectors))
        orthogonal = nn.initializers.orthogonal()
        keys = unit_length(Dense(width, use_bias=False, kernel_init=orthogonal, name="key")(x))
        cosines = jnp.float32(keys @ _other(keys).mT)
        threshold = _START_THRESHOLD + self.param("threshold", _zeros, ())
        scores = gain(self, "sharpness", _START_SHARPNESS) * (cosines - threshold)
        scores += _of_other(slots.log_mass)

        log_alone = log_unmatched = log_remainder(scores)
        if self.one_to_one:
            log_unmatched = balance(scores)
            scores += _of_other(log_unmatched)
        mass, unmatched = jnp.exp(slots.log_mass), jnp.exp(log_unmatched)
        matches = softmax(scores)
        targets = matches @ _other(slots.positions)
        doubt = (matches * distances(targets, _other(slots.positions))).sum(-1)
        clues = [
            mass,
            2 * unmatched,
            log_unmatched / 2,
            2 * jnp.exp(log_alone),
            log_alone / 4,
            2 * (matches * cosines).sum(-1) - 1,
            jnp.log1p(doubt / 0.002),
            (matches * _of_other(log_unmatched)).sum(-1) / 2,
            jnp.array([[-1.0], [1.0]]),
        ]
        if self.geometry:
            trust = mass * (1 - jnp.exp(log_alone)) / (1 + doubt / 0.004)
            fit = fit_layout(slots.positions, targets, trust, jnp.minimum(2 * slots.overlap, 1))
            clues += _layout_clues(fit, targets)

        looks = jnp.concatenate([x, matches.astype(dtype) @ _other(x) - x], axis=-1)
        evidence = jnp.stack(jnp.broadcast_arrays(*clues), axis=-1).astype(dtype)
        hidden = nn.relu(Dense(2 * width, name="clues_hidden")(evidence))
        tokens = 0.7 * Dense(width, name="looks")(looks) + Dense(width, name="clues")(hidden)
        return tokens, unmatched, keys


def log_remainder(scores: jax.Array) -> jax.Array:
    """The log of the share that a softmax leaves to one more option, whose score is zero."""
    return -nn.softplus(nn.logsumexp(scores, axis=-1))


def balance(scores: jax.Array, steps: int = _SINKHORN_STEPS) -> jax.Array:
    """Sinkhorn's iteration for log u, where u_i = 1 / (1 + Σ_j exp(score_ij) · u_j)."""
    log_u = log_remainder(scores) / 2
    for _ in range(steps):  # Both images move at once, which converges only in half steps.
        log_u = (log_u + log_remainder(scores + _of_other(log_u))) / 2
    return log_u


def _layout_clues(fit: LayoutFit, targets: jax.Array) -> list[jax.Array]:
    """The fit as numbers of about unit size."""
    miss = jnp.square(fit.predicted - targets).sum(-1)
    errors = miss, fit.error, fit.whole_error, jnp.maximum(fit.whole_error - fit.error, 0)
    return [
        *(jnp.log1p(error / 1e-3) / 2 - 1 for error in errors),
        (fit.support - 2) / 3,
        jnp.tanh(2 * fit.determinant),
        jnp.tanh(2 * fit.whole_determinant),
        jnp.log1p(fit.leverage),
        *jnp.unstack(jnp.tanh(3 * jnp.abs(fit.predicted)), axis=-1),  # Is it out of the frame?
    ]


class _Reader(nn.Module):
    """Lets the slots of both images see each other, and pools those that changed."""

    layers: int

    @nn.compact
    def __call__(
        self, tokens: jax.Array, log_mass: jax.Array, unmatched: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Returns the speaker's vectors `[B, 3, D]`, and the gates `[B, 2, S]`."""

        def interest(x: jax.Array, name: str) -> jax.Array:
            return 0.5 * Dense(1, kernel_init=_zeros, name=name)(x).reshape(log_mass.shape)

        x = jax.lax.collapse(tokens, 1, 3)
        logits = log_mass + jnp.log(unmatched + 0.02) + interest(x, "first_gate")
        for index in range(self.layers):
            x = _Attention(name=f"attention_{index}")(x, jax.lax.collapse(logits, 1))
            x = _FeedForward(name=f"feed_forward_{index}")(x)
        x = nn.LayerNorm(name="norm")(x)
        logits += interest(x, "last_gate")
        gates = jnp.exp(logits + log_remainder(logits)[..., None])

        weights = jnp.stack([gates, jnp.exp(log_mass) / 8], axis=2).astype(x.dtype)
        changed, whole = jnp.unstack(weights @ x.reshape(tokens.shape), axis=2)
        return jnp.stack([changed[:, 0], whole.sum(1), changed[:, 1]], axis=1), gates


class _Attention(nn.Module):
    """Pre-LN self-attention with a bias for each key. It starts as the identity."""

    @nn.compact
    def __call__(self, x: jax.Array, bias: jax.Array) -> jax.Array:
        width = x.shape[-1]
        parts = Dense(3 * width, name="inputs")(nn.LayerNorm(name="norm")(x))
        queries, keys, values = jnp.split(split_heads(parts, 3 * _HEADS), 3, axis=1)
        scores = queries @ keys.mT * (width // _HEADS) ** -0.5 + bias[:, None, None]
        attended = (softmax(scores).astype(x.dtype) @ values).swapaxes(1, 2).reshape(x.shape)
        return x + Dense(width, kernel_init=_zeros, name="output")(attended)


class _FeedForward(nn.Module):
    """A pre-LN residual MLP. It starts as the identity."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        hidden = nn.relu(Dense(2 * x.shape[-1], name="hidden")(nn.LayerNorm(name="norm")(x)))
        return x + Dense(x.shape[-1], kernel_init=_zeros, name="output")(hidden)


def _other(x: jax.Array) -> jax.Array:
    return x[:, ::-1]


def _of_other(x: jax.Array) -> jax.Array:
    """Values `[B, 2, S]` of the other image's slots, as the columns of `[B, 2, 1, S]`."""
    return _other(x)[..., None, :]
