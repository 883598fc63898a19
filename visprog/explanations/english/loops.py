"""What a loop found, with members that are alike told together: "two cars are white and one is red"."""

from collections.abc import Iterator

from ..facts.claims import Answered, Each, Statement
from ..facts.descriptions import Description
from .clauses import Clauses
from .noun_phrases import images_of, in_image
from .predicates import agreeing
from .spans import Span, Text, listed, number, plain, quoted, text

_MOST_GROUPS = 6
_FEW_IMAGES = 3  # up to this many are told one by one, unless all are alike


class Loops(Clauses):
    def unfolded(self, statement: Statement) -> Iterator[Statement]:
        """The statement itself; or, for a loop whose members cannot be grouped, what each round found."""
        if not isinstance(statement, Each) or self._groups(statement):
            yield statement
            return
        for _, found in statement.rounds:
            for inner in found:
                yield from self.unfolded(inner)

    def _clause(self, statement: Statement, before: Statement | None) -> Text:
        if not isinstance(statement, Each):
            return super()._clause(statement, before)
        groups, over, total = self._groups(statement), statement.over, len(statement.rounds)
        question, parts = _one_question(statement), []
        mixed = len(groups) > 1 and self._unlike(over)  # no one noun suits them all
        for n, (predicate, members) in enumerate(groups[:_MOST_GROUPS]):
            count, ids = len(members), tuple(item for member in members for item in member.objects)
            phrase = self.phrase(over, count > 1)
            lead = (
                number(count)
                if count < total
                else {1: "the only", 2: "both"}.get(total, f"all {number(total)}")
            )
            subject = text(Span(lead, ids)) if n or mixed else self.headed(lead, phrase, count > 1, ids)
            subject = text(subject, "" if n or mixed else in_image(images_of(over)))
            if question and predicate[0].text.startswith("“"):
                parts.append(text(predicate, " of ", subject))
            elif (
                count == total > 1
                and predicate[0].text.startswith("is not ")
                and " and " not in plain(predicate)
            ):
                none = "neither" if total == 2 else f"none of the {number(total)}"
                subject = self.headed(none, self.phrase(over, total > 2), total > 2, ids)
                affirmed = text(predicate[0].text.replace(" not", "", 1), predicate[1:])
                parts.append(text(subject, in_image(images_of(over)), " ", affirmed))
            else:
                parts.append(text(subject, " ", agreeing(predicate, count > 1)))
        if others := sum(len(members) for _, members in groups[_MOST_GROUPS:]):
            parts.append(text(f"{number(others)} more {'differs' if others == 1 else 'differ'}"))
        quoting = question and groups[0][0][0].text.startswith("“")
        among = text("of ", self.worded((over,)), ", ") if mixed else ()
        return text(among, f"asked {quoted(question)}, the model says " if quoting else "", listed(parts))

    def _groups(self, each: Each) -> list[tuple[Text, list[Description]]]:
        """Each predicate with the members that it is true of, the commonest first. Empty if one has none."""
        predicates = [self._predicates(member, found) for member, found in each.rounds]
        if not all(predicates):
            if not _one_question(each):
                return []
            answers = (found[0] for _, found in each.rounds)
            predicates = [text(quoted(said.answer)) for said in answers if isinstance(said, Answered)]
        groups: dict[str, tuple[Text, list[Description]]] = {}
        for (member, _), predicate in zip(each.rounds, predicates, strict=True):
            known, members = groups.get(plain(predicate), (predicate, []))
            groups[plain(predicate)] = _pointing_at_both(known, predicate), [*members, member]
        if (
            not each.over.objects
            and len(each.rounds) <= _FEW_IMAGES
            and not len(groups) == 1 < len(each.rounds)
        ):
            return []
        return sorted(groups.values(), key=lambda group: -len(group[1]))

    def _predicates(self, member: Description, found: tuple[Statement, ...]) -> Text:
        each = [self.predicate(statement, member) for statement in found]
        return listed(each) if all(each) else ()


def _one_question(each: Each) -> str | None:
    """The question, if all that the loop did was to put that one to each member."""
    asked = {
        found[0].question
        if len(found) == 1 and isinstance(found[0], Answered) and found[0].target == member
        else None
        for member, found in each.rounds
    }
    return asked.pop() if len(asked) == 1 else None


def _pointing_at_both(first: Text, second: Text) -> Text:
    """One of two texts with the same words, pointing at the objects of both."""
    if [span.text for span in first] != [span.text for span in second]:
        return first
    return tuple(
        Span(a.text, tuple(dict.fromkeys(a.objects + b.objects))) for a, b in zip(first, second, strict=True)
    )
