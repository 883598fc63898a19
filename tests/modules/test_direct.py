import pytest

from scripted import ScriptedVQA, picture, scripted_engine


@pytest.mark.parametrize(
    ("request_", "asked"),
    [
        ("What is the zebra doing?", "What is the zebra doing?"),
        ("what is on the table", "what is on the table"),
        ("Return the part number.", "Return the part number."),
        ("The cup is red.", "The cup is red?"),
    ],
)
def test_one_model_is_asked_once_however_doubtful_it_is(request_, asked):
    vqa = ScriptedVQA({asked: {"yes": 0.2, "no": 0.1}})
    result = scripted_engine(vqa=vqa).run(f'ask_directly(image, "{request_}")', picture())
    assert (result.answer, list(result.trace.models)) == ("yes", ["vqa"])
    assert [query.question for query in vqa.calls] == [asked] and "yes" in result.explanation
