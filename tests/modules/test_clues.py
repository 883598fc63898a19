import pytest
from grammars import accepts, matcher_for

from scripted import Counting, ScriptedLLM, ScriptedVQA, picture, scripted_engine
from visprog import Completion

QUESTION = "Is it a cold day?"
SUB_QUESTIONS = "What is the person wearing? Can you see a scarf?"


class Entailment(Counting):
    """A coat supports the cold; anything else, its denial."""

    def entail(self, pairs):
        self.calls += pairs
        return [0.9 if ("coat" in premise) != (" not " in statement) else 0.1 for premise, statement in pairs]


class Wording(ScriptedLLM):
    """Asks its sub-questions, and words an answer as the question with that answer."""

    def complete(self, prompt):
        self.calls.append(prompt)
        if not prompt.request.endswith("?"):
            return Completion(prompt.request.replace("day? no", "day? It is not so") + ".")
        return Completion(self.replies[0])


def ask(wearing="coat", direct=None, reply=SUB_QUESTIONS, question=QUESTION, **options):
    answers = {
        question: direct or {"no": 0.8, "yes": 0.2},
        "What is the person wearing?": wearing,
        "Can you see a scarf?": "no",
    }
    backends = {"llm": Wording(reply), "vqa": ScriptedVQA(answers), "entailment": Entailment()}
    return scripted_engine(**backends).ask(question, picture(), method="clues", **options), backends


@pytest.mark.parametrize(("wearing", "answer"), [("coat", "yes"), ("swimsuit", "no")])
def test_the_clues_decide_the_answer(wearing, answer):
    result, _ = ask(wearing)
    assert (result.answer, result.confidence) == (answer, 0.9)
    clues = next(step["output"] for step in result.steps if step["module"] == "clues")
    seen = "There is a red cup and a blue spoon and a red cup."
    assert clues == [seen, f"What is the person wearing? {wearing}.", "Can you see a scarf? no."]


def test_a_vqa_model_that_cannot_write_still_gives_clues(monkeypatch):
    monkeypatch.delattr(ScriptedVQA, "write")
    result, _ = ask()
    assert result.answer == "yes" and "lack a description" in result.notes[0]


@pytest.mark.parametrize(
    ("asked", "statement", "valid"),
    [
        ("Is it a cold day? yes", "It is a cold day.", True),
        ("Is it a cold day? yes", "It is not a cold day.", False),
        ("Is it a cold day? no", "It is not a cold day.", True),
        ("Is it a cold day? no", "It is a cold day.", False),
        ("What is the person wearing? coat", "The person is wearing a coat.", True),
        ("What is the person wearing? coat", "The person is wearing a warm coat.", False),
        ("What is the person wearing? coat", "The person is wearing it.", False),
    ],
)
def test_a_statement_says_the_answer_and_adds_nothing(asked, statement, valid):
    grammars = {prompt.request: prompt.grammar for prompt in ask()[1]["llm"].calls}
    assert accepts(matcher_for(grammars[asked]), statement) == valid


def test_the_judge_sees_neither_the_order_nor_the_scores_of_the_candidates():
    seen = [ask(direct=d)[1]["entailment"].calls for d in ({"no": 0.9, "yes": 0.1}, {"yes": 0.6, "no": 0.4})]
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("question", "sub_question", "asked"),
    [
        (QUESTION, "Does it look a cold day?", False),
        ("What color is the tall girl's hat?", "Which color is her hat?", False),
        ("Is the man wearing a ring?", "Can you see a ring?", True),
        ("What tool is the tall man by the old fence holding?", "What is the fence?", True),
    ],
)
def test_a_sub_question_may_not_be_the_question_again(question, sub_question, asked):
    result, backends = ask(reply=f"{sub_question} What is the person wearing?", question=question)
    assert (sub_question in [query.question for query in backends["vqa"].calls]) == asked
    assert any("general one was added" in note for note in result.notes) != asked


def test_candidates_are_distinct_answers_in_alphabetical_order():
    vqa = ScriptedVQA({"Who?": {"man": 0.4, "men": 0.2, "man on left": 0.1, "boy": 0.05, "girl": 0.01}})
    assert scripted_engine(vqa=vqa).run('candidates(image, "Who?")', picture()).answer == "boy, man"


def test_a_word_and_its_ing_form_are_one_candidate_but_two_numbers_are_not():
    vqa = ScriptedVQA({"Sport?": {"skiing": 0.5, "ski": 0.3, "golf": 0.1}, "Many?": {"10": 0.5, "100": 0.3}})
    programs = (f'candidates(image, "{question}")' for question in vqa.answers)
    answers = [scripted_engine(vqa=vqa).run(program, picture()).answer for program in programs]
    assert answers == ["golf, skiing", "10, 100"]


def test_the_user_s_candidates_replace_the_model_s():
    result, backends = ask(candidates=["warm", "freezing"])
    assert [statement for _, statement in backends["entailment"].calls] == [
        "Is it a cold day? freezing.",
        "Is it a cold day? warm.",
    ]
    assert QUESTION not in [query.question for query in backends["vqa"].calls]
    assert [table.title for step in result.trace.steps for table in step.tables] == ["Clues", "Scores"]


def test_clues_that_support_no_candidate_give_even_odds(monkeypatch):
    monkeypatch.setattr(Entailment, "entail", lambda self, pairs: [0.002, 0.02])
    result, _ = ask()
    assert result.answer == "yes" and result.confidence == pytest.approx(0.51, abs=0.005)
