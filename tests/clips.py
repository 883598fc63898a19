"""Short videos of the scripted back ends' coloured rectangles."""

import av
import numpy as np
from camera_files import video_file

from scripted import picture

RATE = 10


def walker(kind, start, end, frames, size=(20, 30)):
    """Where a thing is in each frame of `frames`, going evenly from the corner `start` to `end`."""
    corners = np.linspace(start, end, len(frames)).round().astype(int).tolist()
    return {n: (kind, (x, y, x + size[0], y + size[1])) for n, (x, y) in zip(frames, corners, strict=True)}


def clip_file(path, *things, frames=40, **options):
    pictures = [picture([each[n] for each in things if n in each]) for n in range(frames)]
    return video_file(path, pictures, RATE, "libx264rgb", tuning={"crf": "0"}, **options)


def frames_of(path):
    """Each frame's time and pixels."""
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
