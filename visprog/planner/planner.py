"""From a question to a checked program."""

import json
import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any, NamedTuple

from ..errors import InputError, VisprogError
from ..language import Program, ProgramError, compile_program, format_constant, format_expression
from ..registry import Registry
from ..registry.roles import LLM, Completion, Prompt, Turn
from ..storage import DiskCache
from . import briefing
from .drafts import drafts
from .examples import Example
from .fit import Fit
from .grammar import grammar
from .library import EVIDENCE, FOLLOW_UPS, THOSE, Library, corpus, usage
from .plan import Earlier, Plan, checked_question
from .prompts import prompt_data
from .replies import extract_program

REPAIRS = 2
TRAINED = "planner"  # the role of a model that has learnt the language; any other is told it
_NEAREST = {TRAINED: 4, "llm": 6}
_BY_TOPIC = 3
_VOTE_TEMPERATURE = 0.8
# By attempt: refusing a real question does more harm than answering an idle one.
_SURE_TO_REFUSE = (0.85, 0.75, 0.0)
_MISFIT_DOUBT = 0.4  # what a finding that stands leaves of the confidence
_OVERRULED_DOUBT = 0.8  # and one that the LLM overruled
_SURE_TO_OVERRULE = 0.85
_SURE_TO_EDIT = 0.5
_AFRESH = re.compile(r"^image;", re.MULTILINE)  # how a follow-up says that it leaves the earlier edits out


class _Candidate(NamedTuple):
    program: Program
    probability: float | None
    misfits: tuple[str, ...] = ()
    overruled: tuple[str, ...] = ()  # findings in spite of which a sure LLM wrote the same program again
    mendable: bool = False  # being told of its misfits could lead the LLM to a right program

    @property
    def confidence(self) -> float:
        doubt = _MISFIT_DOUBT if self.misfits else _OVERRULED_DOUBT if self.overruled else 1.0
        return doubt * (1.0 if self.probability is None else self.probability)


