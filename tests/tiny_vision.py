"""Vision models with random weights, small enough to build in a test. Each builder fills a folder."""

import atexit
import functools
import importlib.util
import shutil
import string
import tempfile
from pathlib import Path

import numpy as np
import pytest

from visprog import Backend, BackendConfig, Image
from visprog_modules.backends import declarations

SCRATCH = Path(tempfile.mkdtemp(prefix="visprog-tests-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)

PHOTOS = Path(__file__).parents[1] / "examples" / "photos"
CLASSES = {0: "N/A", 1: "cat", 2: "dog"}
_LAYERS = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
_DETR = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
}


def load(role, name, model=None, precision="auto", cache=SCRATCH, url=None, **options):
    """A built-in back end. `model` is a name, a path, or one of the builders here."""
    declared = [b for b in vars(declarations).values() if isinstance(b, Backend)]
    (backend,) = [b for b in declared if (b.role, b.name) == (role, name)]
    model = built(model) if callable(model) else model or backend.model
    return backend.load(BackendConfig(str(model), cache, "cpu", precision, url, 5, options))


@functools.cache
def built(builder):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    torch.manual_seed(0)
    folder = SCRATCH / builder.__name__
    folder.mkdir(exist_ok=True)
    parts = builder(transformers, folder)
    if isinstance(parts, Path):
        return parts
    for part in parts:
        part.save_pretrained(folder)
    return folder


def noise(width, height, seed=0):
    return Image(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8))


def _tokenizer(tf, **settings):
    marks = {
        0: "[PAD]",
        100: "[UNK]",
        101: "[CLS]",
        102: "[SEP]",
        103: "[MASK]",
        1012: ".",
        1029: "?",
    }  # BERT's
    pieces = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    words = dict(enumerate(pieces, 1)) | marks
    return tf.BertTokenizer(vocab={words.get(n, f"w{n}"): n for n in range(1030)}, **settings)


def _shaken(model):
    """Fresh weights are nearly constant, and would hide a graph that mixed two of them up."""
    for name, weights in model.named_parameters():
        if weights.ndim > 1 and "positional_embedding" not in name:
            weights.data.normal_(0, weights[0].numel() ** -0.5)
        else:
            weights.data.add_(weights.new_empty(weights.shape).normal_(0, 0.1))
    return model


def _resnet(tf, stages):
    return tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16, 16, 32], depths=[1] * 4, out_indices=stages)


def detr(tf, _):
    config = tf.DetrConfig(backbone_config=_resnet(tf, [4]), num_queries=8, id2label=CLASSES, **_DETR)
    processor = tf.DetrImageProcessor(size={"shortest_edge": 96, "longest_edge": 160})
    return tf.DetrForObjectDetection(config), processor


def rt_detr(tf, _):
    config = tf.RTDetrConfig(
        backbone_config=_resnet(tf, [2, 3, 4]),
        encoder_in_channels=[16, 16, 32],
        encoder_hidden_dim=32,
        decoder_in_channels=[32] * 3,
        num_queries=8,
        id2label=CLASSES,
        **_DETR,
    )
    return tf.RTDetrForObjectDetection(config), tf.RTDetrImageProcessor(size={"height": 96, "width": 96})


def framed_rt_detr(tf, folder):
    """As fine-tuning recipes leave it: with Pascal VOC's names, and images fitted into a padded frame."""
    model, _ = rt_detr(tf, folder)
    model.config.id2label = {0: "tvmonitor", 1: "diningtable", 2: "pottedplant"}
    frame = {"size": {"max_height": 128, "max_width": 128}, "pad_size": {"height": 128, "width": 128}}
    return model, tf.RTDetrImageProcessor(**frame, do_pad=True)


def owlv2(tf, _):
    text = {
        **_LAYERS,
        "vocab_size": 1030,
        "max_position_embeddings": 16,
        "bos_token_id": 101,
        "eos_token_id": 102,
    }
    config = tf.Owlv2Config(text_config=text, vision_config={**_LAYERS, "image_size": 64}, projection_dim=64)
    images = tf.Owlv2ImageProcessor(size={"height": 64, "width": 64})
    return _shaken(tf.Owlv2ForObjectDetection(config)), tf.Owlv2Processor(images, _tokenizer(tf))


def grounding_dino(tf, _):
    swin = tf.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, window_size=2, out_indices=[2, 3, 4])
    text = tf.BertConfig(**_LAYERS, vocab_size=1030)
    config = tf.GroundingDinoConfig(
        backbone_config=swin, text_config=text, num_queries=8, max_text_len=16, **_DETR
    )
    images = tf.GroundingDinoImageProcessor(size={"shortest_edge": 160, "longest_edge": 1600})
    return tf.GroundingDinoForObjectDetection(config), tf.GroundingDinoProcessor(images, _tokenizer(tf))


def siglip(tf, _):
    text = {**_LAYERS, "vocab_size": 1030, "max_position_embeddings": 16}
    config = tf.SiglipConfig(text_config=text, vision_config={**_LAYERS, "image_size": 64})
    tokenizer = _tokenizer(tf, model_input_names=["input_ids"])
    return _shaken(tf.SiglipModel(config)), tf.SiglipImageProcessor(), tokenizer


def clip(tf, _):
    text = {**_LAYERS, "vocab_size": 1030, "bos_token_id": 101, "eos_token_id": 102}
    config = tf.CLIPConfig(text_config=text, vision_config={**_LAYERS, "image_size": 64})
    tokenizer = _tokenizer(tf, model_input_names=["input_ids", "attention_mask"])
    return tf.CLIPModel(config), tf.CLIPImageProcessor(), tokenizer


