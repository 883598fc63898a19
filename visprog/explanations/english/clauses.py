"""Statements as a sentence."""

from collections.abc import Sequence
from itertools import groupby

from ...values import with_article
from ..facts.claims import (
    Answered,
    Count,
    Each,
    Emptied,
    Has,
    Itemised,
    Measured,
    Ranked,
    Remark,
    Statement,
    Tested,
)
from ..facts.descriptions import Description, Extreme, Given, Matching, One, Without, Words
from .noun_phrases import NounPhrases, images_of, in_image
from .predicates import agreeing, being, is_adjective
from .questions import statement as restated
from .spans import Span, Text, image_name, indefinite, listed, number, plain, quoted, split_noun, text

_ADJECTIVAL = ("color", "colour", "size", "shape", "height", "age", "pattern", "texture", "state")
_MOST_RANKED = 11
_KINDS = ("kind", "type", "species", "breed", "category", "class", "name")


class Clauses(NounPhrases):
    def joined(self, statements: Sequence[Statement]) -> Text:
        match statements:
            case [Has() as a, Has() as b] if a.value == b.value and (alike := self._valued(a)).startswith(
                "is "
            ):
                both = plain(agreeing(text(alike), many=True)).replace("are ", " are both ", 1)
                return text(self._located(a.subject), " and ", self._located(b.subject), both)
        parts = []
        for counts, group in groupby(statements, lambda statement: isinstance(statement, Count)):
            if counts:
                parts.append(self._there([count for count in group if isinstance(count, Count)]))
            else:
                others = list(group)
                parts += map(self._clause, others, [None, *others])
        parts = list(map(_without_repeating, parts, [(), *parts]))
        if len(parts) > 1 and any(isinstance(statement, Each) for statement in statements):
            return text(
                parts[0], *(text("; ", part) for part in parts[1:])
            )  # a loop's clause is a list already
        words = [plain(part) for part in parts]
        return listed(parts, comma=sum(map(len, words)) > 48 or any(" and " in each for each in words))

    def worded(self, words: Words) -> Text:
        return text(*(part if isinstance(part, str) else self._located(part) for part in words))

    def predicate(self, statement: Statement, subject: Description) -> Text:
        """The statement as a verb phrase that follows `subject`; empty if it cannot be put so."""
        match statement:
            case Has() if statement.subject == subject:
                return text(self._valued(statement))
            case Tested(about, count) if about == subject:
                return self._tested(subject, count)
            case Measured(about, _, str() as noun, amount) if about == subject:
                return text(f"has {with_article(noun)} of {amount}")
            case Answered(about) if about == subject:
                return text(self._own_answer(statement))
            case Remark((about, str() as verb, *rest)) if about == subject and verb.startswith(" "):
                return self.worded((verb.lstrip(), *rest))
            case Count(own, count, exact) if Given(image_name("".join(images_of(own)))) == subject:
                return text("has ", self.counted(own, count, exact))
        return ()

    def subject(self, description: Description) -> Text:
        return (
            self.definite(description)
            if description.objects or description == self.it
            else self._whole(description)
        )

    def _whole(self, description: Description) -> Text:
        """A view of the picture, or a set that is empty."""
        is_view = any(isinstance(part, Given) and not part.how for part in description.tree)
        counted = self.indefinite(description, many=not is_view)
        first = counted[0].text.partition(" ")[2] if is_view else counted[0].text
        return text(f"the {first}", counted[1:])

    def _located(self, description: Description) -> Text:
        return text(self.subject(description), "" if self.it else in_image(images_of(description)))

    def _clause(self, statement: Statement, before: Statement | None) -> Text:
        match statement:
            case Has():
                return self._has(statement)
            case Itemised(count, members):
                each = [self.counted(member.description, 1, exact=False) for member in members]
                return text(self._there([count]), ": ", listed(each))
            case Emptied():
                return self._emptied(statement)
            case Tested(subject, count):
                test = self._tested(subject, count)
                return text(self._located(subject), " ", test) if test else self._there([count])
            case Measured(_, what, _, amount):
                return text("the ", self.worded(what), f" is {amount}")
            case Answered():
                return self._answered(statement, before if isinstance(before, Answered) else None)
            case Remark(words):
                return self.worded(words)
            case Ranked():
                return self._ranked(statement)
        assert isinstance(statement, Count)
        return self._there([statement])

    def _ranked(self, ranked: Ranked) -> Text:
        """ "b.jpg has the most people, five; a.jpg has two and c.jpg has none"."""

        def amount(count: Count) -> Span:
            lead = "at least " if count.count and not count.exact else ""
            return Span(lead + number(count.count) if count.count else "none", count.description.objects)

        (name, first), *others = ranked.counts
        things = self.indefinite(first.description, many=True)
        if not any(count.count for _, count in ranked.counts):
            return text("none of the photos has any ", things)
        rest = [text(f"{other} has ", amount(count)) for other, count in others[:_MOST_RANKED]]
        rest += [text(f"{number(len(others) - _MOST_RANKED)} more follow")] * (len(others) > _MOST_RANKED)
        tied = any(count.count == first.count for _, count in others)
        lead = f"the photo {name} {'ties for' if tied else 'has'} the {ranked.which} "
        return text(lead, things, " (", amount(first), ")", "; " if rest else "", listed(rest))

    def _there(self, counts: Sequence[Count]) -> Text:
        items = []
        for before, count in zip([None, *counts], counts, strict=False):
            own = count.description
            words = self.counted(own, count.count, count.exact)
            if before and self.phrase(before.description, True) == self.phrase(own, True):
                lead = "at least " if count.count > 1 and not count.exact else ""
                words = text(Span(lead + number(count.count) if count.count else "none", own.objects))
            items.append(text(words, in_image(images_of(own))))
        long = any(self.phrase(count.description, True).modifiers for count in counts[:-1])
        return text("there is " if counts[0].count == 1 else "there are ", listed(items, comma=long))

    def _has(self, claim: Has) -> Text:
        subject, predicate = self._located(claim.subject), self._valued(claim)
        self.told.add((claim.subject.objects, claim.attribute))
        if predicate.startswith("is "):
            return text(subject, f" {predicate}")
        return text(f"the {claim.attribute} of ", subject, f" is {quoted(claim.value)}")

    def _valued(self, claim: Has) -> str:
        """An attribute's value as a verb phrase."""
        attribute, value = claim.attribute, claim.value
        if attribute in _KINDS or value in self.nouns:
            return f"is {indefinite(value)}"
        if attribute == "material":
            return f"is made of {value}"
        if attribute in _ADJECTIVAL or value in self.order:
            return f"is {value}"
        return f"has the {attribute} {quoted(value)}"

    def _tested(self, subject: Description, count: Count) -> Text:
        test, holds = count.description, count.count > 0
        if not isinstance(test, Matching) or test.base != subject:
            words = self.beyond(test, subject, False)
            return being(words, holds) if words else ()
        adjectives, last, tail = split_noun(test.phrase)
        if last in self.nouns | self.labels:
            return being(text(indefinite(test.phrase)), holds)
        if last in self.order or is_adjective(last) or (tail and is_adjective([*adjectives, last][0])):
            return being(text(test.phrase), holds)
        return text(f"{'matches' if holds else 'does not match'} {quoted(test.phrase)}")

    def _emptied(self, statement: Emptied) -> Text:
        whole, part, total = statement.whole.description, statement.part.description, statement.whole.count
        alike = isinstance(part, Without) and not isinstance(part.other, One | Extreme) and part.other
        if alike and (shared := self.beyond(alike, whole, total > 1)):
            lead = {1: "the only", 2: "both"}.get(total, f"all {number(total)}")
            subject = Span(f"{lead} {self.phrase(whole, total > 1).head(total > 1)}", whole.objects)
            return text(subject, in_image(images_of(whole)), " ", agreeing(being(shared), total > 1))
        lacking = self.beyond(part, whole, False)
        if lacking is None or isinstance(part, Without):
            return text(self._there([statement.whole]), ", but ", self.counted(part, 0))
        if total > 1 and lacking[0].text.startswith("not "):  # and not "neither is not"
            lead = "both" if total == 2 else f"all {number(total)}"
            subject = Span(f"{lead} {self.phrase(whole, True).head(True)}", whole.objects)
            return text(subject, in_image(images_of(whole)), " ", agreeing(being(lacking, holds=False), True))
        if total == 1:
            subject = Span(f"the only {self.phrase(whole, False).head(False)}", whole.objects)
            return text(subject, in_image(images_of(whole)), " ", being(lacking, holds=False))
        return text(
            self._there([statement.whole]), f", but {'neither' if total == 2 else 'none'} ", being(lacking)
        )

    def _answered(self, said: Answered, before: Answered | None) -> Text:
        """What the clause `before` has said of the question or the target is not said again."""
        target, clause = self._located(said.target), restated(said.question, said.answer)
        whole = isinstance(said.target, Given) and said.target.phrase == "picture" and not said.target.objects
        if (
            clause is None
            and before
            and before.question == said.question
            and not restated(before.question, before.answer)
        ):
            return text(quoted(said.answer), " about ", target)
        if clause is None:
            about = () if whole else text(" about ", target)
            return text(f"asked {quoted(said.question)}", about, f", the model says {quoted(said.answer)}")
        if own := self._own_answer(said):
            return text(target, f" {own}")
        start, named, end = " ".join(clause).partition(plain(target))
        if named and not whole and end[:1] in ("", " "):
            return text(start, target, end)
        again = before and before.target == said.target
        lead = () if again else text("judging by ", "the whole picture" if whole else target, ", ")
        return text(lead, " ".join(clause))

    def _own_answer(self, said: Answered) -> str:
        """The answer as a verb phrase, if the question's subject is the object that it was asked about."""
        clause = restated(said.question, said.answer)
        if clause is None or not said.target.objects or clause.verb not in ("is", "has"):
            return ""
        first, *rest = clause.subject.split()
        named = rest in (["person"], [self.phrase(said.target, False).noun]) and first not in ("a", "no")
        return f"{clause.verb} {clause.predicate}" if named or first in ("it", "he", "she", "this") else ""


def _without_repeating(clause: Text, before: Text) -> Text:
    """ "The spoon is on the right and it is blue"."""
    same = len(clause) > 1 < len(before) and clause[0] == before[0] and len(clause[0].objects) == 1
    if same and all(each[1].text.startswith((" is ", " has ")) for each in (clause, before)):
        return text(Span("it", clause[0].objects), clause[1:])
    return clause
