"""The papers' losses as pure functions. Each returns unreduced values."""

from jaxcap.losses.change import cycle_loss, sparsity_loss
from jaxcap.losses.distinctive import (
    adaptive_weight,
    distinctive_word_loss,
    distinctive_words,
    memory_classification_loss,
)
from jaxcap.losses.tokens import cross_entropy

__all__ = [
    "adaptive_weight",
    "cross_entropy",
    "cycle_loss",
    "distinctive_word_loss",
    "distinctive_words",
    "memory_classification_loss",
    "sparsity_loss",
]
