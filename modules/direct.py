"""The baseline that programs are measured against: the whole request goes to one model, and to no other."""

import re

from visprog import Context, Image, Query, Uncertain, module

_ALTERNATIVES = 3
# Data sets write some questions with no question mark, and some as instructions.
_ASKING = re.compile(
    r"\?|^(what|which|who|whose|where|when|why|how|is|are|was|were|do|does|did|can|has|have"
    r"|answer|count|describe|find|give|identify|list|name|please|read|return|tell)\b",
    re.IGNORECASE,
)


@module(planned=False, replay=True, kind="question")
def ask_directly(target: Image, question: str, context: Context) -> Uncertain[str]:
    """The VQA model's own answer. A statement gets a question mark, and must get yes or no."""
    if _ASKING.search(question):
        (answers,) = context.vqa.answer([Query(target, question)], _ALTERNATIVES)
    else:
        (answers,) = context.vqa.choose([Query(target, f"{question.rstrip('. ')}?")], ("yes", "no"))
    return Uncertain.best(answers or {"": 0.0})