@dataclass(frozen=True)
class Planner:
    registry: Registry
    library: Library
    llm: LLM
    cache: DiskCache | None = None
    llm_key: str = ""  # everything about the LLM that its replies depend on
    role: str = "llm"
    unavailable: Mapping[str, str] = field(default_factory=dict)  # roles with no back end, and the remedy

    def plan(
        self,
        question: str,
        images: int = 1,
        sample: int = 0,
        earlier: Earlier | None = None,
        still: bool = False,
    ) -> Plan:
        """Sample 0 is the LLM's likeliest program; each other number is a seeded draw.

        `still` says that no input is a video.
        """
        started = time.perf_counter()
        question = checked_question(question)
        if example := self.library.match(question, images):
            note = f"The program is that of a taught example ({example.origin}), as it stands."
            program = compile_program(example.program, self.registry.signatures, images)
            plan = Plan(program, question, source=example.question, notes=(note,), role=self.role)
        else:
            plan = self._written(question, images, sample, earlier, still)
        plan = self._continued(plan, earlier.edit, images) if earlier and earlier.edit else plan
        return replace(plan, refusal=self._refusal(plan.program), seconds=time.perf_counter() - started)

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
            image=methods["images"][min(images, 3) - 1],
            request=format_constant(question),
            question=format_constant(asked),
            candidates=format_constant(tuple(candidates)),
        )
        text = methods["each"].format(program=text) if images > 2 else text
        return Plan(compile_program(text, self.registry.signatures, images), question, method)

    def prompt(
        self, question: str, images: int = 1, earlier: Earlier | None = None, barred: Collection[str] = ()
    ) -> Prompt:
        """`barred` names modules that the grammar leaves out."""
        library, trained = self.library, self.role == TRAINED
        nearest = self._examples(question, images, earlier)
        shown = {name for example in nearest for name in example.names}
        modules = [m for m in self.registry.modules.values() if m.planned or m.name in shown]
        offered = [m.signature for m in modules if not self._remedy(m.name)]
        if trained:
            # A plug-in with no example at all is known by its entry alone.
            listed = library.unfamiliar - (library.exemplified - shown)
            instructions = briefing.heading(images, (briefing.entry(s) for s in offered if s.name in listed))
        else:
            instructions = briefing.instructions(images, (s for s in offered if s.name in self._planned))

        def turn(example: Example) -> Turn:
            follows = trained and earlier and example in corpus(FOLLOW_UPS)
            return Turn(
                briefing.as_follow_up(example.question) if follows else example.question, example.program
            )

        return Prompt(
            request=briefing.as_follow_up(question) if trained and earlier else question,
            instructions=instructions,
            core=() if trained else tuple(map(turn, library.core(images))),
            nearest=tuple(map(turn, reversed(nearest))),
            history=(Turn(earlier.question, earlier.program),) if earlier else (),
            grammar=grammar((s for s in offered if s.name not in barred), images),
            drafts=drafts(question, nearest, library.domain),
            max_tokens=200 + len(question) // 2,
        )

    def prepare(self, backend: Any) -> None:
        """Have an untrained local LLM encode its instructions now."""
        for images in (1, 2) if hasattr(backend, "prepare") else ():
            backend.prepare(self.prompt("?", images))

    @property
    def _planned(self) -> set[str]:
        return {module.name for module in self.registry.modules.values() if module.planned}

    @property
    def _refusing(self) -> set[str]:
        return {name for name, module in self.registry.modules.items() if module.meaning.kind == "refusal"}

    def _examples(self, question: str, images: int, earlier: Earlier | None) -> list[Example]:
        """Nearest first."""
        library, count = self.library, _NEAREST[self.role]
        following = library.by_structure(question, images, count - 1, follow_up=True) if earlier else []
        taught, on_topic = library.by_topic(question, images, _BY_TOPIC)
        # The corpus's look-alikes would outweigh the few examples that bear on the request.
        alike = library.by_structure(question, images, 2 if earlier or on_topic else count)
        return list(dict.fromkeys([*taught, *following, *alike]))

    def _written(self, question: str, images: int, sample: int, earlier: Earlier | None, still: bool) -> Plan:
        first = prompt = self.prompt(question, images, earlier)
        if sample:
            first = prompt = replace(prompt, temperature=_VOTE_TEMPERATURE, seed=sample)
        key = json.dumps(["plan", self.llm_key, still, astuple(replace(prompt, drafts=()))])
        stored = self.cache.get(key) if self.cache else None
        replies = [Completion(*fields) for fields in json.loads(stored)] if stored else []
        problems: list[str | None] = []
        candidates: list[_Candidate] = []
        for attempt in range(1 + REPAIRS):
            if attempt == len(replies):
                replies.append(self.llm.complete(prompt))
            reply = replies[attempt]
            try:
                program = self._program(reply, images, earlier)
            except ProgramError as error:
                problems.append(str(error))
            else:
                if self._refusals(program) and (reply.probability or 1) < _SURE_TO_REFUSE[attempt]:
                    problems.append(f"The LLM was not sure enough to refuse ({reply.probability:.2f}).")
                    barred = self._refusing if attempt else self._refusals(program)
                    without = self.prompt(question, images, earlier, barred)
                    prompt = replace(prompt, grammar=without.grammar)
                    continue
                timed = {name for name, each in self.registry.modules.items() if each.video == "tracks"}
                if (
                    still
                    and timed & {*program.modules}
                    and (reply.probability or 1) < _SURE_TO_REFUSE[attempt]
                ):
                    problems.append("The LLM was not sure that a request about a photo is about time.")
                    prompt = replace(prompt, grammar=self.prompt(question, images, earlier, timed).grammar)
                    continue
                before = next((each for each in candidates if each.program == program), None)
                candidate = self._checked(question, program, reply, before, first, images, earlier)
                candidates.append(candidate)
                problems.append(" ".join(candidate.misfits) or None)
                if not candidate.mendable or before:
                    break
            feedback = briefing.repair(first.request, problems[-1] or "", self.role == TRAINED)
            history = (*prompt.history, Turn(prompt.request, reply.text[:2000] or "(nothing)"))
            prompt = replace(prompt, history=history, request=feedback)
        notes = tuple(dict.fromkeys(note for reply in replies for note in reply.notes))
        attempts = tuple(zip((reply.text for reply in replies), problems, strict=False))
        if not candidates:
            cause = (problems[-1] or "").split("\n")[0]
            note = (
                f"Fallback: the LLM wrote no valid program ({cause}), so the question went directly to VQA."
            )
            direct = self.fixed("fallback", question, images).program
            return Plan(
                direct, question, "program", first, attempts, True, notes=(*notes, note), role=self.role
            )
        if self.cache and not stored:
            self.cache.put(key, json.dumps([astuple(reply) for reply in replies]).encode())
        best = min(candidates, key=lambda each: len(each.misfits))
        return Plan(
            best.program,
            question,
            prompt=first,
            attempts=attempts,
            cached=bool(stored),
            probability=best.probability,
            notes=(*notes, *(f"{each} Asked again, the planner kept it." for each in best.overruled)),
            misfits=best.misfits,
            confidence=best.confidence,
            role=self.role,
        )

    def _continued(self, plan: Plan, edit: str, images: int) -> Plan:
        """An edit goes on from the last edited picture, whose steps, and so corrections, it takes over."""
        program = plan.program
        kinds = {self.registry.modules[name].meaning.kind for name in program.modules}
        if not (program.edit and kinds & {"edit", "crop"}):
            return plan
        if _AFRESH.search(program.source):
            return replace(plan, notes=(*plan.notes, f"This starts again from the original, without: {edit}"))
        try:
            whole = compile_program(f"{edit}\n{program.source}", self.registry.signatures, images)
        except ProgramError:
            misfit = "This edit cannot go on from the last edited picture. Ask it as a new question."
            return replace(plan, misfits=(*plan.misfits, misfit))
        return replace(plan, program=whole)

    def _program(self, reply: Completion, images: int, earlier: Earlier | None) -> Program:
        if reply.truncated:
            raise ProgramError("The reply was cut off before its end.", hint="Write a shorter program.")

        def compile_text(text: str) -> Program:
            names = Example("", text).names
            if text.strip() == EVIDENCE:
                if not earlier:
                    raise InputError(
                        "The request asks about an earlier answer, and there is none. Save a run with "
                        "--trace FILE.json, and follow up on it with --after FILE.json."
                    )
                return compile_program(f'{EVIDENCE} = ""', self.registry.signatures, images)
            if THOSE in names and f"{THOSE} =" not in text:
                if not (earlier and earlier.those):
                    raise InputError(
                        "The request refers to objects from an earlier answer, and there are none. "
                        'Name them, as in "How many cups are red?"'
                    )
                text = f"{THOSE} = {earlier.those}\n{text}"
            program = compile_program(text, self.registry.signatures, images)
            if not program.modules and "images" not in program.inputs:
                raise ProgramError("The program calls no module, so it never looks at the image.")
            return program

        return extract_program(reply.text, compile_text)

    def _checked(
        self,
        question: str,
        program: Program,
        reply: Completion,
        before: _Candidate | None,
        prompt: Prompt,
        images: int,
        earlier: Earlier | None,
    ) -> _Candidate:
        """`before` is the same program, if the LLM has now written it again in answer to its findings."""
        probability = before.probability if before else reply.probability
        if self._refusals(program) or not program.modules:
            return _Candidate(program, probability)
        shown = {turn.user for turn in prompt.nearest}
        taught = [example for example in self.library.taught(images) if example.question in shown]
        context = f"{earlier.question} {earlier.those} {earlier.edit}" if earlier else ""
        fit = Fit(self.registry.modules, usage(), taught, context, self.library.unfamiliar)
        text = format_expression(program, self.registry.signatures)
        insists = before and (probability or 0) >= _SURE_TO_OVERRULE
        overruled = tuple(fit.left_out(question, text)) if insists else ()
        found = [each for each in fit.misfits(question, text) if each not in overruled]
        mendable = bool(found)
        if probability is not None and probability < _SURE_TO_EDIT:
            wanted = (name for turn in prompt.nearest[-2:] for name in Example(*turn).names)
            if remedy := next(filter(None, map(self._remedy, wanted)), ""):
                found, mendable = [*found, remedy], False
            elif program.edit and self.role == TRAINED:
                found.append("The planner is not sure which edit is meant.")
        return _Candidate(program, probability, tuple(found), overruled, mendable)

    def _remedy(self, name: str) -> str:
        """Why a module cannot run here and what to do about it; empty if it can."""
        module = self.registry.modules.get(name)
        lacking = [role for role in module.injected.values() if role in self.unavailable] if module else []
        return f"A request like this needs {name}(). {self.unavailable[lacking[0]]}" if lacking else ""

    def _refusals(self, program: Program) -> list[str]:
        """The program's module, if refusing is all that it does."""
        names = list(program.modules)
        return names if len(names) == 1 and names[0] in self._refusing else []

    def _refusal(self, program: Program) -> str:
        for name in self._refusals(program):
            try:
                self.registry.modules[name]()
            except VisprogError as error:
                return str(error)
        return ""
