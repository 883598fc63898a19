"""Findings as clauses, and clauses as one sentence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ..values import with_article
from .claims import (
    Claim,
    Count,
    Description,
    Extreme,
    Given,
    Has,
    Matching,
    Member,
    One,
    Without,
    Words,
    implied,
)
from .noun_phrases import NounPhrases, images_of, in_image
from .questions import field_asked, statement
from .words import (
    Span,
    Text,
    affirmed,
    agreeing,
    being,
    image_name,
    indefinite,
    listed,
    number,
    plain,
    quoted,
    text,
)

_ADJECTIVAL = ("color", "colour", "size", "shape", "height", "age", "pattern", "texture", "state")
_KINDS = ("kind", "type", "species", "breed", "category", "class", "name")
_MOST_RANKED = 11
_MOST_GROUPS = 6
_FEW_IMAGES = 3  # up to this many are told one by one, unless all are alike


@dataclass(frozen=True)
class Clause:
    words: Text
    claims: tuple[Claim, ...] = ()
    subject: Description | None = None
    predicate: Text = ()  # the same thing said of `subject`, so that several can be told together
    lead: Text = ()  # goes before it, unless the clause before has the same
    asked: tuple[str, str] | None = None  # a question to the model, and its answer
    is_list: bool = False


Finding = Count | Clause
"""Counts are worded last, because those in a row share one "there are"."""

Rounds = Sequence[tuple[Description, Sequence[Finding]]]
"""Each member of a loop, and what was found about it."""


def claims_of(*findings: Finding) -> tuple[Claim, ...]:
    each = (f.claims if isinstance(f, Clause) else (f, *implied(f.description)) for f in findings)
    return tuple(dict.fromkeys(claim for claims in each for claim in claims))


class Clauses(NounPhrases):
    def joined(self, findings: Sequence[Finding]) -> Text:
        match findings:
            case [Clause(subject=a, predicate=said), Clause(subject=b) as second] if a and b and a != b:
                if said == second.predicate and plain(said).startswith("is ") and " not " not in plain(said):
                    both = plain(agreeing(said, many=True)).replace("are ", " are both ", 1)
                    return text(self.located(a), " and ", self.located(b), both)
            case [Count(own, n) as count, Clause(subject=same, predicate=said)] if n and said and own == same:
                return text(self.there([count]), ", and ", "they " if n > 1 else "it ", said)
        parts = []
        for are_counts, group in groupby(findings, lambda finding: isinstance(finding, Count)):
            if are_counts:
                parts.append(self.there([count for count in group if isinstance(count, Count)]))
            else:
                clauses = [clause for clause in group if isinstance(clause, Clause)]
                parts += map(_after, [Clause(()), *clauses], clauses)
        if any(isinstance(finding, Clause) and finding.is_list for finding in findings):
            return text(parts[0], *(text("; ", part) for part in parts[1:]))
        words = [plain(part) for part in parts]
        return listed(parts, comma=sum(map(len, words)) > 48 or any(" and " in each for each in words))

    def there(self, counts: Sequence[Count]) -> Text:
        """ "There are two cups and a spoon but no forks"."""
        places = [in_image(images_of(count.description)) for count in counts]
        if len(set(places)) == 1:
            counts = sorted(counts, key=lambda count: not count.count)
            places[:-1] = [""] * (len(counts) - 1)
        if len(counts) == 2:
            part, whole = sorted(counts, key=lambda count: count.count)
            is_part = whole.count > 1 and getattr(part.description, "base", None) == whole.description
            if is_part and (test := self.beyond(part.description, whole.description, True)):
                return text(self.there([whole]), ", ", _amount(part), " of them ", test)
        phrases, items = [self.phrase(count.description, True) for count in counts], []
        for n, count in enumerate(counts):
            own, is_repeated = count.description, n and phrases[n - 1] == phrases[n]
            words = _amount(count) if is_repeated else self.counted(own, count.count, count.exact)
            items.append(text(words, places[n]))
        long = any(phrase.modifiers for phrase in phrases[:-1])
        turns = len(counts) == 2 and counts[0].count and plain(items[1]).startswith("no ")
        is_one = counts[0].count == 1 or (not counts[0].count and phrases[0].is_mass)
        return text("there is " if is_one else "there are ", listed(items, "but" if turns else "and", long))

    def remark(self, *words: str | Description) -> Clause:
        """What no scene can check, but for its noun phrases."""
        claims = tuple(claim for part in words if isinstance(part, Description) for claim in implied(part))
        match words:
            case (Description() as subject, str() as verb, *rest) if verb.startswith(" "):
                return Clause(self.worded(words), claims, subject, self.worded((verb.lstrip(), *rest)))
        return Clause(self.worded(words), claims)

    def has(self, claim: Has) -> Clause:
        subject, attribute, value = claim.subject, claim.attribute, claim.value
        if attribute in _KINDS or value in self.nouns:
            clause = self.remark(subject, f" is {indefinite(value)}")
        elif attribute == "material":
            clause = self.remark(subject, f" is made of {value}")
        elif attribute in _ADJECTIVAL or value in self.order:
            clause = self.remark(subject, f" is {value}")
        else:
            clause = self.remark(f"the {attribute} of ", subject, f" is {quoted(value)}")
            clause = replace(clause, subject=subject, predicate=text(f"has the {attribute} {quoted(value)}"))
        return replace(clause, claims=(claim, *clause.claims))

    def measured(self, subject: Description, what: Words, noun: str | None, amount: str) -> Clause:
        """`what` is the words after "the". `noun`, such as "area", is given if it is the subject's own."""
        predicate = text(f"has {with_article(noun)} of {amount}") if noun else ()
        return replace(self.remark("the ", *what, f" is {amount}"), subject=subject, predicate=predicate)

    def tested(self, subject: Description, passing: Count) -> Clause:
        """Whether one object passes a test."""
        test, holds = passing.description, passing.count > 0
        if isinstance(test, Matching) and test.base == subject:
            quality = self.quality(test.phrase)
            verb = "matches" if holds else "does not match"
            predicate = being(text(quality), holds) if quality else text(f"{verb} {quoted(test.phrase)}")
        else:
            predicate = being(words, holds) if (words := self.beyond(test, subject, False)) else ()
        words = text(self.located(subject), " ", predicate) if predicate else self.there([passing])
        return Clause(words, (*implied(subject), *claims_of(passing)), subject, predicate)

    def emptied(self, whole: Description, part: Description) -> Clause:
        """There are some of `whole`, but none of `part`, which narrows it."""
        total = len(whole.objects)
        there, lacking = Count(whole, total), self.beyond(part, whole, False)
        if isinstance(part, Without):
            shared = not isinstance(part.other, One | Extreme) and self.beyond(part.other, whole, total > 1)
            predicate, lacking = being(shared) if shared else (), ()
        elif lacking and (total == 1 or plain(lacking).startswith(("not ", "without "))):  # no double denial
            predicate = being(lacking, holds=False)
        else:
            predicate = ()
        if predicate:
            subject = Span(f"{_all_of(total)} {self.phrase(whole, total > 1).head(total > 1)}", whole.objects)
            words = text(subject, in_image(images_of(whole)), " ", agreeing(predicate, total > 1))
        else:
            none = text("neither " if total == 2 else "none ", being(lacking))
            words = text(self.there([there]), ", but ", none if lacking else self.counted(part, 0))
        return Clause(words, claims_of(there, Count(part, 0)))

    def answered(self, target: Description, question: str, answer: str) -> Clause:
        """What the VQA model said of one object or of a view."""
        said, about = statement(question, answer), self.located(target)
        clause = Clause((), tuple(implied(target)), target, asked=(question, answer))
        is_whole = plain(about) == "the picture"
        if said is None:
            words = text(quoted(answer), () if is_whole else text(" about ", about))
            return replace(clause, lead=_asked(question), words=words)
        first, *rest = said.subject.split()
        is_named = rest in (["person"], [self.phrase(target, False).noun]) and first not in ("a", "no")
        if (
            target.objects
            and said.verb in ("is", "has")
            and (is_named or first in ("it", "he", "she", "this"))
        ):
            predicate = text(f"{said.verb} {said.predicate}")
            return replace(clause, words=text(about, " ", predicate), predicate=predicate)
        start, named, end = " ".join(said).partition(plain(about))
        if named and not is_whole and end[:1] in ("", " "):
            return replace(clause, words=text(start, about, end))
        lead = text("judging by ", "the whole picture" if is_whole else about, ", ")
        return replace(clause, lead=lead, words=text(" ".join(said)))

    def read(self, target: Description, question: str, value: object) -> Clause:
        """ "The text on the sign gives “4.50” as the fare"."""
        source = self.remark("the text on " if target.objects else "the text in ", target)
        field = field_asked(question)
        if value and (field or not question) and (isinstance(target, Member) or in_image(images_of(target))):
            words = text(quoted(value), " on " if target.objects else " in ", self.located(target))
            return Clause(words, source.claims, lead=text(f"{field or 'the text'} reads "))  # one of several
        if not (question and value):
            verb = f" reads {quoted(value)}" if value else " cannot be read"
            return replace(source, words=text(source.words, verb))
        what = f"as {field}" if field else f"in answer to {quoted(question)}"
        return Clause(text(f"{quoted(value)} {what}"), source.claims, lead=text(source.words, " gives "))

    def ranked(self, which: str, counts: Sequence[tuple[str, Count]]) -> Clause:
        """ "The photo b.jpg has the most people (five); a.jpg has two and c.jpg has none"."""
        (name, first), *others = sorted(counts, key=lambda pair: pair[1].count, reverse=which == "most")
        things, claims = self.indefinite(first.description, True), claims_of(*(count for _, count in counts))
        if not any(count.count for _, count in counts):
            return Clause(text("none of the photos has any ", things), claims)
        spell = str if any(count.count > 10 for _, count in counts) else number  # not "11 and four"
        rest = [text(f"{other} has ", _amount(count, spell)) for other, count in others[:_MOST_RANKED]]
        if len(others) > _MOST_RANKED:
            rest.append(text(f"{number(len(others) - _MOST_RANKED)} more follow"))
        tied = any(count.count == first.count for _, count in others)
        lead = f"the photo {name} {'ties for' if tied else 'has'} the {which} "
        return Clause(
            text(lead, things, " (", _amount(first, spell), ")", "; " * bool(rest), listed(rest)), claims
        )

    def each(self, over: Description, rounds: Rounds, exact: bool) -> list[Finding]:
        """Members that are alike are told together, if they can be: "two cars are white and one is red"."""
        findings = [finding for _, found in rounds for finding in found]
        predicates, lead = [self._predicate(*each) for each in rounds], text()
        if not all(predicates):
            own = [f for member, fs in rounds for f in fs if isinstance(f, Clause) and f.subject == member]
            asked = [clause.asked for clause in own if clause.asked]
            if not len(asked) == len(findings) == len(rounds) or len(dict(asked)) != 1:
                return findings
            predicates, lead = [text(quoted(answer)) for _, answer in asked], _asked(asked[0][0])
        groups: dict[str, list[tuple[Description, Text]]] = {}
        for (member, _), predicate in zip(rounds, predicates, strict=True):
            groups.setdefault(plain(predicate), []).append((member, predicate))
        if not over.objects and len(rounds) <= _FEW_IMAGES and not len(groups) == 1 < len(rounds):
            return findings
        commonest = sorted(groups.values(), key=len, reverse=True)
        is_mixed = len(groups) > 1 and self.unlike(over)  # no one noun suits them all
        parts = [
            self._group(group, None if n or is_mixed else over, len(rounds), bool(lead))
            for n, group in enumerate(commonest[:_MOST_GROUPS])
        ]
        if others := sum(map(len, commonest[_MOST_GROUPS:])):
            parts.append(text(f"{number(others)} more {'differs' if others == 1 else 'differ'}"))
        words = text(text("of ", self.located(over), ", ") if is_mixed else (), lead, listed(parts))
        counted = [Count(over, len(rounds), exact)] if over.objects else []
        return [Clause(words, claims_of(*counted, *findings), is_list=True)]

    def _predicate(self, member: Description, found: Sequence[Finding]) -> Text:
        """All that was found, as a verb phrase that follows the member; empty if it cannot be put so."""
        each = []
        for finding in found:
            if isinstance(finding, Clause):
                each.append(finding.predicate if finding.subject == member else ())
            else:
                is_own = member == Given(image_name("".join(images_of(finding.description))))
                counted = self.counted(finding.description, finding.count, finding.exact)
                each.append(text("has ", counted) if is_own else ())
        return listed(each) if all(each) else ()

    def _group(
        self, group: Sequence[tuple[Description, Text]], noun: Description | None, total: int, is_quote: bool
    ) -> Text:
        """Some members, and what is true of them all. They are only a number unless `noun` names them."""
        ids = tuple(item for member, _ in group for item in member.objects)
        predicate = tuple(  # the same words, pointing at the objects of every member's
            Span(spans[0].text, tuple(dict.fromkeys(item for span in spans for item in span.objects)))
            for spans in zip(*(own for _, own in group if len(own) == len(group[0][1])), strict=True)
        )
        lead, many = number(len(group)) if len(group) < total else _all_of(total), len(group) > 1
        if denied := affirmed(predicate) if len(group) == total > 1 else ():
            lead, many = "neither" if total == 2 else f"none of the {number(total)}", total > 2
        subject = text(Span(lead, ids))
        if noun:
            subject = text(self.headed(lead, self.phrase(noun, many), many, ids), in_image(images_of(noun)))
        if is_quote:
            return text(predicate, " about ", subject)
        return text(subject, " ", denied or agreeing(predicate, many))


def _after(before: Clause, clause: Clause) -> Text:
    """Without what the clause before has said already: "the spoon is on the right and is blue"."""
    has_subject = before.predicate and plain(before.words).endswith(plain(before.predicate))
    ours, theirs = (each.subject and (each.subject.objects or each.subject) for each in (clause, before))
    if has_subject and ours == theirs and clause.predicate:
        return clause.predicate
    return text(clause.lead if clause.lead != before.lead else (), clause.words)


def _asked(question: str) -> Text:
    return text(f"asked {quoted(question)}, the model says ")


def _all_of(total: int) -> str:
    return {1: "the only", 2: "both"}.get(total, f"all {number(total)}")


def _amount(count: Count, spell: Callable[[int], str] = number) -> Span:
    """A count without its noun."""
    words = f"{'at least ' * (not count.exact)}{spell(count.count)}" if count.count else "none"
    return Span(words, count.description.objects)
