"""The few immutable values that programs pass from step to step."""

# ruff: noqa: F401

from .convert import Scalar, canonical, normalise, to_number, to_text, to_truth
from .domain import Attribute, Domain, Perception
from .english import plural, singular, with_article
from .geometry import Box, Mask
from .groups import Answers, Images, Item, Items
from .image import Image
from .loading.loader import IMAGE_SUFFIXES, ImageSource, kept_exif
from .loading.unreadable import IMAGE_SIGNATURE
from .objects import Object, Objects
from .odds import logit, sigmoid, softmax
from .printed import Printed, printed, printed_in
from .scene import Scene, SceneObject
from .tracks import Track, clock, span_text, united
from .types import SCALARS, Type, type_of
from .uncertain import Uncertain, combine, plain
from .video.footage import Video
from .zones import Zone
