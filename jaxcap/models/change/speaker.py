"""VACC's caption generator, Eq. 11 to 15, which is DUDA's dynamic speaker.

Shapes: B pairs, M vectors of width D, K captions, T tokens, E embedding size, V words.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcap.models.captioner import Decoded

LSTMState = tuple[jax.Array, jax.Array]  # Cell and output, each [B, K, D].
SpeakerState = tuple[LSTMState, LSTMState]


class Speaker(nn.Module):
    """One LSTM chooses which of the encoder's vectors to look at; a second one speaks."""

    vocabulary_size: int
    width: int = 512
    embedding_size: int = 300
    dropout: float = 0.0
    embedding_relu: bool = False  # DUDA has one; VACC's equations do not.

    def setup(self) -> None:
        self.embed = nn.Embed(
            self.vocabulary_size, self.embedding_size, embedding_init=nn.initializers.normal(1.0)
        )
        self.total = nn.Dense(self.width)
        self.steps = nn.scan(
            _Step,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=(2, nn.broadcast, nn.broadcast),
            out_axes=2,
        )(self.width)
        self.logits = nn.Dense(self.vocabulary_size)
        self.drop = nn.Dropout(self.dropout)

    def __call__(
        self,
        vectors: jax.Array,
        tokens: jax.Array,
        state: SpeakerState | None = None,
        *,
        train: bool = False,
    ) -> Decoded:
        """Reads `tokens [B, K, T]` about `vectors [B, M, D]`, from `state` or from the start."""
        pairs, count, _ = tokens.shape
        total = nn.relu(self.total(vectors.reshape(pairs, 1, -1)))  # Eq. 11
        total = self.drop(jnp.repeat(total, count, axis=1), not train)
        words = self.embed(tokens)
        words = self.drop(nn.relu(words) if self.embedding_relu else words, not train)
        state = self.start_state(pairs, count) if state is None else state
        state, (outputs, alpha) = self.steps(state, words, total, vectors)
        logits = self.logits(self.drop(outputs, not train))  # Eq. 15
        return Decoded(logits, state, {"vectors": alpha})

    @nn.nowrap
    def start_state(self, pairs: int, count: int) -> SpeakerState:
        zeros = jnp.zeros((pairs, count, self.width))
        return (zeros, zeros), (zeros, zeros)


class _Step(nn.Module):
    width: int

    @nn.compact
    def __call__(
        self, state: SpeakerState, word: jax.Array, total: jax.Array, vectors: jax.Array
    ) -> tuple[SpeakerState, tuple[jax.Array, jax.Array]]:
        lstm1 = nn.OptimizedLSTMCell(self.width, name="lstm1")
        lstm2 = nn.OptimizedLSTMCell(self.width, name="lstm2")
        state1, state2 = state
        state1, h1 = lstm1(state1, jnp.concatenate([total, state2[1]], axis=-1))  # Eq. 12
        alpha = nn.softmax(nn.Dense(vectors.shape[1], name="attention")(h1))  # Eq. 13
        attended = jnp.einsum("bkm,bmd->bkd", alpha, vectors)
        state2, h2 = lstm2(state2, jnp.concatenate([attended, word], axis=-1))  # Eq. 14
        return (state1, state2), (h2, alpha)
