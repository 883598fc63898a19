"""Scripted back ends that really look at the pixels, so that crops and edits change what they say.

A picture is coloured rectangles on white. Each kind of object has one exact colour, listed in PALETTE.
"""

import re
import zlib

import cv2
import numpy as np

from visprog import Box, Completion, Detections, Engine, Image, Look, Mask, Region, Settings

PALETTE = {
    "cup": (200, 30, 30),
    "spoon": (30, 30, 200),
    "person": (30, 160, 30),
    "dog": (130, 80, 20),
    "bus": (230, 210, 20),
    "lantern": (240, 130, 200),  # not one of the detector's classes
}
COLOURS = {
    "cup": "red",
    "spoon": "blue",
    "person": "green",
    "dog": "brown",
    "bus": "yellow",
    "lantern": "pink",
}
CLASSES = ("cup", "spoon", "person", "dog", "bus", "cat")
TABLE = [("cup", (10, 20, 50, 60)), ("cup", (70, 20, 100, 50)), ("spoon", (130, 70, 180, 90))]


def picture(things=TABLE, size=(200, 120)):
    """An RGB array that shows each (kind, (x0, y0, x1, y1))."""
    array = np.full((size[1], size[0], 3), 255, np.uint8)
    for kind, (x0, y0, x1, y1) in things:
        array[y0:y1, x0:x1] = PALETTE[kind]
    return array


def picture_file(path, things=TABLE, size=(200, 120)):
    Image(picture(things, size)).save(path)
    return path


def blobs(image):
    """The (kind, mask) of every object in an image, largest first."""
    found = []
    for kind, colour in PALETTE.items():
        near = cv2.inRange(image.array, np.subtract(colour, 11), np.add(colour, 11))
        if not near.any():
            continue
        count, labels = cv2.connectedComponents(near)
        whole = Box(0, 0, image.width, image.height)
        found += [(kind, Mask.from_bitmap(labels == n, whole)) for n in range(1, count)]
    return sorted((blob for blob in found if blob[1].area >= 9), key=lambda blob: -blob[1].area)


def embedded(text):
    """A unit vector that stands for the words of a text."""
    words = set(re.findall(r"[a-z]+", text.lower())) - {"a", "an", "photo", "of"} or {"nothing"}
    vector = sum(np.random.default_rng(zlib.crc32(word.encode())).normal(size=512) for word in sorted(words))
    return (vector / np.linalg.norm(vector)).astype(np.float32)


class Counting:
    """Keeps what it was asked in `calls`."""

    def __init__(self):
        self.calls = []


class ScriptedLLM(Counting):
    """Replies in order (the last one repeats), or by question when given a dict."""

    def __init__(self, *replies):
        super().__init__()
        self.replies = replies

    def complete(self, prompt):
        self.calls.append(prompt)
        reply = self.replies[min(len(self.calls), len(self.replies)) - 1]
        if isinstance(reply, dict):
            reply = reply.get(prompt.request, "I do not know.")
        if isinstance(reply, Exception):
            raise reply
        return reply if isinstance(reply, Completion) else Completion(reply)


class ScriptedDetector(Counting):
    def __init__(self, score=0.999):
        super().__init__()
        self.score = score

    def vocabulary(self):
        return CLASSES

    def detect(self, images, phrases=()):
        self.calls += images
        results = []
        for image in images:
            found = [(kind, mask.box) for kind, mask in blobs(image) if kind in CLASSES]
            scores = np.array([[self.score * (kind == name) for name in CLASSES] for kind, _ in found])
            boxes = np.array([box for _, box in found], float).reshape(-1, 4)
            results.append(Detections(boxes, scores.reshape(-1, len(CLASSES)), CLASSES))
        return results


