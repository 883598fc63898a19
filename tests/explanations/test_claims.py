import itertools

import pytest

from scripted import picture, scripted_engine
from visprog import Box, Scene, SceneObject
from visprog.explanations import explain
from visprog.explanations.claims import Are, Count, Has, Holds, Named, Related, Sharing

THINGS = [
    "small red rubber cube",
    "large blue metal sphere",
    "small green metal cylinder",
    "large red metal cube",
]
SCENE = Scene(
    tuple(
        SceneObject(
            Box(10 + 45 * n, 40, 40 + 45 * n, 70),
            words.split()[-1],
            dict(zip(("size", "color", "material", "shape"), words.split(), strict=True)),
        )
        for n, words in enumerate(THINGS)
    ),
    tuple(
        triple
        for a, b in itertools.combinations(range(len(THINGS)), 2)
        for triple in ((a, "left of", b), (b, "right of", a))
    ),
)


def explained(program):
    return explain(scripted_engine(settings={"domain": "clevr"}).run(program, picture([]), scene=SCENE).trace)


@pytest.mark.parametrize(
    ("program", "text"),
    [
        ('exists(find("small blue cube"))', "There are no small blue cubes."),
        ('count(filter(filter(find("red thing"), "block"), "small"))', "There is one small red block."),
        (
            'query("shape", right_of(find("green thing"), right_of(find("blue thing"), find("tiny block"))))',
            "The green thing to the right of the blue thing "
            "that is to the right of the tiny block is a cylinder.",
        ),
        (
            'count(left_of(find("thing"), find("cylinder")) & right_of(find("thing"), find("small cube")))',
            "There is one thing that is both to the left of the cylinder and to the right of the small cube.",
        ),
        (
            'query("material", find("sphere")) == query("material", find("small cube"))',
            "The sphere is made of metal, and the small cube is made of rubber.",
        ),
    ],
)
def test_a_domain_s_attributes_are_said_in_order(program, text):
    assert explained(program).text.partition(":")[0].rstrip(".") == text.rstrip(".")


def test_the_claims_hold_all_that_the_sentence_says():
    count, *implied = explained('count(left_of(find("small thing"), find("large cube")))').claims
    assert isinstance(count, Count) and (count.count, count.exact) == (2, True)
    assert isinstance(count.description, Related) and count.description.relation == "left of"
    assert {(c.subject, c.other) for c in implied if isinstance(c, Holds)} == {
        ("scene-0", "scene-3"),
        ("scene-2", "scene-3"),
    }
    assert {c.description.phrase: set(c.objects) for c in implied if isinstance(c, Are)}.items() >= {
        "small thing": {"scene-0", "scene-2"},
        "large cube": {"scene-3"},
    }.items()


def test_a_shared_attribute_is_a_claim_of_its_own():
    claims = explained('count(same("size", find("thing"), find("sphere")))').claims
    (has,) = (claim for claim in claims if isinstance(claim, Has))
    (count,) = (claim for claim in claims if isinstance(claim, Count))
    assert (has.subject.objects, has.attribute, has.value) == (("scene-1",), "size", "large")
    assert isinstance(count.description, Sharing) and count.description.objects == ("scene-3",)


@pytest.mark.parametrize(
    ("program", "claim"),
    [
        ('exists(find("gray thing"))', Count(Named("gray thing"), 0)),
        ('exists(find("sphere"))', Count(Named("sphere", objects=("scene-1",)), 1, exact=False)),
    ],
)
def test_none_is_exact_and_a_is_at_least_one(program, claim):
    assert explained(program).claims[0] == claim
