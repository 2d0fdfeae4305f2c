"""Searching for captions, one token at a time. A model is only a `step` function here."""

from jaxcap.decoding.common import Hypotheses
from jaxcap.decoding.searches import beam_search, greedy_search, sample

__all__ = ["Hypotheses", "beam_search", "greedy_search", "sample"]
