"""Scores for any model's captions. Nothing here knows of models, JAX or TensorFlow."""

from jaxcap.metrics.names import LOWER_IS_BETTER, METRICS, default_metrics
from jaxcap.metrics.scoring import Scores, score, score_in_detail

__all__ = ["LOWER_IS_BETTER", "METRICS", "Scores", "default_metrics", "score", "score_in_detail"]
