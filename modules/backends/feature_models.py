"""The back end whose frozen features concepts are taught on."""

from visprog import Backend

from .lazy import HUB, lazy

dinov2_features = Backend(
    "features",
    "dinov2",
    lazy("vision.features:DinoFeatures"),
    model="facebook/dinov2-small",
    default=True,
    licence="Apache-2.0",
    store=HUB,
)
