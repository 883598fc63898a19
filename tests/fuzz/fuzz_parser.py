"""Any text either compiles, and then prints as text that compiles to the same steps, or is a ProgramError."""

import keyword

from fuzzing import fuzz, instrumented

with instrumented():
    from visprog.language import ProgramError, compile_program, format_expression, format_steps
    from visprog.language.operators import REDUCERS
    from visprog.registry import Registry

SIGNATURES = Registry.load().signatures
SEEDS = [
    'count(left_of(find("woman"), find("camel"))) > 1',
    'ask(find("bus"), "What color?") == query("color", largest(find("a") | find("b") - find("c")))',
    'x = count(find("dog", left))\n"a" if 0 < x <= 2 and not x in [1, x, "two"] else -x / 2.5',
    "BOX0=LOC(image=IMAGE,object='cup')\nA=COUNT(box=BOX0)\nB=EVAL(expr='{A} > 0 xor 1')\nF=RESULT(var=B)",
    '{"a": all(matches(x, "red") for x in find("cup") if area(x) > 2), "b": [side(x) for x in find("a")]}',
    "[blur(max(faces(i), key=lambda x: sum(1 for y in faces(i) if area(y) < area(x))), i) for i in images]",
    'y = [x for x in find("a") if 1]\nmost_common(len(y) for image in images) + area(min(y, key=width))',
    "Program:\n```python\n  side(find(\u201ccup\u201d), axis='vertical')\n```",
]
WORDS = [*keyword.kwlist, *(f"{name}(" for name in SIGNATURES), "image", "LEFT", " xor ", "\\N{", "\\ud800"]
WORDS += [" for x in ", "images", "key=", "lambda x: ", *(f"{name}(" for name in REDUCERS)]


def check(data):
    try:
        program = compile_program(data.decode(errors="surrogateescape"), SIGNATURES)
        format_expression(program, SIGNATURES)
    except ProgramError as error:
        str(error).encode()
        return
    assert compile_program(format_steps(program), SIGNATURES) == program


if __name__ == "__main__":
    fuzz(check, SEEDS, WORDS)
