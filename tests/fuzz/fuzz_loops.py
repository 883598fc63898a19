"""Any program that compiles runs to an answer or to one of our own errors, and its trace reads back."""

from fuzzing import fuzz, instrumented

with instrumented():
    from visprog import Image, ProgramError
    from visprog.trace import parse_trace

from scripted import ScriptedDetector, picture, scripted_engine

ENGINE = scripted_engine(detector=ScriptedDetector(0.78), settings={"cache": False})
CUPS = [("cup", (2, 2, 9, 9)), ("cup", (12, 2, 19, 9))]
IMAGES = [Image(picture(things, (24, 12))) for things in (CUPS, [], CUPS[:1])]
SEEDS = [
    'sum(count(find("cup", i)) for i in images) > 2',
    'any(all(side(x) == "left" for x in find("cup", i)) for i in images if 1)',
    'a = [find("cup", i) for i in images]\n{"n": len(a), "s": distinct(side(x) for x in a), "m": max(1, 2)}',
    '[crop(x) for x in find("cup", max(images, key=lambda i: count(find("cup", i))))]',
    'tally(area(min(find("cup", i), key=width)) for i in [picture(1), picture(2)])',
    'most_common(c for c in ["a", 2, True] if c in [side(x) for x in find("cup", picture(3))])',
    'len([i for i in images if exists([x for x in find("cup", i) if area(x) > 9])])',
]
WORDS = [" for x in ", " for i in ", " if ", " else ", "images", "key=", "lambda x: ", '"dog"', " in ", "[]"]
WORDS += [f"{name}(" for name in ("all", "any", "sum", "len", "max", "min", "distinct", "tally", "RESULT")]


def check(data):
    try:
        result = ENGINE.run(data.decode(errors="surrogateescape"), *IMAGES)
    except ProgramError:
        return
    assert not (result.failure and result.failure.__cause__), result.error
    assert parse_trace(result.trace.model_dump_json()).answer == result.answer


if __name__ == "__main__":
    fuzz(check, SEEDS, WORDS)
