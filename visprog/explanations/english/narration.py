"""Each step in plain words."""

import re

from ...trace import ImageValue, Node, PlainValue, StepRecord, Trace
from ..facts.descriptions import Named
from ..facts.evidence import view
from ..facts.tracing import CROPS, EXTREMES, SPATIAL, Reader
from .noun_phrases import RELATIONS, images_of, in_image
from .sentences import Wording
from .spans import clipped, plain, quoted, sentence, shown, text, uncapitalised

# {0} and {1} are the step's sets of objects, or else the picture; {a} and {b} its other arguments, and
# {word} the first of those unquoted.
_MODULES = (
    {
        "faces FACEDET": "look for faces in {0}",
        "everything SEG": "outline and name everything in {0}",
        "segment": "outline {0}",
        "the": "settle on one of {0}",
        "count COUNT": "count {0}",
        "exists": "check whether {0} holds any object",
        "filter": "of {0}, keep those that match {a}",
        "where": "ask {a} about each of {0}, and keep those with a yes",
        "related": "of {0}, keep those {word} any of {1}",
        "same": "of {0}, keep those of the same {word} as {1}",
        "on_side": "of {0}, keep those in the {word} half",
        "side": "see which side {0} is on",
        "ask VQA": "ask {a} about {0}",
        "choose": "ask {a} about {0}, and take the likeliest of {b}",
        "query": "work out the {word} of {0}",
        "read": "read the text in {0}",
        "label": "name {0} from a list",
        "CLASSIFY": "give each name in a list to the best fit among {0}",
        "SELECT": "of {0}, select {a}",
        "list_of LIST": "ask the language model to list {a}",
        "side_by_side": "put the two images side by side",
        "decline": "decline a request that is not about the picture",
        "tag TAG": "label {0} on the picture",
        "blur": "blur {0}",
        "erase": "erase {0}",
        "cutout": "cut out {0}",
        "colorpop COLORPOP": "turn everything but {0} grey",
        "blur_background BGBLUR": "blur everything but {0}",
        "emoji EMOJI": "cover {0} with the emoji {a}",
        "replace REPLACE": "replace {0} with {a}",
        "candidates": "collect the likeliest answers",
        "clues": "gather visual clues",
        "judge": "choose the answer that the clues support best",
        "EVAL": "evaluate the expression",
        "RESULT": "give the result",
        "|": "join {0} and {1}",
        "&": "keep what is among both {0} and {1}",
        "without": "from {0}, take away {1}",
        "==": "check whether {a} equals {b}",
        "!=": "check whether {a} differs from {b}",
        "<": "check whether {a} is less than {b}",
        "<=": "check whether {a} is at most {b}",
        ">": "check whether {a} is more than {b}",
        ">=": "check whether {a} is at least {b}",
        "in": "check whether {a} is in the list",
        "and": "check whether both hold",
        "or": "check whether either holds",
        "xor": "check whether exactly one holds",
        "not": "take the opposite",
        "if": "choose a branch by the condition",
        "+": "add {a} and {b}",
        "-": "subtract {b} from {a}",
        "*": "multiply {a} by {b}",
        "/": "divide {a} by {b}",
        "//": "divide {a} by {b}, rounding down",
        "%": "take the remainder of {a} divided by {b}",
        "negative": "change the sign of {a}",
        "list": "make a list",
        "constant": "take the value as it is",
    }
    | {name: f"take the {name} of {{0}}" for name in EXTREMES}
    | {name: f"crop to the part {relation} {{0}}" for name, (relation, _) in CROPS.items()}
)
TEMPLATES = {name: words for names, words in _MODULES.items() for name in names.split()}
TEMPLATES["not in"] = "check whether {a} is missing from the list"
for _name in SPATIAL:
    _relation = _name.replace("_", " ")
    TEMPLATES[_name] = f"of {{0}}, keep those {RELATIONS.get(_relation, _relation)} {{1}}"


def narrate(trace: Trace) -> dict[str, str]:
    """What each step does, by its name."""
    reader, wording = Reader(trace), Wording(trace)
    return {step.name: plain(sentence(text(_narrate(step, reader, wording)))) for step in trace.steps}


def _narrate(step: StepRecord, reader: Reader, wording: Wording) -> str:
    def name_of(node: Node) -> str:
        if found := reader.sets.get(node.ref or ""):
            return plain(wording.subject(found)) + in_image(images_of(found))
        value = reader.trace.value_of(node.ref) if node.ref else node.value
        return shown(value.value) if isinstance(value, PlainValue) else clipped(node.ref or "the expression")

    seen = plain(wording.subject(view(step, reader)))
    template = TEMPLATES.get(step.module)
    if step.module in ("find", "LOC"):
        found = reader.sets.get(step.name)
        if step.module == "LOC" and found and not any(isinstance(part, Named) for part in found.tree):
            return f"take {plain(wording.subject(found))} of {seen}"
        return f"look for {plain(wording.indefinite(Named(reader.words(step)), many=True))} in {seen}"
    if template is None:
        meaning = f": {uncapitalised(clipped(step.summary))}" if step.summary else ""
        return f"run {quoted(step.module)}{meaning}"
    sets = reader.given_sets(step)
    if step.module == "the" and sets and len(sets[0].objects) < 2:
        single = plain(wording.indefinite(sets[0], many=False)).partition(" ")[2]
        return f"take the {'' if sets[0].objects else 'likeliest candidate for the '}{single}"
    if step.module in CROPS and sets and not sets[0].objects:
        half = CROPS[step.module][1]
        return f"with nothing to crop to, take the {f'{half} half' if half else 'whole picture'}"
    if step.module == "exists" and sets:
        return f"check whether there is {plain(wording.indefinite(sets[0], many=False))}"
    if step.module in ("count", "COUNT") and sets:
        return f"count the {plain(wording.indefinite(sets[0], many=True))}{in_image(images_of(sets[0]))}"
    things, others = [], []
    for node in step.inputs.values():
        value = reader.trace.value_of(node.ref)
        unknown = node.ref and value is None  # it never ran, so it has no type to go by
        if node.ref in reader.sets or (unknown and "{0}" in template):
            things.append(name_of(node))
        elif not isinstance(value, ImageValue):
            others.append(name_of(node))
    slots = dict(zip("01", things or [seen], strict=False)) | dict(zip("ab", others, strict=False))
    slots["word"] = reader.words(step)
    return re.sub(r"\{(\w+)\}", lambda slot: slots.get(slot[1], "…"), template)
