"""Networks that turn pixels into features: published ones, and a user's own."""

from collections.abc import Mapping
from typing import Any

from jaxcap.backbones import dinov2, resnet, siglip, smolvlm
from jaxcap.backbones.base import FAMILIES, Backbone, BackboneSettings, PublishedBackbone
from jaxcap.base.errors import InputError
from jaxcap.base.imports import import_named, is_address
from jaxcap.base.weights import find_weights

__all__ = ["Backbone", "BackboneSettings", "open_backbone"]

# ResNet comes last, since it takes whatever tensors the others do not recognise.
_PUBLISHED: tuple[type[PublishedBackbone], ...] = (
    dinov2.DinoV2Backbone,
    smolvlm.SmolVLMBackbone,
    siglip.SiglipBackbone,
    resnet.ResNetBackbone,
)


def open_backbone(settings: BackboneSettings, revision: str | None = None) -> Backbone:
    """The backbone that `settings` names. `revision` is its commit, if it is on the Hub."""
    if is_address(settings.name):
        return _own_class(settings.name)(settings)

    def check(config: Mapping[str, Any]) -> None:
        if not (family := next((f for f in _PUBLISHED if f.is_described_by(config)), None)):
            kind = config.get("architecture") or config.get("model_type") or "unknown"
            raise InputError(f"jaxcap cannot run {settings.name}, of the kind {kind}. {FAMILIES}")
        family.check_settings(settings)

    weights = find_weights(settings.name, revision, before_download=check)
    return next(f for f in _PUBLISHED if f.recognises(weights))(settings, weights)


def _own_class(address: str) -> type[Backbone]:
    found = import_named(address, "features.backbone")
    is_backbone = isinstance(found, type) and issubclass(found, Backbone)
    if not is_backbone or found.__abstractmethods__ or issubclass(found, PublishedBackbone):
        raise InputError(
            f"features.backbone={address} must name a subclass of jaxcap.backbones.Backbone that "
            "defines apply(params, inputs)."
        )
    return found
