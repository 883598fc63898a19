from typing import Literal

import pytest

from visprog import INPUT, VQA, Context, Image, InputError, Object, Objects, Uncertain, backend, module


def test_one_typed_function_gives_the_signature_and_stays_callable():
    @module
    def pick(
        a: Objects, b: Image | Object, vqa: VQA, c: Literal["x", "y"] = "x", d: Image = INPUT, *, e: Context
    ) -> Uncertain[int]:
        """Picks
        one.

        More words.
        """
        return 7

    assert str(pick.signature) == (
        'pick(a: objects, b: image | object, c: "x" | "y" = \'x\', d: image = image) -> number'
    )
    assert (pick.signature.summary, pick.injected) == ("Picks one.", {"vqa": "vqa", "e": "context"})
    assert pick(None, None, None, e=None) == 7


def untyped(x) -> int: ...
def unknown_type(x: set) -> int: ...
def variadic(*x: int) -> int: ...
def no_result(x: int): ...
def two_results(x: int) -> int | str: ...
def input_default(x: str = INPUT) -> int: ...
def fine() -> int: ...


@pytest.mark.parametrize(
    ("function", "name", "message"),
    [
        (untyped, None, "parameter x of untyped.. needs a type annotation"),
        (unknown_type, None, "needs a type annotation"),
        (variadic, None, "ordinary named parameter"),
        (no_result, None, "The result of no_result"),
        (two_results, None, "must have one type"),
        (input_default, None, "must be annotated as Image"),
        (fine, "left", "cannot be called 'left'"),
        (fine, "not", "cannot be called 'not'"),
        (fine, "two words", "cannot be called"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused_at_once(function, name, message):
    with pytest.raises(InputError, match=message):
        module(name=name)(function)


def test_a_back_end_needs_a_known_role():
    with pytest.raises(InputError, match="Did you mean detector"):
        backend("detecter", "mine")(fine)