class ScriptedOpenDetector(Counting):
    """A box embeds as its kind, and a phrase as its last word. `logit` is that of a box for its own kind."""

    def __init__(self, logit=3.0):
        super().__init__()
        self.logit = logit

    def look(self, images, whole=False):
        self.calls += images
        return [self._look(blobs(image)) for image in images]

    def embed_phrases(self, phrases):
        return [embedded(phrase.split()[-1]) for phrase in phrases]

    def _look(self, found):
        kinds, ones = tuple(kind for kind, _ in found), np.ones(len(found), np.float32)
        boxes = np.array([mask.box for _, mask in found], np.float32).reshape(-1, 4)
        embeddings = np.rint(127 * np.reshape(self.embed_phrases(kinds), (-1, 512))).astype(np.int8)
        return Look(boxes, embeddings, ones * (self.logit / 15 - 1), ones * 15, kinds, ones * self.logit, 0.1)


class NoFaces:
    def faces(self, images):
        return [Detections(np.zeros((0, 4)), np.zeros((0, 1)), ("face",)) for _ in images]


class ScriptedSegmenter(Counting):
    def segment(self, boxes, image):
        self.calls.append(image)
        masks = [mask for _, mask in blobs(image)]
        best = [max(masks, key=lambda mask: mask.box.iou(box), default=None) for box in boxes]
        return [Region(m, 0.95) if m and m.box.iou(box) else None for m, box in zip(best, boxes, strict=True)]

    def propose(self, images):
        self.calls += images
        return [[Region(mask, 0.95) for _, mask in blobs(image)] for image in images]


class ScriptedMatcher(Counting):
    """A crop embeds as the name and colour of its largest object, and a text as its words."""

    def embed_images(self, images):
        self.calls += images
        kinds = [next((kind for kind, _ in blobs(image)), None) for image in images]
        return [embedded(f"{COLOURS[kind]} {kind}" if kind else "plain surface") for kind in kinds]

    def embed_texts(self, texts):
        return [embedded(text) for text in texts]

    def logit_scale(self):
        return 30.0


class ScriptedVQA(Counting):
    """Gives `answers[question]` (text, or probabilities by answer); otherwise goes by the objects in view."""

    def __init__(self, answers=None):
        super().__init__()
        self.answers = answers or {}

    def answer(self, queries, top=1):
        self.calls += queries
        return [dict(list(self._answer(*query).items())[:top]) for query in queries]

    def choose(self, queries, options):
        self.calls += queries
        weights = [{o: self._answer(*query).get(o, 0.0) + 1e-3 for o in options} for query in queries]
        return [{option: w / sum(each.values()) for option, w in each.items()} for each in weights]

    def write(self, queries, max_tokens=64):
        self.calls += queries
        seen = [" and ".join(f"a {COLOURS[kind]} {kind}" for kind, _ in blobs(q.image)) for q in queries]
        return [
            Completion(self.answers.get(q.question) or f"There is {things or 'nothing'}.", probability=0.5)
            for q, things in zip(queries, seen, strict=True)
        ]

    def _answer(self, image, question):
        if question in self.answers:
            given = self.answers[question]
            return given if isinstance(given, dict) else {given: 0.9}
        kinds, words = [kind for kind, _ in blobs(image)], set(re.findall(r"[a-z]+", question.lower()))
        if question.startswith("How many"):
            return {str(sum(f"{kind}s" in words for kind in kinds)): 0.9}
        if question.startswith("What"):
            return {(COLOURS[kinds[0]] if "color" in words else kinds[0]) if kinds else "nothing": 0.9}
        named = words & {*PALETTE, *CLASSES, *COLOURS.values()}
        yes = named and named <= {*kinds, *(COLOURS[kind] for kind in kinds)}
        return {"yes": 0.95, "no": 0.05} if yes else {"no": 0.95, "yes": 0.05}


def scripted_engine(*replies, modules=(), settings=None, **backends):
    """An engine on scripted back ends, whose LLM gives `replies`. They are in `engine.models.loaded`."""
    defaults = {
        "llm": ScriptedLLM(*replies or ["count(find('cup'))"]),
        "detector": ScriptedDetector(),
        "open_detector": ScriptedOpenDetector(),
        "segmenter": ScriptedSegmenter(),
        "matcher": ScriptedMatcher(),
        "vqa": ScriptedVQA(),
    }
    defaults["vlm"] = backends.get("vqa", defaults["vqa"])
    return Engine(Settings.load(**settings or {}), modules=modules, backends=defaults | backends)
