"""What a dataset holds and what is wrong with it, found without JAX and without training."""

from jaxcap.checking.findings import Findings, check_dataset
from jaxcap.checking.settings import load_settings

__all__ = ["Findings", "check_dataset", "load_settings"]
