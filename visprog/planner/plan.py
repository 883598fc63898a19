"""A planned program, and how it came about."""

from dataclasses import dataclass, field

from ..errors import InputError
from ..language import Program
from ..limits import MAX_QUESTION_CHARS
from ..registry.roles import Prompt


@dataclass(frozen=True)
class Earlier:
    """The exchange that a follow-up question builds on."""

    question: str
    program: str
    those: str  # an expression for the objects that its answer was about; empty if there were none
    edit: str = ""  # the program of the conversation's last edited picture; empty if there is none


@dataclass(frozen=True)
class Plan:
    program: Program
    question: str | None = None
    method: str = "program"
    prompt: Prompt | None = None
    attempts: tuple[tuple[str, str | None], ...] = ()  # each reply, and why it was refused
    fallback: bool = False
    cached: bool = False
    probability: float | None = None
    notes: tuple[str, ...] = ()
    seconds: float = field(default=0.0, compare=False)
    misfits: tuple[str, ...] = ()  # what the program does not cover of the request, a sentence each
    source: str = ""  # the taught example that the program was taken from, if no LLM wrote it
    confidence: float = 1.0  # the probability that the program means the request
    role: str = "llm"  # the role whose model wrote it
    refusal: str = ""  # why the program will give no answer for any picture

    def refuse_if_declined(self) -> None:
        """For callers that do not run the program at once, and so would not hear it decline."""
        if self.refusal:
            raise InputError(f'"{self.question}" gets no program. {self.refusal}')


def checked_question(question: str) -> str:
    if not isinstance(question, str):
        raise InputError(
            f"The question must be text, not {type(question).__name__}. It comes before the images."
        )
    if len(question) > MAX_QUESTION_CHARS:
        raise InputError(
            f"The question has {len(question):,} characters; the limit is {MAX_QUESTION_CHARS:,}."
        )
    if not any(character.isalnum() for character in question):
        raise InputError('The question is empty. Ask about the image, as in "How many cups are there?"')
    return " ".join(question.encode(errors="replace").decode().split())
