from pathlib import Path

import pytest

from visprog import BackendConfig, InputError
from visprog_modules.backends.loading.options import Number, OneOf, read_options


def read(**options):
    known = {"size": Number(0, 64, 1024), "bits": OneOf(8, (4,)), "splice": OneOf(True, (False,))}
    return read_options(BackendConfig("", Path(), options=options), "vqa", **known)


def test_defaults_fill_in_and_whole_numbers_stay_whole():
    assert repr(read(size=128, splice=False)) == "{'size': 128, 'bits': 8, 'splice': False}"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"size": bad}, "vqa.size must be a number from 64 to 1024")
            for bad in (1, "99", True, float("nan"))
        ),
        ({"bits": 5}, "vqa.bits must be 4 or 8, not 5"),
        ({"splice": 1}, "must be false or true"),
        ({"sizes": 1}, "no option 'sizes'. Its options are: size, bits, splice"),
    ],
)
def test_a_bad_option_is_refused_with_what_it_takes(options, message):
    with pytest.raises(InputError, match=message):
        read(**options)
