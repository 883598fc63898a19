"""Why a file cannot be used as an image or a video."""

import re

from ... import limits

HEIF = rb"....ftyp(hei[cmsx]|hev[cmsx]|mif1|msf1)"
IMAGE_SIGNATURE = rb"\xff\xd8|\x89PNG|GIF8|RIFF....WEBP|II[*+]\0|MM\0[*+]|BM....\0{4}|....ftypavi[fs]|" + HEIF
_OTHER_FILES = {
    rb"%PDF": "a PDF document",
    rb"%!|\xc5\xd0\xd3\xc6": "PostScript (EPS), which only an outside program can draw",
    rb"(?i:\s*<(!doctype html|html))": "a web page",
    rb"\s*<.*\bsvg\b|\s*<svg": "an SVG drawing",
    rb"\xff\x0a|....JXL ": "JPEG XL, which is not supported",
    rb"....ftyp|\x1aE\xdf\xa3|RIFF....AVI ": "a video, which visprog batch and visprog search take",
    rb"PK\x03\x04|\x1f\x8b": "an archive",
    rb"version https://git-lfs": "a Git LFS pointer (git lfs pull fetches the real file)",
}
DAMAGED = "the file is truncated or damaged. Copy or download it again."


class Unreadable(Exception):
    """Why an image cannot be used, as the end of a sentence that names it."""


def check_bytes(size: int) -> None:
    if not size:
        raise Unreadable("the file is empty (0 bytes).")
    if size > limits.MAX_IMAGE_BYTES:
        raise Unreadable(
            f"{size:,} bytes is over the limit of {limits.MAX_IMAGE_BYTES:,}. Scale it down first."
        )


def check_size(width: int, height: int) -> None:
    if not width or not height:
        raise Unreadable(f"it has no pixels ({width} x {height}).")
    if width * height > limits.MAX_PIXELS:
        raise too_large(f"{width:,} x {height:,} pixels is")


def too_large(subject: str) -> Unreadable:
    return Unreadable(f"{subject} over the limit of {limits.MAX_PIXELS:,} pixels. Scale it down first.")


def not_an_image(head: bytes) -> Unreadable:
    if re.match(IMAGE_SIGNATURE, head, re.DOTALL):
        return Unreadable(
            "the file is truncated or damaged, or is a rare variant of its format. Save it again."
        )
    for signature, kind in _OTHER_FILES.items():
        if re.match(signature, head, re.DOTALL):
            return Unreadable(f"it is {kind}. Give an image such as a JPEG or PNG.")
    return Unreadable(
        "it is not an image in a supported format (JPEG, PNG, HEIC, AVIF, WebP, TIFF, GIF, BMP)."
    )
