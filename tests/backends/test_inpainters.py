import base64
import email
import io
import json

import numpy as np
import PIL.Image
import pytest
from loopback import Loopback, Reply, fault

from scripted import picture, scripted_engine

PROGRAM = 'replace(find("spoon"), "a fork")'
SPOON, AROUND = np.s_[70:90, 130:180], np.s_[66:94, 126:184]


def replaced(model, **options):
    settings = {"models": {"inpainter": model}, "options": {"inpainter": options}, "cache": False}
    return scripted_engine(settings=settings).run(PROGRAM, picture())


def assert_only_the_spoon_changed(result):
    assert result.status == "ok", result.error
    changed = (result.image.array != picture()).any(-1)
    assert changed[SPOON].all()
    changed[AROUND] = False
    assert not changed.any()


def fields(request):
    form = email.message_from_bytes(
        f"Content-Type: {request.headers['content-type']}\n\n".encode() + request.body
    )
    return {
        p.get_param("name", header="content-disposition"): p.get_payload(decode=True)
        for p in form.get_payload()
    }


def paint_green(request):
    """As the API does: where the mask is transparent."""
    image, mask = (PIL.Image.open(io.BytesIO(fields(request)[name])) for name in ("image", "mask"))
    buffer = io.BytesIO()
    PIL.Image.composite(image, PIL.Image.new("RGB", image.size, "lime"), mask).save(buffer, "PNG")
    return Reply({"created": 0, "data": [{"b64_json": base64.b64encode(buffer.getvalue()).decode()}]})


def test_the_images_api_paints_the_hole():
    with Loopback(paint_green) as server:
        result = replaced("openai:painter", url=server.url)
    assert_only_the_spoon_changed(result)
    assert np.abs(result.image.array[SPOON] - np.array([0, 255, 0])).max() < 8
    (request,) = server.requests
    assert request.path == "/v1/images/edits"
    assert (fields(request)["model"], fields(request)["prompt"]) == (b"painter", b"a fork")


def test_a_model_that_sends_a_link_is_asked_for_the_bytes():
    with Loopback(Reply({"created": 0, "data": [{"url": "elsewhere"}]}), paint_green) as server:
        assert_only_the_spoon_changed(replaced("openai:painter", url=server.url))
    assert fields(server.requests[1])["response_format"] == b"b64_json"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (fault(401, "Bad key"), "refused the key"),
        (fault(400, "Rejected by the safety system"), "safety system"),
        (Reply({"data": []}), "no usable image"),
        (Reply({"data": [{"b64_json": "bm90IGFuIGltYWdl"}]}), "no usable image"),
    ],
)
def test_a_fault_of_the_images_api_gives_its_cause_and_no_image(reply, message):
    with Loopback(reply) as server:
        result = replaced("openai:painter", url=server.url)
    assert message in result.error
    assert result.image is None


@pytest.fixture
def tiny_pipeline(tmp_path, request):
    """Stable Diffusion's inpainting layout, with a few thousand random weights."""
    diffusers = pytest.importorskip("diffusers", reason="needs the inpaint extra")
    import torch
    import transformers

    torch.manual_seed(0)
    small = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
    (tmp_path / "vocab.json").write_text(json.dumps({"<|startoftext|>": 0, "<|endoftext|>": 1, "a</w>": 2}))
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    text = transformers.CLIPTextConfig(
        vocab_size=3,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    diffusers.StableDiffusionInpaintPipeline(
        vae=diffusers.AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2, **small
        ),
        unet=diffusers.UNet2DConditionModel(
            sample_size=64,
            in_channels=9,
            cross_attention_dim=8,
            attention_head_dim=2,
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
            **small,
        ),
        text_encoder=transformers.CLIPTextModel(text),
        tokenizer=transformers.CLIPTokenizer.from_pretrained(tmp_path, model_max_length=16),
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(tmp_path / "pipeline", variant=request.param)
    return tmp_path / "pipeline"


@pytest.mark.models
@pytest.mark.parametrize("tiny_pipeline", [None, "fp16"], indirect=True)  # the default has only fp16 files
def test_diffusers_paints_the_hole_and_follows_its_seed(tiny_pipeline):
    first, again, other = (
        replaced(f"diffusers:{tiny_pipeline}", size=32, steps=2, seed=n) for n in (0, 0, 1)
    )
    assert_only_the_spoon_changed(first)
    assert first.image.digest == again.image.digest != other.image.digest
