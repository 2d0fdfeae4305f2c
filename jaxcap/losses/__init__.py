"""The papers' losses as pure functions. Each returns unreduced values."""

from jaxcap.losses.change import cycle_loss, sparsity_loss
from jaxcap.losses.dirl import contrast_loss, decorrelation_loss
from jaxcap.losses.distinctive import (
    adaptive_weight,
    distinctive_word_loss,
    distinctive_words,
    memory_classification_loss,
)
from jaxcap.losses.retrieval import hardest_negative_loss
from jaxcap.losses.self_critical import self_critical_loss
from jaxcap.losses.tokens import cross_entropy

__all__ = [
    "adaptive_weight",
    "contrast_loss",
    "cross_entropy",
    "cycle_loss",
    "decorrelation_loss",
    "distinctive_word_loss",
    "distinctive_words",
    "hardest_negative_loss",
    "memory_classification_loss",
    "self_critical_loss",
    "sparsity_loss",
]
