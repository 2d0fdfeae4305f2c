"""Features that were extracted elsewhere: one reader for each format, and their importer."""

from jaxcap.features.precomputed.bottom_up import is_bottom_up
from jaxcap.features.precomputed.importer import Importer, describe_recipe, is_precomputed

__all__ = ["Importer", "describe_recipe", "is_bottom_up", "is_precomputed"]
