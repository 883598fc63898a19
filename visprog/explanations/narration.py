"""Each step in plain words."""

from ..trace import ImagesValue, PlainValue, StepRecord, Trace
from .claims import Extreme, Named, Words
from .lookup import HALVES
from .noun_phrases import RELATIONS, NounPhrases, images_of, in_image
from .reader import Reader
from .selections import BOUNDS, fullest_round
from .words import being, clipped, listed, plain, quoted, sentence, shown, text, uncapitalised

OPERATORS = {
    "|": "join {a} and {b}",
    "&": "keep what is among both {a} and {b}",
    "without": "from {a}, take away {b}",
    **{sign: f"check whether {{a!r}} is {words} {{b!r}}" for sign, words in BOUNDS.items()},
    "in": "check whether {a!r} is in the list",
    "not in": "check whether {a!r} is missing from the list",
    "and": "check whether {a:step} and {b:step} both hold",
    "or": "check whether {a:step} or {b:step} holds",
    "xor": "check whether exactly one of {a:step} and {b:step} holds",
    "not": "take the opposite of {value:step}",
    "if": "choose a branch by the condition",
    "+": "add {a!r} and {b!r}",
    "-": "subtract {b!r} from {a!r}",
    "*": "multiply {a!r} by {b!r}",
    "/": "divide {a!r} by {b!r}",
    "//": "divide {a!r} by {b!r}, rounding down",
    "%": "take the remainder of {a!r} divided by {b!r}",
    "negative": "change the sign of {value!r}",
    "list": "make a list",
    "constant": "take the value as it is",
    "record": "gather the answers",
    "all": "check whether it holds for every one",
    "any": "check whether it holds for at least one",
    "sum": "add the numbers up",
    "len": "count them",
    "max": "take the greatest number",
    "min": "take the least number",
}
_LOOP_ENDINGS = {
    "select": "; keep those that pass",
    "max by": "; take the one with the highest result",
    "min by": "; take the one with the lowest result",
}


def narrate(trace: Trace, inner: bool = False) -> dict[str, str]:
    """What each step does, by its name. With `inner`, also the steps inside loops."""
    reader, say = Reader(trace), NounPhrases(trace)
    steps = trace.by_name.values() if inner else trace.steps
    return {step.name: plain(sentence(say.worded(_order(step, reader, say)))) for step in steps}


def _loop(loop: StepRecord, reader: Reader, say: NounPhrases) -> Words:
    """The whole loop as one order, with its body told once."""
    over, kept = next(iter(reader.given_sets(loop)), None), reader.sets.get(loop.name)
    if over and kept and loop.rounds:
        if isinstance(kept, Extreme):
            return "find ", kept
        if test := plain(say.beyond(kept, over, many=True)):
            return "of ", over, f", keep those {'' if test.startswith('with') else 'that are '}{test}"
    others = "the images" if reader.refs(loop, ImagesValue) else "the items"
    members = plain(say.worded((over or others,)))
    if (each := fullest_round(loop)) is None:
        return (f"go through {members}",)
    outer, say.it = say.it, say.it or reader.sets.get(each.name) or reader.view(each.name)
    own = (s for s in each.steps if s.loop or (s.output and not s.operator and s.meaning.kind != "one"))
    body = ", then ".join(plain(say.worded(_order(step, reader, say))) for step in own)
    say.it = outer
    lead = "for" if over and len(over.objects) == 1 else "for each of"
    return (f"{lead} {members}, {body or 'work out a value'}{_LOOP_ENDINGS.get(loop.module, '')}",)


def _order(step: StepRecord, reader: Reader, say: NounPhrases) -> Words:
    if step.loop:
        return _loop(step, reader, say)
    if template := OPERATORS.get(step.module) if step.operator else step.meaning.step:
        return reader.filled(template, step)
    kind, words, sets = step.meaning.kind, reader.phrase(step), reader.given_sets(step)
    target, *others = reader.subjects(step)
    keeps = not isinstance(step.output, PlainValue) and bool(step.output or kind in ("relation", "likeness"))
    match kind:
        case "one" if sets and len(sets[0].objects) < 2:
            single = plain(say.headed("the", say.phrase(sets[0], False), False))
            return (f"take {'' if sets[0].objects else 'the likeliest candidate for '}{single}",)
        case "one":
            return "settle on one of ", target
        case "count" if sets:
            where = "" if say.it else in_image(images_of(sets[0]))
            return (f"count the {say.sought(sets[0]).removeprefix('the ')}{where}",)
        case "existence" if sets:
            return (f"check whether there is {plain(say.indefinite(sets[0], False))}",)
        case "count" | "existence":
            return "count " if kind == "count" else "look for any object in ", target
        case "reading":
            return "read the text in ", target, f" to answer {quoted(words)}" if words else ""
        case "refusal":
            return ("decline the request",)
        case _ if not reader.says(step) or kind in ("fact", "edit", "view", "naming", "passing", "summary"):
            summary = f": {uncapitalised(clipped(step.summary))}" if step.summary else ""
            return (f"run {quoted(step.module)}{summary}",)
        case "search" if words.endswith(" half") and step.meaning.cases:
            return f"take the {words} of ", target
        case "search":
            return f"look for {say.sought(Named(words))} in ", target
        case "crop" if sets and not sets[0].objects:
            part = f"{HALVES[words]} half" if words in HALVES else "whole picture"
            return (f"with nothing to crop to, take the {part}",)
        case "crop":
            return f"crop to the part {words} ", target
        case "question" if keeps:
            return f"ask {quoted(words)} about each of ", target, ", and keep those with a yes"
        case "question":
            options = next((value for value in reader.values(step) if isinstance(value, list)), [])
            choice = plain(listed([text(shown(each)) for each in options], "or"))
            return f"ask {quoted(words)} about ", target, choice and f", and choose {choice}"
        case "attribute" if words == "name":
            return "identify ", target
        case "attribute":
            return (f"work out its {words}",) if target == say.it else (f"work out the {words} of ", target)
        case "measure":
            return "work out the ", *reader.said(step)
        case "extreme" if sets:
            return "find ", Extreme(sets[0], *reader.superlative(step), objects=sets[0].objects[:1])
        case "extreme":
            which, after = reader.superlative(step)
            return "of ", target, ", take the ", f"{which} one".strip(), " " * bool(after), *after
        case "place" if not keeps:
            return "see where ", target, " is" if not sets or len(sets[0].objects) < 2 else " are"
    if others and not isinstance(others[0], str) and len(others[0].objects) != 1 and words != "between":
        others = [plain(say.indefinite(others[0], many=False))]  # any one of them will do
    test = {
        "match": (f"that match {quoted(words)}" if keeps else say.quality(words) or words,),
        "relation": (f"{RELATIONS.get(words, words)} ", *others[:1]),
        "likeness": (f"of the same {words} as ", *others[:1]),
    }.get(kind) or reader.said(step)
    if keeps and (not sets or len(sets[0].objects) != 1 or kind == "match"):
        return "of ", target, ", keep those ", *test
    return "check whether ", target, " ", plain(being(say.worded(test)))
