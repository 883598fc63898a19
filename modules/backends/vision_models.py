"""The back ends that look at images."""

from visprog import Backend

from .lazy import HUB, lazy

transformers_detector = Backend(
    "detector",
    "transformers",
    lazy("vision.detector:load"),
    model="facebook/detr-resnet-50",
    default=True,
    licence="Apache-2.0",
    store=HUB,
    version=3,
)

transformers_open_detector = Backend(
    "open_detector",
    "transformers",
    lazy("vision.open_detector:load"),
    model="google/owlvit-base-patch32",
    default=True,
    licence="Apache-2.0",
    store=HUB,
    profiles={"gpu": "google/owlv2-base-patch16-ensemble"},
)

transformers_matcher = Backend(
    "matcher",
    "transformers",
    lazy("vision.matcher:TransformersMatcher"),
    model="google/siglip-base-patch16-224",
    default=True,
    licence="Apache-2.0",
    store=HUB,
    profiles={"gpu": "google/siglip2-so400m-patch14-384"},
)

blip_vqa = Backend(
    "vqa",
    "blip",
    lazy("vision.blip:BlipVQA"),
    model="Salesforce/blip-vqa-base",
    default=True,
    licence="BSD-3-Clause",
    store=HUB,
)

transformers_segmenter = Backend(
    "segmenter",
    "transformers",
    lazy("vision.segmenter:load_transformers"),
    model="facebook/sam-vit-base",
    default=True,
    licence="Apache-2.0",
    store=HUB,
    profiles={"gpu": "facebook/sam-vit-huge"},
    version=2,
)

ultralytics_detector = Backend(
    "detector",
    "ultralytics",
    lazy("vision.yolo:UltralyticsDetector"),
    model="yolo26n-seg.pt",
    licence="AGPL-3.0",
    extra="yolo",
    package="ultralytics",
)

ultralytics_open_detector = Backend(
    "open_detector",
    "ultralytics",
    lazy("vision.yolo:PromptedDetector"),
    model="yoloe-26s-seg.pt",
    licence="AGPL-3.0",
    extra="yolo",
    package="ultralytics",
)

dinov2_features = Backend(
    "features",
    "dinov2",
    lazy("vision.features:DinoFeatures"),
    model="facebook/dinov2-small",
    default=True,
    licence="Apache-2.0",
    store=HUB,
)

# Its model is a .pth file that the user supplies.
meta_segmenter = Backend(
    "segmenter",
    "segment-anything",
    lazy("vision.segmenter:load_segment_anything"),
    licence="Apache-2.0",
    extra="sam",
    package="segment_anything",
    version=2,
)

transformers_vqa = Backend(
    "vqa",
    "transformers",
    lazy("vision.vlm:load_as_vqa"),
    version=2,
    model="HuggingFaceTB/SmolVLM-500M-Instruct",
    licence="Apache-2.0",
    store=HUB,
    profiles={"gpu": "Qwen/Qwen3-VL-4B-Instruct"},
)

openai_vqa = Backend("vqa", "openai", lazy("openai.vqa:EndpointVQA"), remote=True, version=2)

transformers_vlm = Backend(
    "vlm",
    "transformers",
    lazy("vision.vlm:TransformersVLM"),
    model="HuggingFaceTB/SmolVLM-500M-Instruct",
    default=True,
    licence="Apache-2.0",
    store=HUB,
)

openai_vlm = Backend("vlm", "openai", lazy("openai.vqa:EndpointVQA"), remote=True)

transformers_depth = Backend(
    "depth",
    "transformers",
    lazy("vision.depth:TransformersDepth"),
    model="depth-anything/Depth-Anything-V2-Small-hf",
    licence="Apache-2.0",
    store=HUB,
    profiles={"gpu": "depth-anything/Depth-Anything-V2-Small-hf"},  # the larger ones forbid commercial use
)
