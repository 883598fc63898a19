import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visprog import Printed, printed, printed_in
from visprog.runtime.caching.codec import pack, unpack


@pytest.mark.parametrize(
    ("text", "means", "unit"),
    [
        ("1,234.50", 1234.5, ""),
        ("1 234,50 €", 1234.5, "€"),
        ("CHF 1'234.50", 1234.5, "CHF"),
        ("₹1,23,456", 123456, "₹"),
        ("12,-", 12, ""),
        ("-$5", -5, "$"),
        ("$(5.00)", -5, "$"),
        ("- 5.00", -5, ""),
        ("5.00 CR", -5, ""),
        ("\N{MINUS SIGN}3.5 °C", -3.5, "°C"),
        ("(6%)", 6, "%"),
        ("Rs. 500", 500, "Rs."),
        ("4.40RM", 4.4, "RM"),
        ("25/12/16", "2016-12-25", ""),
        ("12/25/2016", "2016-12-25", ""),
        ("05.03.2018", "2018-03-05", ""),
        ("March 5th, 2018", "2018-03-05", ""),
        ("05-MAR-18", "2018-03-05", ""),
        ("5 de marzo de 2018", "2018-03-05", ""),
        ("2018年3月5日", "2018-03-05", ""),
    ],
)
def test_a_value_is_read_however_it_is_written(text, means, unit):
    value = unpack(pack(printed(text)))
    assert (value, value.means, value.unit, value.or_means) == (text, means, unit, None)


@pytest.mark.parametrize(
    "text", ["45 753.70", "4.15 0.25", "1.2.3", "12,34,5", "B12", "12:30", "31/02/2018", ""]
)
def test_anything_else_stays_text(text):
    assert not isinstance(printed(text), Printed)


@pytest.mark.parametrize(("page", "point", "comma"), [("Total 4.50", 1.2, 1200), ("Summe 4,50", 1200, 1.2)])
def test_the_page_shows_which_mark_is_the_decimal_one(page, point, comma):
    assert (printed("1.200", page).means, printed("1,200", page).means) == (point, comma)


def test_values_are_found_among_words_even_with_no_space():
    text = "Total:RM9.50 on 25/12/201618:33, tax.....0.55"
    assert [value for _, value in printed_in(text)] == ["25/12/2016", "RM9.50", "0.55"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("0123456789.,-/() $€RMmar\u017fİ²٣_", max_size=14))
def test_any_text_gives_values_that_lie_where_they_are_said_to(text):
    assert all(text[at : at + len(value)] == value for at, value in printed_in(text, text))
