"""Amounts, measures and dates as they are printed, and the values that they stand for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from functools import lru_cache
from typing import Self

from ..errors import Unsure

_SIGNS = "$€£¥₹₩₽₺₫₱฿₪₦₴¢"
_CODES = (
    "AED|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN|MYR|NGN|NOK|NZD|PHP|PLN|RMB|"
    "RON|SAR|SEK|SGD|THB|TRY|TWD|USD|VND|ZAR|RM|zł|Kč|Ft|(?:Rp|Rs|kr|Fr)\\.?"
)
_CURRENCY = (
    rf"(?:(?:(?<![A-Za-z])(?:US|AU|CA|HK|NT|NZ|[ACRS]))?[{_SIGNS}]|(?<![^\W\d])(?:{_CODES})(?![^\W\d]))"
)
_UNITS = (
    "%|°[CF]?|[kmμu]?g|mcg|[cdm]?l|[kcm]?m[23]?|k?wh?|m?ah?|k?v|[kmg]?hz|[kmgt]b|k?cal|kj|iu|oz|fl oz|lbs?|"
    "ft|mi|mph|km/h|psi|bar|kpa|min|hrs?|pcs|元|円"
)
_NUMBER = r"""(?:
      \d{1,3} (?: [ ]\d{3} )+ , \d{1,2}       # with a point, this would as likely be a quantity and a price
    | \d+ (?: [.,'_]\d+ )*
    | (?<![\w.]) \.\d+
)"""
_AMOUNT = re.compile(
    rf"""(?<![\d/]) (?<!\d[.,:-])
    (?P<open>\( [ ]?)?
    (?P<minus>(?<![\w-])- | ^-[ ](?=\S+[.,]\d))?
    (?: (?P<currency>{_CURRENCY}) [ ]? (?P<inner>[-(])? )?
    \+? (?P<number>{_NUMBER}) (?![.,:/-]?\d)
    (?: (?P<round>[.,]-) | (?P<trailing>-(?![\w-]) | [ ]?CR\b) )?
    (?: [ ]? (?P<unit>(?:{_CURRENCY})(?![ ]?-?\d) | (?:{_UNITS.replace(" ", "[ ]")})(?![^\W_])) )?
    (?P<close>(?(open)[ ]?\)|(?:(?(inner)\)|(?!)))?))""",
    re.VERBOSE | re.IGNORECASE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,' _])(?:\d{2,3}(?P=mark))*\d{3}|\d+")

# The first letters of the months in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = (
    "jan(?:uary?|vier|eiro|uari|v)?|ene(?:ro)?|gen(?:naio)?",
    "feb(?:ruary?|rero|braio|ruari)?|f[eé]v(?:rier|ereiro|r)?",
    "mar(?:ch|s|zo|ço)?|m[aä]rz?|maart|mrt",
    "apr(?:ile?)?|avr(?:il)?|abr(?:il)?",
    "ma[iy]o?|mag(?:gio)?|mei",
    "jun(?:e|io?|ho)?|juin|giu(?:gno)?",
    "jul(?:y|io?|ho)?|juil(?:let)?|lug(?:lio)?",
    "aug(?:ust(?:us)?)?|ao[uû]t|ago(?:sto)?",
    "sep(?:t(?:ember|i?embre)?)?|set(?:tembre|embro)?",
    "o[ck]t(?:ober|[ou]bre)?|ott(?:obre)?|out(?:ubro)?",
    "nov(?:ember|i?embr[eo])?",
    "d[eé][cz](?:ember|embr[eo])?|dic(?:i?embre)?",
)
_MONTH = rf"(?P<name>{'|'.join(_MONTH_NAMES)})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_GAP = r"(?: de | of |[ ,./'-]{0,2})"
_CLOCK = r"(?=[012]?\d:[0-5]\d)"  # a reader often loses the space between a date and its time
_YEAR = rf"(?P<year>(?:19|20)\d\d(?:(?!\d)|{_CLOCK})|\d\d(?:(?![.,:/-]?\d)|{_CLOCK}))"
_DATES = [
    re.compile(rf"(?<!\d)(?<!\d[./-]){form}", re.IGNORECASE)
    for form in (
        rf"(?P<year>(?:19|20)\d\d)[./年-](?P<month>\d\d?)[./月-](?P<day>\d\d?)(?:日|(?!\d)|{_CLOCK})",
        rf"(?P<first>\d\d?) ?(?P<mark>[./-]) ?(?P<second>\d\d?) ?(?P=mark) ?{_YEAR}",
        rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
        rf"(?<![a-z]){_MONTH}{_GAP}{_DAY}(?!\d){_GAP}{_YEAR}",
        rf"(?P<year>(?:19|20)\d\d){_GAP}{_MONTH}{_GAP}{_DAY}(?!\d)",
    )
]
_SAME_UNIT = {"eur": "€", "gbp": "£", "usd": "$", "us$": "$", "jpy": "¥", "myr": "rm", "lbs": "lb"}
_LAST_SHORT_YEAR = 68  # as in POSIX, 69 is 1969
_MOST_DIGITS = 15
_VARIANTS = {0x2212: "-", 0x2013: "-", 0x2014: "-", 0x2019: "'", 0xA0: "_", 0x2009: "_", 0x202F: "_"}


class Printed(str):
    """Text that was read off a picture. It `means` a number, or a date as YYYY-MM-DD."""

    means: int | float | str
    unit: str  # a currency or a unit of measure, as printed
    or_means: str | None  # the other date, when the day and the month could be swapped

    def __new__(cls, text: str, means: float | str = 0, unit: str = "", or_means: str | None = None) -> Self:
        self = super().__new__(cls, text)
        self.means, self.unit, self.or_means = means, unit, or_means
        return self

    @property
    def is_date(self) -> bool:
        return isinstance(self.means, str)


def printed(text: str, page: str = "") -> str:
    """`text` as a Printed if it is one amount, measure or date and no more; otherwise as it is.

    The rest of the `page` shows whether commas mark decimals, and whether days come before months.
    """
    if isinstance(text, Printed):
        return text
    bare = text.strip()
    first = next(printed_in(bare, page), None)
    return first[1] if first and len(first[1]) == len(bare) else text


def printed_in(text: str, page: str = "") -> Iterator[tuple[int, Printed]]:
    """Each date in `text` and then each amount or measure, with the place where it starts."""
    rest = _simplified(text)
    for form in _DATES:
        for found in form.finditer(rest):
            if days := _days(found, page):
                yield found.start(), Printed(text[found.start() : found.end()], days[0], "", *days[1:])
                rest = rest[: found.start()] + "\n" * len(found[0]) + rest[found.end() :]
    for found in _AMOUNT.finditer(rest):
        if (number := _magnitude(found["number"], page)) is not None:
            unit = found["currency"] or found["unit"] or ""
            # Brackets make money negative, but "(6%)", "(500 g)" and "(2)" are asides.
            is_money = re.fullmatch(_CURRENCY, unit, re.I) if unit else not found["number"].isdigit()
            negative = (
                found["minus"] or found["inner"] == "-" or found["trailing"] or (found["close"] and is_money)
            )
            yield found.start(), Printed(text[slice(*found.span())], -number if negative else number, unit)


def check_units(values: Iterable[object]) -> None:
    """Amounts in different units or currencies cannot be compared or added. One with none suits any."""
    typed = (printed(value) for value in values if isinstance(value, str))
    amounts = {
        _SAME_UNIT.get(each.unit.casefold(), each.unit.casefold()): each
        for each in typed
        if isinstance(each, Printed) and each.unit
    }
    if len(amounts) > 1:
        first, second, *_ = amounts.values()
        raise Unsure(f'"{first}" and "{second}" are in different units, and units are not converted.')


def _simplified(text: str) -> str:
    """With plain digits and marks, letter for letter."""
    forms = (unicodedata.normalize("NFKC", letter) for letter in text.translate(_VARIANTS))
    plain = "".join(form if len(form) == 1 else "?" for form in forms)
    return re.sub(r"(?<!\d)_|_(?!\d{3})", " ", plain)


def _magnitude(digits: str, page: str) -> int | float | None:
    """None if its marks make no number, as in 1.2.3."""
    whole, fraction = digits, ""
    if parts := re.fullmatch(r"(.*)([.,])(\d+)", digits):
        head, mark, tail = parts.groups()
        if re.fullmatch(r"[1-9]\d{0,2}", head) and len(tail) == 3:  # 1.200 or 1,200
            is_decimal = (mark == ",") == _has_decimal_commas(page)
        else:
            is_decimal = mark not in head
        whole, fraction = (head or "0", tail) if is_decimal else (digits, "")
    plain = re.sub(r"\D", "", whole)
    if not _GROUPED.fullmatch(whole) or len(plain + fraction) > _MOST_DIGITS:
        return None
    return float(f"{plain}.{fraction}") if fraction else int(plain)


@lru_cache(maxsize=4)
def _has_decimal_commas(page: str) -> bool:
    marks = Counter(re.findall(r"\d([.,])\d\d(?![.,]?\d)", page))
    return marks[","] > marks["."]


def _days(found: re.Match[str], page: str = "") -> list[str]:
    """The dates that it can mean, the day first before the month first."""
    parts = found.groupdict()
    year = int(parts["year"])
    year += 0 if year > 99 else 2000 if year <= _LAST_SHORT_YEAR else 1900
    if "name" in parts:
        month = next(n for n, names in enumerate(_MONTH_NAMES, 1) if re.fullmatch(names, parts["name"], re.I))
        orders = [(month, int(parts["day"]))]
    elif "month" in parts:
        orders = [(int(parts["month"]), int(parts["day"]))]
    else:
        orders = [(int(parts["second"]), int(parts["first"])), (int(parts["first"]), int(parts["second"]))]
    days = list(dict.fromkeys(day for order in orders if (day := _day(year, *order))))
    if len(days) == 2:
        day_first, month_first = (day in _unmistakable_dates(page) for day in days)
        if day_first == month_first:
            day_first, month_first = _orders(page)
        if day_first != month_first:
            return [days[month_first]]
        if parts["mark"] == ".":  # nobody who puts the month first writes it with points
            return days[:1]
    return days


def _day(year: int, month: int, day: int) -> str | None:
    try:
        return date(year, month, day).isoformat()
    except ValueError:
        return None


@lru_cache(maxsize=4)
def _unmistakable_dates(page: str) -> set[str]:
    dates = (value for _, value in printed_in(page) if value.is_date) if page else ()
    return {str(value.means) for value in dates if not value.or_means}


@lru_cache(maxsize=4)
def _orders(page: str) -> tuple[bool, bool]:
    """Whether any date on the page must have its day first, and whether any must have its month first."""
    dates = [found for found in _DATES[1].finditer(page) if _days(found)]
    return any(int(d["first"]) > 12 for d in dates), any(int(d["second"]) > 12 for d in dates)
