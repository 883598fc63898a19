"""Putting a picture into words, and checking words against a picture."""

from visprog import Context, Image, Object, Query, Uncertain, module

from .perception.crops import with_margin


@module(replay=True, kind="measure", says="description of {target}")
def describe(target: Image | Object, context: Context) -> Uncertain[str]:
    """A sentence or two on what it shows."""
    (answers,) = context.vqa.answer([Query(_view(target), "What does this picture show?")])
    return Uncertain.best(answers or {"": 0.0})


@module(
    replay=True,
    says="{target} {value:shows|does not show} {description!r}",
    step="check whether {target} shows {description!r}",
)
def shows(target: Image | Object, description: str, context: Context) -> Uncertain[bool]:
    """Whether it shows what a phrase or a statement says."""
    question = f"Does this picture show {description.strip().rstrip('.')}?"
    (shares,) = context.vqa.choose([Query(_view(target), question)], ("yes", "no"))
    return Uncertain.truth(shares["yes"])


@module(replay=True, kind="measure", says="difference between {first} and {second}")
def differences(first: Image, second: Image, context: Context) -> Uncertain[str]:
    """What differs between two pictures."""
    if first.digest == second.digest:
        return Uncertain.of("They are the same picture.")
    a, b = (describe(image, context) for image in (first, second))
    text = f"The first shows {a.value}; the second shows {b.value}."
    return Uncertain.best({text: a.probability * b.probability})


def _view(target: Image | Object) -> Image:
    return target if isinstance(target, Image) else with_margin(target)
