"""From a question to a checked program."""

import json
import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace

from ..errors import InputError
from ..language import (
    REQUIRED,
    Program,
    ProgramError,
    Signature,
    compile_program,
    format_constant,
    input_names,
)
from ..limits import MAX_QUESTION_CHARS
from ..registry import Registry
from ..registry.roles import LLM, Completion, Prompt, Turn
from ..storage import DiskCache
from ..values import SCALARS, Type
from .cues import DECLINE, out_of_place, unnamed
from .drafts import drafts
from .examples import Example
from .grammar import Rules, format_grammar, grammar_rules
from .library import THOSE, Library
from .mentions import mentioning, mentions_for
from .prompts import prompt_data
from .replies import extract_program

NEAREST = 6
REPAIRS = 2
_CLOSEST = 3  # of the nearest, those that also shape the grammar
_PLUG_IN_EXAMPLES = 3
_VOTE_TEMPERATURE = 0.8
_SURE_TO_DECLINE = 0.85  # refusing a real question does more harm than answering an idle one


@dataclass(frozen=True)
class Earlier:
    """The exchange that a follow-up question builds on."""

    question: str
    program: str
    those: str  # an expression for the objects that its answer was about; empty if there were none
    evidence: str = ""  # its explanation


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

    def refuse_if_declined(self) -> None:
        """For callers that do not run the program at once, and so would not hear it decline."""
        if DECLINE in self.program.modules:
            raise InputError(f'"{self.question}" is not a question about an image. Ask about what one shows.')


