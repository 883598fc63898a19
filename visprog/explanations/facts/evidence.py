"""Which facts an answer rests on: the steps under its operators, each as a statement."""

from ...trace import ImageValue, ObjectsValue, PlainValue, StepRecord
from ...values import normalise, to_text
from ..english.spans import GENERIC, clipped, quoted, shown, split_noun, uncapitalised
from .claims import Are, Count, Has
from .descriptions import Description, Extreme, Given, Named, Narrowed, One, Related, Sharing, Within
from .statements import Answered, Emptied, Itemised, Remark, Statement, Tested
from .tracing import CROPS, Reader, the

PASSING = ("EVAL", "RESULT")
# What an edit does, as words before and after its objects. {0} is the step's text argument.
EDITS = {
    ("blur",): ("", " {is} blurred"),
    ("erase",): ("", " {is} erased"),
    ("cutout",): ("", " {is} cut out"),
    ("tag", "TAG"): ("", " {is} labelled"),
    ("colorpop", "COLORPOP"): ("everything but ", " is turned grey"),
    ("blur_background", "BGBLUR"): ("everything but ", " is blurred"),
    ("emoji", "EMOJI"): ("", " {is} covered with the emoji {0}"),
    ("replace", "REPLACE"): ("", " {is} replaced with {0}"),
}
_MEMBERS = 4


def edit_words(module: str) -> tuple[str, str] | None:
    return next((words for names, words in EDITS.items() if module in names), None)


def evidence(reader: Reader) -> list[Statement]:
    """In the order of the program's text. A branch that was not taken gives nothing."""
    trace, steps = reader.trace, {}
    pending = [trace.result]
    while pending:
        step = trace.by_name.get(pending.pop() or "")
        if step and step.output and step.name not in steps:
            steps[step.name] = step
            if _hands_on(step):
                pending += reversed(step.refs)
            elif edit_words(step.module):
                pending += reader.refs(step, ImageValue)
    chosen = [step for step in steps.values() if not _hands_on(step)]
    if any(edit_words(step.module) for step in chosen):
        chosen.reverse()  # edits are told in the order made
    found = (statement for step in chosen for statement in _statements(step, reader, len(chosen) == 1))
    return list(dict.fromkeys(found))


def _hands_on(step: StepRecord) -> bool:
    on_sets = step.module in ("|", "&", "without")
    return (step.operator or step.module in PASSING) and not on_sets and not step.corrected


def _statements(step: StepRecord, reader: Reader, alone: bool) -> list[Statement]:
    if isinstance(step.output, ObjectsValue):
        return _about_set(reader.sets[step.name], step.output, reader, alone)
    if isinstance(step.output, ImageValue):
        return _about_image(step, reader)
    assert isinstance(step.output, PlainValue)
    module, value, sets = step.module, step.output.value, reader.given_sets(step)
    counting = module in ("count", "COUNT", "exists") and sets
    if step.corrected:
        what = "the count of " if module != "exists" and counting else f"{quoted(module)} for "
        return [
            Remark(f"a person set {what}", sets[0] if sets else view(step, reader), f" to {shown(value)}")
        ]
    if counting:
        return _count(sets[0], reader, exact=module != "exists", alone=alone)
    target = sets[0] if sets else view(step, reader)
    if module in ("ask", "choose", "VQA"):
        return [Answered(target, reader.words(step), clipped(to_text(value), 300))]
    if module in ("query", "side") and target.objects:
        return [Has(target, reader.words(step) if module == "query" else "side", clipped(to_text(value)))]
    if module == "query":
        return [Remark(f"the {reader.words(step)} of ", target, f" is {shown(value)}")]
    if module == "read":
        return [
            Remark(
                f"the text {'on' if target.objects else 'in'} ",
                target,
                f" reads {quoted(value)}" if value else " cannot be read",
            )
        ]
    if module in ("LIST", "list_of"):
        return [Remark(f"for {quoted(reader.words(step))}, the language model lists {shown(value)}")]
    if module == "judge":
        return [_about_clues(step, value, reader)]
    return [_about_plug_in(step, reader, shown(value))]


def view(step: StepRecord, reader: Reader) -> Description:
    """The picture, or the part of it, that a step looked at."""
    name = next(iter(reader.refs(step, ImageValue)), None)
    source, image = reader.trace.by_name.get(name or ""), reader.trace.value_of(name)
    if source and source.module == "side_by_side":
        return Given("pair of images")
    slot = reader.slot(image) if isinstance(image, ImageValue) else "image"
    part = reader.placed(Given("area", slot), name)
    if isinstance(part, Related) and part.relation == "around":
        return part.anchor
    whole = Given(f"{slot} image" if slot in ("left", "right") else "picture")
    return part if isinstance(part, Related | Within) else whole


