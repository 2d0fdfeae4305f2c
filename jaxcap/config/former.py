"""`custom/change` was a VACC in release 0.1.0, and stays one for what was written against that."""

from collections.abc import Mapping, Sequence

from jaxcap.config.sources import SHIPPED, Setting, read_layers
from jaxcap.files import as_path, exists

_FILE, _FORMERLY = SHIPPED / "custom" / "change.yaml", SHIPPED / "custom" / "change_vacc.yaml"
_NEWER_MODELS = ("slotmatch", "dirl")
_KEYS_OF_VACC = {
    "loss.cycle",
    "loss.sparsity",
    "model.cycle_inputs",
    "model.embedding_relu",
    "model.fused_difference",
    "model.gate_channels",
    "model.gate_norm",
    "model.match_channels",
    "model.viewpoint_encoding",
}


def as_intended(layers: Sequence[dict[str, Setting]]) -> list[dict[str, Setting]]:
    """Puts the former config in its place if a later layer needs another model than today's."""
    names = [layer["model.name"] for layer in layers if "model.name" in layer]
    if len(names) > 1 and names[-1].text in _NEWER_MODELS:
        return list(layers)
    for place, layer in enumerate(layers):
        name, later = layer.get("model.name"), layers[place + 1 :]
        is_the_file = name and name.place.startswith(f"{_FILE},")
        if name and is_the_file and any(_needs_other_model(each, name.text) for each in later):
            return [*layers[:place], *read_layers(_FORMERLY), *later]
    return list(layers)


def _needs_other_model(layer: Mapping[str, Setting], model: str | None) -> bool:
    names = [layer.get("model.name")]
    start = layer.get("train.init_from")
    if start and start.text and exists(file := as_path(start.text) / "config.yaml"):
        names.append(read_layers(file)[-1].get("model.name"))
    return bool(_KEYS_OF_VACC & layer.keys()) or any(name and name.text != model for name in names)
