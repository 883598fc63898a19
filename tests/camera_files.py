"""Small raw files and videos, made as a camera would make them."""

from pathlib import Path

import av
import numpy as np
import PIL.Image
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2


def raw_file(path, orientation=1):
    """A DNG of 96 x 64 sensor cells, which saw red on the left and blue on the right."""
    cells = np.full((64, 96), 500, np.uint16)
    cells[0::2, 0:48:2] = cells[1::2, 49::2] = 40_000
    tags = ImageFileDirectory_v2()
    for tag, value in {
        Base.Make: "Test",
        Base.Model: "Camera",
        Base.DateTime: "2024:05:03 14:02:11",
        Base.Orientation: orientation,
        Base.DNGVersion: b"\x01\x04\0\0",
        Base.CFARepeatPatternDim: (2, 2),
        33422: b"\0\x01\x01\x02",  # TIFF's CFAPattern: red, green, green, blue
    }.items():
        tags[tag] = value
    PIL.Image.fromarray(cells).save(path, "TIFF", tiffinfo=tags)
    grey, mosaic = (b"\x06\x01\x03\0\x01\0\0\0" + kind.to_bytes(2, "little") for kind in (1, 32803))
    Path(path).write_bytes(Path(path).read_bytes().replace(grey, mosaic))  # Pillow writes no such TIFF
    return Path(path)


def video_file(
    path, frames, rate=2, codec="libx264", rotation=0, mirrored=False, stamps=None, tuning=None, **options
):
    """`frames` are RGB arrays as stored. A player turns them anticlockwise by `rotation` degrees."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    quality = {"crf": "8"} if codec.startswith("lib") else {"qmax": "2"}
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate, options={"g": "8", **quality, **(tuning or {})})
        coder = stream.codec_context
        coder.height, coder.width = frames[0].shape[:2]
        coder.pix_fmt = "rgb24" if codec.endswith("rgb") else "yuv420p"
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for stamp, pixels in zip(stamps or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)
