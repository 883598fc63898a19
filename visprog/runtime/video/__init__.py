"""Running, on a video, modules that were written for one picture."""
