import pytest

from scripted import ScriptedLLM, scripted_engine


def planned(request, sought, role="planner"):
    return scripted_engine(**{role: ScriptedLLM(f'count(find("{sought}"))')}).plan(request)


@pytest.mark.parametrize(
    ("request_", "written", "meant"),
    [
        ("How many couches are there?", "couche", "couch"),
        ("How many helmets are there?", "helm", "helmet"),
        ("Count the dining tables.", "dinning table", "dining table"),
    ],
)
def test_a_miscopied_word_is_spelt_as_in_the_request_with_a_note(request_, written, meant):
    plan = planned(request_, written)
    assert plan.program.source == f'count(find("{meant}"))' and not plan.misfits
    assert written.split()[0] in plan.notes[0] and written in plan.attempts[0][0]


@pytest.mark.parametrize(
    ("request_", "written", "role"),
    [
        ("How many bottels are there?", "bottle", "planner"),
        ("How many knives are there?", "knife", "planner"),
        ("How many xylophnes are there?", "xylophone", "llm"),
    ],
)
def test_a_mended_typing_slip_and_a_singular_stand(request_, written, role):
    plan = planned(request_, written, role)
    assert plan.program.source == f'count(find("{written}"))' and not plan.notes
