"""Statements as a sentence."""

from collections.abc import Sequence
from itertools import groupby

from ...values import plural, with_article
from ..facts.claims import Answered, Count, Emptied, Has, Itemised, Remark, Statement, Tested
from ..facts.descriptions import Description, Extreme, Given, One, Without, Words
from .noun_phrases import NounPhrases, images_of, in_image
from .questions import statement as restated
from .spans import Span, Text, listed, number, plain, quoted, text

_ADJECTIVAL = ("color", "colour", "size", "shape", "height", "age", "pattern", "texture", "state")
_KINDS = ("kind", "type", "species", "breed", "category", "class", "name")


class Clauses(NounPhrases):
    def joined(self, statements: Sequence[Statement]) -> Text:
        match statements:
            case [Has() as a, Has() as b] if a.value == b.value and (alike := self._predicate(a, many=True)):
                return text(self._located(a.subject), " and ", self._located(b.subject), f" are both {alike}")
        parts = []
        for counts, group in groupby(statements, lambda statement: isinstance(statement, Count)):
            if counts:
                parts.append(self._there([count for count in group if isinstance(count, Count)]))
            else:
                others = list(group)
                parts += map(self._clause, others, [None, *others])
        return listed(parts, comma=sum(len(plain(part)) for part in parts) > 48)

    def worded(self, words: Words) -> Text:
        return text(*(part if isinstance(part, str) else self._located(part) for part in words))

    def subject(self, description: Description) -> Text:
        return self.definite(description) if description.objects else self._whole(description)

    def _whole(self, description: Description) -> Text:
        """A view of the picture, or a set that is empty."""
        is_view = any(isinstance(part, Given) and not part.how for part in description.tree)
        counted = self.indefinite(description, many=not is_view)
        first = counted[0].text.partition(" ")[2] if is_view else counted[0].text
        return text(f"the {first}", counted[1:])

    def _located(self, description: Description) -> Text:
        return text(self.subject(description), in_image(images_of(description)))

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
                if test := self.beyond(count.description, subject, False):
                    return text(self._located(subject), " is " if count.count else " is not ", test)
                return self._there([count])
            case Answered():
                again = isinstance(before, Answered) and before.target == statement.target
                return self._answered(statement, again)
            case Remark(words):
                return self.worded(words)
        return self._there([statement])

    def _there(self, counts: Sequence[Count]) -> Text:
        items = []
        for before, count in zip([None, *counts], counts, strict=False):
            own = count.description
            words = self.counted(own, count.count, count.exact)
            if before and self.phrase(before.description, True) == self.phrase(own, True):
                words = text(Span(number(count.count) if count.count else "none", own.objects))
            items.append(text(words, in_image(images_of(own))))
        long = any(self.phrase(count.description, True).modifiers for count in counts[:-1])
        return text("there is " if counts[0].count == 1 else "there are ", listed(items, comma=long))

    def _has(self, claim: Has) -> Text:
        subject, predicate = self._located(claim.subject), self._predicate(claim)
        self.told.add((claim.subject.objects, claim.attribute))
        if predicate:
            return text(subject, f" is {predicate}")
        return text(f"the {claim.attribute} of ", subject, f" is {quoted(claim.value)}")

    def _predicate(self, claim: Has, many: bool = False) -> str | None:
        """An attribute's value as words that follow "is", where English has them."""
        attribute, value = claim.attribute, claim.value
        if attribute in _KINDS or value in self.nouns:
            return plural(value) if many else with_article(value)
        if attribute == "material":
            return f"made of {value}"
        return value if attribute in _ADJECTIVAL or value in self.order else None

    def _emptied(self, statement: Emptied) -> Text:
        whole, part, total = statement.whole.description, statement.part.description, statement.whole.count
        alike = isinstance(part, Without) and not isinstance(part.other, One | Extreme) and part.other
        if alike and (shared := self.beyond(alike, whole, total > 1)):
            lead = {1: "the only", 2: "both"}.get(total, f"all {number(total)}")
            subject = Span(f"{lead} {self.phrase(whole, total > 1).head(total > 1)}", whole.objects)
            return text(subject, in_image(images_of(whole)), " are " if total > 1 else " is ", shared)
        lacking = self.beyond(part, whole, False)
        if lacking is None or isinstance(part, Without):
            return text(self._there([statement.whole]), ", but ", self.counted(part, 0))
        if total == 1:
            subject = Span(f"the only {self.phrase(whole, False).head(False)}", whole.objects)
            return text(subject, in_image(images_of(whole)), " is not ", lacking)
        return text(
            self._there([statement.whole]), f", but {'neither' if total == 2 else 'none'} is ", lacking
        )

    def _answered(self, said: Answered, again: bool) -> Text:
        """`again` says that the clause before was about the same target."""
        target, clause = self._located(said.target), restated(said.question, said.answer)
        whole = isinstance(said.target, Given) and said.target.phrase == "picture" and not said.target.objects
        if clause is None:
            about = () if whole else text(" about ", target)
            return text(f"asked {quoted(said.question)}", about, f", the model says {quoted(said.answer)}")
        subject = clause.subject.split()
        own = subject[0] in ("it", "he", "she", "this") or (
            len(subject) == 2 and subject[1] in ("person", self.phrase(said.target, False).noun)
        )
        if said.target.objects and own and clause.verb in ("is", "has") and subject[0] not in ("a", "no"):
            return text(target, f" {clause.verb} {clause.predicate}")
        lead = () if again else text("judging by ", "the whole picture" if whole else target, ", ")
        return text(lead, " ".join(clause))
