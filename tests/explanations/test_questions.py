import pytest

from visprog.explanations.questions import statement


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("What color is the bus?", "Red.", "the bus is red"),
        ("What is the gate made of?", "iron", "the gate is made of iron"),
        ("What is the cow eating?", "grass", "the cow is eating grass"),
        ("What are the men holding?", "umbrellas", "the men are holding umbrellas"),
        ("What is the cat sitting on?", "armchair", "the cat is sitting on an armchair"),
        ("What is the boy doing?", "surfing", "the boy is surfing"),
        ("What kind of animal is this?", "cat", "the animal is a cat"),
        ("What is in the cup?", "coffee", "there is coffee in the cup"),
        ("Who is wearing the apron?", "woman", "a woman is wearing the apron"),
        ("How many dogs are there?", "1", "there is one dog"),
        ("Is the door open?", "no", "the door is not open"),
        ("Is the man in the red shirt sitting?", "yes", "the man in the red shirt is sitting"),
        ("Is the cup on the table?", "yes", "the cup is on the table"),
        ("Is it a cold day?", "no", "it is not a cold day"),
        ("Are there any dogs?", "no", "there are no dogs"),
        ("Is a fox asleep?", "no", "no fox is asleep"),
        ("Does the jar have a lid?", "no", "the jar has no lid"),
        ("Is the jug glass or clay?", "yes", None),
        ("Is the cup on the table red?", "yes", None),
        ("Is the tall building old?", "yes", None),
        ("Are all dogs sitting?", "no", "not all dogs are sitting"),
        ("Why is the crowd cheering?", "goal", None),
        ("", "", None),
    ],
)
def test_only_sure_patterns_become_statements(question, answer, expected):
    clause = statement(question, answer)
    assert (clause and " ".join(clause)) == expected
