"""Searching for captions, one token at a time. A model is only a `step` function here."""

from jaxcap.decoding.beam import beam_search
from jaxcap.decoding.common import Hypotheses
from jaxcap.decoding.sampling import greedy_search, sample

__all__ = ["Hypotheses", "beam_search", "greedy_search", "sample"]
