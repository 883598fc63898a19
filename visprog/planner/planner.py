"""From a question to a checked program."""

import json
import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from ..errors import InputError, VisprogError
from ..language import Program, ProgramError, compile_program, format_constant, format_expression
from ..registry import Registry
from ..registry.roles import LLM, Completion, Prompt, Turn
from ..storage import DiskCache
from ..values import Type
from . import prompts
from .examples import Example
from .fit import Fit
from .grammar import grammar
from .library import FOLLOW_UPS, Library, corpus, usage
from .plan import Earlier, Plan, checked_question
from .replies import read_program
from .retrieval import drafts

REPAIRS = 2
TRAINED = "planner"  # the role of a model that has learnt the language; any other is told it
_NEAREST = {TRAINED: 4, "llm": 6}
_BY_TOPIC = 3
_VOTE_TEMPERATURE = 0.8
# By attempt: refusing a real question does more harm than answering an idle one.
_SURE_TO_REFUSE = (0.85, 0.75, 0.0)
_MISFIT_DOUBT = 0.4  # what a finding that stands leaves of the confidence
_OVERRULED_DOUBT = 0.8  # and one that the LLM overruled
_SURE_TO_OVERRULE = 0.8
_SURE_TO_EDIT = 0.6
_BETTER_THAN_ASKING = 0.1  # a plan with less confidence is more often wrong than the VQA model alone
_FALLBACK = "Fallback: {}, so the question went directly to VQA."
_AFRESH = re.compile(r"^image;", re.MULTILINE)  # how a follow-up says that it leaves the earlier edits out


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
            plan = Plan(program, question, source=example.question, notes=(note,))
        else:
            plan = self._written(question, images, sample, earlier, still)
        plan = self._continued(plan, earlier.edit, images) if earlier and earlier.edit else plan
        seconds = time.perf_counter() - started
        return replace(plan, role=self.role, refusal=self._refusal(plan.program), seconds=seconds)

    def fixed(self, method: str, question: str, images: int, candidates: Sequence[str] = ()) -> Plan:
        """The program of a method that needs no planning, such as asking VQA directly."""
        methods = prompts.prompt_data("methods")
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
        runnable = (m for m in self.registry.modules.values() if not self._remedy(m.name))
        modules = [m for m in runnable if m.planned or m.name in shown]
        offered = [m.signature for m in modules]
        if trained:
            # A plug-in with no example at all is known by its entry alone.
            listed = library.unfamiliar - (library.exemplified - shown)
            instructions = prompts.heading(images, (prompts.entry(s) for s in offered if s.name in listed))
        else:
            instructions = prompts.instructions(images, (m.signature for m in modules if m.planned))

        def turn(example: Example) -> Turn:
            follows = trained and earlier and example in corpus(FOLLOW_UPS)
            return Turn(
                prompts.as_follow_up(example.question) if follows else example.question, example.program
            )

        return Prompt(
            request=prompts.as_follow_up(question) if trained and earlier else question,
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
        first = self.prompt(question, images, earlier)
        first = prompt = replace(first, temperature=_VOTE_TEMPERATURE, seed=sample) if sample else first
        key = json.dumps(["plan", self.llm_key, still, astuple(replace(first, drafts=()))])
        stored = self.cache.get(key) if self.cache else None
        replies = [Completion(*fields) for fields in json.loads(stored)] if stored else []
        shown = {turn.user for turn in first.nearest}
        taught = [example for example in self.library.taught(images) if example.question in shown]
        context = f"{earlier.question} {earlier.those} {earlier.edit}" if earlier else ""
        fit = Fit(self.registry.modules, usage(), taught, context, self.library.unfamiliar)
        attempts: list[tuple[str, str | None]] = []
        plans: dict[Program, Plan] = {}
        for attempt in range(1 + REPAIRS):
            if attempt == len(replies):
                replies.append(self.llm.complete(prompt))
            reply = replies[attempt]
            try:
                program = read_program(reply, self.registry.signatures, images, earlier)
            except ProgramError as error:
                attempts.append((reply.text, problem := str(error)))
            else:
                barred, problem = self._hasty(program, reply, attempt, still)
                if barred:
                    attempts.append((reply.text, problem))
                    prompt = replace(prompt, grammar=self.prompt(question, images, earlier, barred).grammar)
                    continue
                # A repair that mends nothing often loses more, so the program before it stands.
                unmended = (p for p in plans if fit.is_no_better(question, *map(self._text, (program, p))))
                program = next(unmended, program)
                insists, chance = program in plans, reply.probability
                new = Plan(program, question, probability=chance, confidence=1 if chance is None else chance)
                plans[program] = self._checked(plans.get(program, new), fit, insists)
                problem = " ".join(plans[program].misfits)
                attempts.append((reply.text, problem or None))
                # A mended program is surer than it should be, so one that is in doubt is not mended.
                if insists or not problem or self._doubt(new, first):
                    break
            history = (*prompt.history, Turn(prompt.request, reply.text[:2000] or "(nothing)"))
            again = prompts.repair(first.request, problem, self.role == TRAINED)
            prompt = replace(prompt, history=history, request=again)
        if plans:
            plan = min(plans.values(), key=lambda each: len(each.misfits))
            if misfits := (*plan.misfits, *filter(None, [self._doubt(plan, first)])):
                plan = replace(plan, misfits=misfits, confidence=plan.confidence * _MISFIT_DOUBT)
            if self.cache and not stored:
                self.cache.put(key, json.dumps([astuple(reply) for reply in replies]).encode())
            if still and images == 1 and not (earlier or sample) and self._is_a_guess(plan, first):
                plan = self._fallback(question, images, "the planner had almost no trust in its program")
        else:
            cause = problem.split("\n")[0]
            plan = self._fallback(question, images, f"the LLM wrote no valid program ({cause})")
        notes = (*dict.fromkeys(note for reply in replies for note in reply.notes), *plan.notes)
        return replace(plan, prompt=first, attempts=tuple(attempts), cached=bool(stored), notes=notes)

    def _fallback(self, question: str, images: int, reason: str) -> Plan:
        direct = self.fixed("fallback", question, images).program
        return Plan(direct, question, fallback=True, notes=(_FALLBACK.format(reason),))

    def _is_a_guess(self, plan: Plan, prompt: Prompt) -> bool:
        """Only a short answer about an everyday photo can be left to the VQA model."""
        program, library = plan.program, self.library
        short = program.type in (Type.TEXT, Type.NUMBER, Type.TRUTH) and not program.edit
        special = library.domain or program.modules & library.unfamiliar or self._refuses(program)
        doubtful = self.role == TRAINED and plan.confidence < _BETTER_THAN_ASKING
        return doubtful and short and not (special or self._doubt(plan, prompt))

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

    def _hasty(self, program: Program, reply: Completion, attempt: int, still: bool) -> tuple[set[str], str]:
        """Modules that the LLM was not sure enough to call, and so must try without; and why."""
        if reply.probability is None or reply.probability >= _SURE_TO_REFUSE[attempt]:
            return set(), ""
        if self._refuses(program):
            barred = self._refusing if attempt else set(program.modules)
            return barred, f"The LLM was not sure enough to refuse ({reply.probability:.2f})."
        timed = {name for name, module in self.registry.modules.items() if module.video == "tracks"}
        if still and timed & program.modules:
            return timed, "The LLM was not sure that a request about a photo is about time."
        return set(), ""

    def _checked(self, plan: Plan, fit: Fit, insists: bool) -> Plan:
        """With what the check finds. The LLM `insists` if it has written this again after hearing that."""
        if self._refuses(plan.program) or not plan.program.modules:
            return plan
        text, question = self._text(plan.program), plan.question or ""
        sure = insists and (plan.probability or 0) >= _SURE_TO_OVERRULE
        overruled = fit.left_out(question, text) if sure else []
        return replace(
            plan,
            misfits=tuple(each for each in fit.misfits(question, text) if each not in overruled),
            notes=tuple(f"{each} Asked again, the planner kept it." for each in overruled),
            confidence=plan.confidence * (_OVERRULED_DOUBT if overruled else 1),
        )

    def _text(self, program: Program) -> str:
        return format_expression(program, self.registry.signatures)

    def _doubt(self, plan: Plan, prompt: Prompt) -> str:
        """What keeps a program from running as asked, if the LLM was far from sure of it."""
        if plan.probability is None or plan.probability >= _SURE_TO_EDIT or self._refuses(plan.program):
            return ""
        wanted = (name for turn in prompt.nearest[-2:] for name in Example(*turn).names)
        unsure = "The planner is not sure which edit is meant." if plan.program.edit else ""
        return next(filter(None, map(self._remedy, wanted)), unsure if self.role == TRAINED else "")

    def _remedy(self, name: str) -> str:
        """Why a module cannot run here and what to do about it; empty if it can."""
        module = self.registry.modules.get(name)
        lacking = [role for role in module.injected.values() if role in self.unavailable] if module else []
        return f"A request like this needs {name}(). {self.unavailable[lacking[0]]}" if lacking else ""

    def _refuses(self, program: Program) -> bool:
        """Whether refusing is all that it does."""
        return len(program.modules) == 1 and program.modules <= self._refusing

    def _refusal(self, program: Program) -> str:
        for name in program.modules if self._refuses(program) else ():
            try:
                self.registry.modules[name]()
            except VisprogError as error:
                return str(error)
        return ""