def blip(tf, _):
    text = {**_LAYERS, "vocab_size": 1030, "bos_token_id": 104, "encoder_hidden_size": 64}
    config = tf.BlipConfig(text_config=text, vision_config={**_LAYERS, "image_size": 64})
    return _shaken(tf.BlipForQuestionAnswering(config)), tf.BlipImageProcessor(), _tokenizer(tf)


def smolvlm(tf, _):
    from tokenizers import Tokenizer, decoders, models

    marks = ["<fake_token_around_image>", "<image>", "<end_of_utterance>", "<global-img>", "<unk>"]
    letters = Tokenizer(
        models.BPE({c: n for n, c in enumerate([*marks, *string.printable])}, [], unk_token="<unk>")
    )
    letters.decoder = decoders.Fuse()
    letters.add_special_tokens(marks)
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=letters, eos_token=marks[2], pad_token=marks[2])
    template = (
        "User:{% for part in messages[0].content %}{{ part.text if part.type == 'text' else '<image>' }}"
        "{% endfor %}<end_of_utterance>Assistant:"
    )
    sizes = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 64}}
    processor = tf.Idefics3Processor(
        tf.Idefics3ImageProcessor(**sizes), tokenizer, image_seq_len=4, chat_template=template
    )
    text = {**_LAYERS, "model_type": "llama", "vocab_size": 105, "num_key_value_heads": 1, "pad_token_id": 2}
    vision = {**_LAYERS, "image_size": 64, "patch_size": 16}
    config = tf.Idefics3Config(text_config=text, vision_config=vision, image_token_id=1, pad_token_id=2)
    return _shaken(tf.Idefics3ForConditionalGeneration(config)).bfloat16(), processor


def sam(tf, _):
    vision = {
        **_LAYERS,
        "mlp_dim": 64,
        "output_channels": 32,
        "num_pos_feats": 16,
        "global_attn_indexes": [1],
    }
    decoder = {"hidden_size": 32, "mlp_dim": 32, "num_attention_heads": 2, "iou_head_hidden_dim": 32}
    config = tf.SamConfig(
        vision_config=vision, prompt_encoder_config={"hidden_size": 32}, mask_decoder_config=decoder
    )
    model = _shaken(tf.SamModel(config))
    model.shared_image_embedding.positional_embedding.data.normal_()
    model.mask_decoder.iou_prediction_head.proj_out.bias.data.fill_(2)
    return (model,)


def depth_anything(tf, _, kind="relative"):
    layers = {**_LAYERS, "num_hidden_layers": 4}
    dino = tf.Dinov2Config(**layers, image_size=56, out_indices=[1, 2, 3, 4], reshape_hidden_states=False)
    config = tf.DepthAnythingConfig(
        backbone_config=dino,
        reassemble_hidden_size=64,
        neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8,
        depth_estimation_type=kind,
    )
    images = tf.DPTImageProcessor(
        size={"height": 56, "width": 56}, keep_aspect_ratio=True, ensure_multiple_of=14
    )
    return _shaken(tf.DepthAnythingForDepthEstimation(config)), images


def metric_depth_anything(tf, folder):
    return depth_anything(tf, folder, "metric")


def yolo(_, folder):
    """A YOLO segmenter, saved as a user's own .pt file."""
    package = importlib.util.find_spec("ultralytics") or pytest.skip("needs the yolo extra")
    layout = Path(package.origin).parent / "cfg/models/26/yolo26-seg.yaml"
    detector = load("detector", "ultralytics", shutil.copy(layout, folder / "yolo26n-seg.yaml"))
    with detector._contained():
        detector._model.save(folder / "own.pt")
    return folder / "own.pt"


def meta_sam(_, folder):
    """The real default SAM, under the names that segment-anything gives its tensors."""
    import re

    import torch
    from safetensors.torch import load_file

    from visprog_modules.backends.loading.hub import fetch

    pytest.importorskip("segment_anything", reason="needs the sam extra")
    renames = {
        r"vision_encoder\.layers": "image_encoder.blocks",
        r"vision_encoder": "image_encoder",
        r"patch_embed\.projection": "patch_embed.proj",
        r"neck\.conv(\d)": lambda m: f"neck.{2 * int(m[1]) - 2}",
        r"neck\.layer_norm(\d)": lambda m: f"neck.{2 * int(m[1]) - 1}",
        r"mask_embed\.conv(\d)": lambda m: f"mask_downscaling.{3 * int(m[1]) - 3}",
        r"mask_embed\.layer_norm(\d)": lambda m: f"mask_downscaling.{3 * int(m[1]) - 2}",
        r"upscale_conv(\d)": lambda m: f"output_upscaling.{3 * int(m[1]) - 3}",
        r"upscale_layer_norm": "output_upscaling.1",
        r"layer_norm": "norm",
        r"\.point_embed\.": ".point_embeddings.",
        r"(mlps\.\d|head)\.layers\.0": r"\1.layers.1",
        r"proj_in": "layers.0",
        r"proj_out": "layers.2",
        r"shared_image_embedding.*": "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
    }
    weights = load_file(fetch(declarations.transformers_segmenter.model) / "model.safetensors")
    for pattern, replacement in renames.items():
        weights = {re.sub(pattern, replacement, name): tensor for name, tensor in weights.items()}
    torch.save(weights, folder / "sam.pth")
    return folder / "sam.pth"