@dataclass(frozen=True)
class Planner:
    registry: Registry
    library: Library
    llm: LLM
    cache: DiskCache | None = None
    llm_key: str = ""  # everything about the LLM that its replies depend on

    def plan(self, question: str, images: int = 1, sample: int = 0, earlier: Earlier | None = None) -> Plan:
        """Sample 0 is the LLM's likeliest program; each other number is a seeded draw."""
        started = time.perf_counter()
        question = checked_question(question)
        prompt = self.prompt(question, images, earlier)
        if sample:
            prompt = replace(prompt, temperature=_VOTE_TEMPERATURE, seed=sample)
        plan = Plan(self.fixed("direct", question, images).program, question, prompt=prompt, fallback=True)
        key = json.dumps(["plan", self.llm_key, astuple(replace(prompt, drafts=()))])
        stored = self.cache.get(key) if self.cache else None
        replies = [Completion(*fields) for fields in json.loads(stored)] if stored else []
        for attempt in range(1 + REPAIRS):
            if attempt == len(replies):
                replies.append(self.llm.complete(prompt))
            reply = replies[attempt]
            plan = replace(plan, notes=tuple(dict.fromkeys((*plan.notes, *reply.notes))))
            try:
                program = self._program(reply, images, earlier)
            except ProgramError as error:
                plan = replace(plan, attempts=(*plan.attempts, (reply.text, str(error))))
                feedback = prompt_data("planner")["repair"].format(error=error, question=question)
                history = (*prompt.history, Turn(prompt.request, reply.text[:2000] or "(nothing)"))
                prompt = replace(prompt, history=history, request=feedback)
                continue
            if DECLINE in program.modules and (reply.probability or 1) < _SURE_TO_DECLINE and not attempt:
                doubt = f"The LLM was not sure enough to decline ({reply.probability:.2f})."
                plan = replace(plan, attempts=((reply.text, doubt),))
                prompt = replace(prompt, grammar=self.prompt(question, images, earlier, [DECLINE]).grammar)
                continue
            attempts = (*plan.attempts, (reply.text, None))
            plan = replace(plan, program=program, attempts=attempts, probability=reply.probability)
            plan = replace(plan, fallback=False, cached=bool(stored))
            if self.cache and not stored:
                self.cache.put(key, json.dumps([astuple(reply) for reply in replies]).encode())
            break
        else:
            cause = (plan.attempts[-1][1] or "").split("\n")[0]
            note = (
                f"Fallback: the LLM wrote no valid program ({cause}), so the question went directly to VQA."
            )
            plan = replace(plan, notes=(*plan.notes, note))
        return replace(plan, seconds=time.perf_counter() - started)

    def fixed(self, method: str, question: str, images: int, candidates: Sequence[str] = ()) -> Plan:
        """The program of a method that needs no planning, such as asking VQA directly."""
        methods = prompt_data("methods")
        question = checked_question(question)
        name = f"{method}_with_candidates" if candidates else method
        if name not in methods["programs"]:
            raise InputError(
                f"There is no method '{name}'. Use program, direct or clues; only clues takes candidates."
            )
        asked = question
        if images == 2 and not question.endswith("?"):
            asked = methods["statement"].format(statement=question[0].lower() + question[1:].rstrip("."))
        text = methods["programs"][name].format(
            image=methods["images"][images - 1],
            question=format_constant(asked),
            candidates=format_constant(tuple(candidates)),
        )
        return Plan(compile_program(text, self.registry.signatures, images), question, method)

    def prompt(
        self, question: str, images: int = 1, earlier: Earlier | None = None, barred: Sequence[str] = ()
    ) -> Prompt:
        """`barred` names modules that the grammar leaves out."""
        library = self.library
        index = library.index(images, earlier is not None)
        ranked = index.ranked(question)
        nearest = ranked[:NEAREST]
        # A plug-in has few examples, and the question may share no words with them.
        nearest += [e for e in ranked[NEAREST:] if e in library.plugins][:_PLUG_IN_EXAMPLES]
        core = library.core(images)
        if library.specialised(images):
            taught = {name for example in library.of_domain for name in example.names}
            listed = [m for m in self.registry.modules.values() if m.name in taught or m.examples]
        else:
            listed = [module for module in self.registry.modules.values() if module.planned]
        shown = {module.name for module in listed} | {name for e in (*core, *nearest) for name in e.names}
        words = prompt_data("planner")
        return Prompt(
            request=question,
            instructions=words["instructions"].format(
                inputs=" and ".join(input_names(images)),
                modules="\n".join(_entry(module.signature) for module in listed),
            ),
            core=tuple(Turn(example.question, example.program) for example in core),
            nearest=tuple(Turn(example.question, example.program) for example in reversed(nearest)),
            history=(Turn(earlier.question, earlier.program),) if earlier else (),
            grammar=self._grammar(question, images, shown.difference(barred), nearest, earlier is not None),
            drafts=drafts(question, nearest, library.domain),
            max_tokens=200 + len(question) // 2,
        )

    def _grammar(
        self, question: str, images: int, names: set[str], nearest: Sequence[Example], follow_up: bool
    ) -> str:
        library, closest = self.library, nearest[:_CLOSEST]
        without = out_of_place(question, names, closest)

        def rules(offered: set[str], mentions: bool = False) -> Rules:
            return grammar_rules(
                (
                    signature
                    for name, signature in self.registry.signatures.items()
                    if name in offered - without
                ),
                images,
                self._result_types(nearest),
                [THOSE] if follow_up else [],
                without,
                mentions,
            )

        if library.domain and library.specialised(images) and not follow_up:
            choices = mentions_for(question, closest, library.domain)
            called_for = names - unnamed(question, library.of_domain)
            if choices and (narrowed := mentioning(rules(called_for, mentions=True), choices))["root"]:
                return format_grammar(narrowed)
        return format_grammar(rules(names))

    def _result_types(self, nearest: Sequence[Example]) -> set[Type]:
        """An image, a list or objects may be the result only if one of the nearest examples gives that."""
        outermost = (self.registry.signatures.get(example.program.partition("(")[0]) for example in nearest)
        return {*SCALARS, *(signature.returns for signature in outermost if signature and signature.returns)}

    def _program(self, reply: Completion, images: int, earlier: Earlier | None) -> Program:
        if reply.truncated:
            raise ProgramError("The reply was cut off before its end.", hint="Write a shorter program.")

        def compile_text(text: str) -> Program:
            if earlier and THOSE in Example("", text).names:
                text = f"{THOSE} = {earlier.those}\n{text}"
            program = compile_program(text, self.registry.signatures, images)
            if not program.modules:
                raise ProgramError("The program calls no module, so it never looks at the image.")
            return program

        return extract_program(reply.text, compile_text)


def _entry(signature: Signature) -> str:
    """A module in the instructions. Each token there slows every question, so the usual types go unsaid."""
    usual = {Type.TEXT, Type.OBJECTS, Type.IMAGE}
    parameters = (
        p.name + ("" if p.default is REQUIRED else f"={p.default!r}")
        if p.types <= usual and not p.choices
        else str(p)
        for p in signature.parameters
    )
    return f"{signature.name}({', '.join(parameters)}) -> {signature.returns}: {signature.summary}"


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