def _count(description: Description, reader: Reader, exact: bool, alone: bool) -> list[Statement]:
    total = len(description.objects)
    count = Count(description, total, exact or total != 1)
    if not exact and isinstance(description, Narrowed) and isinstance(description.base, One):
        return [Tested(description.base, count)]
    if not total and isinstance(description, Narrowed):
        base = description.base
        if not base.objects and not isinstance(description, Within):
            return _count(base, reader, exact, alone)
        if alone and base.objects and not _is_generic(base):
            return [Emptied(Count(base, len(base.objects)), count)]
    statements: list[Statement] = []
    if alone and isinstance(description, Sharing) and description.anchor.objects:
        anchor, attribute = description.anchor, description.attribute
        if value := reader.attributes.get(anchor.objects[0], {}).get(attribute):
            statements.append(Has(anchor, attribute, clipped(value)))
    members = _members(description, reader) if alone and not isinstance(description, Named) else ()
    return [*statements, Itemised(count, members) if members else count]


def _is_generic(description: Description) -> bool:
    return not isinstance(description, Named) or split_noun(description.phrase)[1].rstrip("s") in GENERIC


def _members(description: Description, reader: Reader) -> tuple[Are, ...]:
    """Each object by its attributes, where a domain's were all observed."""
    order = list(reader.trace.attributes)
    known = [reader.attributes.get(item, {}) for item in description.objects]
    if not order or len(known) > _MEMBERS or not all(seen.keys() >= set(order) for seen in known):
        return ()
    return tuple(
        Are((item,), Named(clipped(" ".join(seen[name] for name in order)), objects=(item,)))
        for item, seen in zip(description.objects, known, strict=True)
    )


def _about_set(description: Description, value: ObjectsValue, reader: Reader, alone: bool) -> list[Statement]:
    if isinstance(description, One | Extreme) and description.objects:
        return [Remark("", description, " {is} marked")]
    if isinstance(description, Given) and not description.how and value.items:
        return list(by_label(description, reader))
    return _count(description, reader, exact=True, alone=alone)


def by_label(description: Given, reader: Reader) -> list[Count]:
    groups: dict[str, list[str]] = {}
    for item in description.objects:
        groups.setdefault(clipped(reader.records[item].label, 80), []).append(item)
    return [
        Count(Given(label, description.image, objects=tuple(ids)), len(ids), len(ids) > 1)
        for label, ids in groups.items()
    ]


def _about_image(step: StepRecord, reader: Reader) -> list[Statement]:
    sets, words = reader.given_sets(step), edit_words(step.module)
    if words and sets and not sets[0].objects:
        return [Count(sets[0], 0)]
    if words and sets and step.module.lower() == "tag" and isinstance(sets[0], Given):
        return [*by_label(sets[0], reader), Remark("each is labelled")]
    if words and sets:
        return [Remark(words[0], sets[0], words[1].replace("{0}", quoted(reader.words(step))))]
    if step.module in CROPS and sets and sets[0].objects:
        relation = CROPS[step.module][0]
        return [Remark(f"this is the part of the picture {relation} ", the(sets[0]))]
    if step.module in CROPS and sets:
        return [Count(sets[0], 0)]
    return [_about_plug_in(step, reader, "this image")]


def _about_clues(step: StepRecord, value: object, reader: Reader) -> Remark:
    sources = (reader.trace.by_name.get(name) for name in step.refs)
    output = next((source.output for source in sources if source and source.module == "clues"), None)
    clues = output.value if isinstance(output, PlainValue) and isinstance(output.value, list) else []
    if not clues:
        return Remark(f"the clues best support the answer {quoted(value)}")
    told = "; ".join(uncapitalised(clipped(to_text(clue))) for clue in clues[:_MEMBERS])
    return Remark(f"these clues best support the answer {quoted(value)}: {told}")


def _about_plug_in(step: StepRecord, reader: Reader, value: str) -> Remark:
    meaning = f" ({uncapitalised(clipped(step.summary))})" if step.summary else ""
    gives = f"{quoted(step.module)}{meaning} gives {value}"
    if sets := reader.given_sets(step):
        return Remark("for ", sets[0], f", {gives}")
    if reader.refs(step, ImageValue):
        return Remark("for ", view(step, reader), f", {gives}")
    given = ", ".join(map(shown, reader.values(step)[:_MEMBERS]))
    return Remark(f"for {given}, {gives}" if normalise(given) else gives)
