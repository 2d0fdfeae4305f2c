"""The floor of flickr8k_table1.yaml: an FC that is shown the same nothing for every photo."""

from jaxcap.models import Encoding, FCCaptioner, Inputs


class BlindFC(FCCaptioner):
    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        return super().encode(inputs.replace(features=0 * inputs.features), train=train)
