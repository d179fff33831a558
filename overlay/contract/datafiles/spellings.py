"""The ways people spell numbers and dates. A column has a type only if one spelling fits all of its cells."""

import re
from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime
from functools import partial
from json.encoder import encode_basestring

_WHOLE = "(?:0|[1-9][0-9]*+)"  # A leading zero makes it a code.
_SPACES = " \u00a0\u202f\u2009"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_MONTH = f"(?ai:{'|'.join(_MONTH_NUMBERS)})"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?(?: ?[AaPp][Mm])?"
_ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = _ISO_DAY + r"[ T][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
_SHORT_DAY = "[0-9]{1,2}/[0-9]{1,2}/" + _YEAR + "|[0-9]{1,2}-[0-9]{1,2}-[0-9]{4}"
_DAYS = {
    "ymd": r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
    "dmy": _SHORT_DAY + r"|[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{4}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}",
    "mdy": _SHORT_DAY,
}
_NAMED_DAY = rf"[0-9]{{1,2}}\.?[- ]{_MONTH}\.?[- ]{_YEAR}|{_MONTH}\.? [0-9]{{1,2}},? [0-9]{{4}}"
_AMOUNT = re.compile(r"[-+($€£¥ ]*\d[\d.,\uff0e]*(?: ?[%$€£¥)]| [^\W\d]{1,3})?")
_CODE = re.compile(r"0\d")
_IP_ADDRESS = r"[12][0-9]{0,2}(?:\.[12][0-9]{2}){3}\0"


class Spelling:
    def __init__(
        self,
        sql_type: str,  # Empty for numbers, whose digits decide.
        pattern: str,
        to_json: Callable[[str], str] | None = None,  # Not needed where the cell is JSON already.
        check: Callable[[str], object] | None = None,  # Raises ValueError for a cell such as 31 February.
        convention: str = "",  # The decimal mark or date order that it assumes.
        implies: Collection["Spelling"] = (),  # These fit wherever it does, and read the same.
    ) -> None:
        self.sql_type, self.to_json, self.check = sql_type, to_json, check
        self.convention, self.implies = convention, implies
        self.pattern = f"(?:(?:{pattern})?\0)*+"

    def fits(self, cells: Collection[str], joined: str) -> bool:
        if not re.fullmatch(self.pattern, joined):
            return False
        try:
            if self.check:
                list(map(self.check, filter(None, map(str.strip, set(cells)))))
        except ValueError:
            return False
        return True

    def read(self, cells: Sequence[str]) -> list[str]:
        """The JSON of each cell."""
        if not (to_json := self.to_json):
            return [cell or "null" for cell in cells]
        known = {cell: to_json(bare) if (bare := cell.strip()) else "null" for cell in set(cells)}
        return list(map(known.__getitem__, cells))


def read_text(cells: Sequence[str]) -> list[str]:
    return [encode_basestring(cell) if cell else "null" for cell in cells]


def fitting(spellings: Sequence[Spelling], cells: Collection[str]) -> list[Spelling]:
    joined = "\0".join(cells) + "\0"
    if joined.count("\0") != len(cells):
        return []
    found: list[Spelling] = []
    for spelling in spellings:
        if any(spelling in other.implies for other in found) or spelling.fits(cells, joined):
            found.append(spelling)
    return found


def is_value(cell: str) -> bool:
    """Whether it is a number, a date or a truth value."""
    return bool(cell.strip() and fitting(SPELLINGS, [cell]))


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether a column of text would be taken for amounts: `12 kg`, `$5`, or numbers with an `n/a` among them."""
    sample = list(filter(None, cells))[:50]
    return 2 * sum(1 for cell in sample if _AMOUNT.fullmatch(cell)) > len(sample) and not any(map(_CODE.match, sample))


def _padded(pattern: str) -> str:
    return rf"[\t{_SPACES}]*+(?:{pattern})?[\t{_SPACES}]*+"


def _number(mark: str, group: str) -> Spelling:
    groups = f"[{group}{_SPACES}'\u2019]"
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:{groups}[0-9]{{3}})+|[1-9][0-9]?(?:{groups}[0-9]{{2}})+,[0-9]{{3}}|{_WHOLE})"
    size = rf"(?:{whole}(?:[{mark}][0-9]+)?|[{mark}][0-9]+)"
    exponent = rf"(?:[eE][-+][0-9]{{1,3}}|(?<=[{mark}][0-9])[eE][0-9]{{1,3}})"  # 12E3 is more often a code.
    plus = rf"\+(?![0-9{_SPACES}]{{7}})"  # Not a telephone number.
    table = str.maketrans({mark: ".", "\u2212": "-"} | dict.fromkeys(f"{group}{_SPACES}'\u2019()"))

    def to_json(cell: str) -> str:
        plain = cell.translate(table)
        sign, digits = "-" if cell[0] in "(-\u2212" or cell[-1] == "-" else "", plain.strip("+-")
        return f"{sign}0{digits}" if digits[0] == "." else sign + digits

    pattern = rf"(?:[-\u2212]|{plus})?{size}{exponent}?|\({whole}[{mark}][0-9]+\)|{whole}[{mark}][0-9]+-"
    return Spelling("", f"(?!{_IP_ADDRESS}){_padded(pattern)}", to_json, convention=mark)


def _moment(order: str, cell: str) -> datetime:
    clock = re.search(_CLOCK, cell)
    parts = re.findall("[0-9]+|[A-Za-z]{3,}", cell[: clock.start()] if clock else cell)
    if not all(part.isdigit() for part in parts):
        order = "dmy" if parts[0].isdigit() else "mdy"
    elif len(parts[0]) == 4:
        order = "ymd"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # As POSIX has it.
    found = datetime(century + int(year), _MONTH_NUMBERS.get(month.lower()) or int(month), int(day))
    if not clock:
        return found
    hour, minute, second, fraction = [*re.findall("[0-9]+", clock[0]), "0", "0"][:4]
    half = clock[0][-2:].lower()
    if half in ("am", "pm") and int(hour) > 12:
        raise ValueError(cell)
    hours = int(hour) % 12 + 12 * (half == "pm") if half in ("am", "pm") else int(hour)
    return found.replace(hour=hours, minute=int(minute), second=int(second), microsecond=int(fraction.ljust(6, "0")))


def _dates(order: str, sql_type: str) -> Spelling:
    pattern = f"(?:{_DAYS[order]}|{_DAYS['ymd']}|{_NAMED_DAY})"
    parse, size = partial(_moment, order), 10
    if sql_type == "TIMESTAMP":
        pattern, size = f"{pattern}(?:(?:,? |T){_CLOCK})?", 26
    convention = "" if order == "ymd" else order
    return Spelling(sql_type, _padded(pattern), lambda cell: f'"{str(parse(cell))[:size]}"', parse, convention)


def _zoned(cell: str) -> datetime:
    return datetime.fromisoformat(re.sub(" ?UTC$", "Z", cell))


POINT, COMMA = _number(".", ","), _number(",", ".")
_PLAIN = Spelling("", rf"-?{_WHOLE}(?:\.[0-9]++)?", convention=".", implies=[POINT])
_INTEGER = Spelling("BIGINT", "-?(?:0|[1-9][0-9]{0,17}+)", implies=[_PLAIN, POINT, COMMA])
_DATES = [_dates(order, "DATE") for order in _DAYS]
_TIMES = [_dates(order, "TIMESTAMP") for order in _DAYS]
_ISO_TIMES = Spelling("TIMESTAMP", f"{_ISO_TIME}|{_ISO_DAY}", '"{}"'.format, datetime.fromisoformat, implies=_TIMES)
_ZONED = _ISO_TIME + "(?:Z| ?UTC|[-+][0-9]{2}(?::?[0-9]{2})?)"

SPELLINGS = [  # The plainest come first.
    _INTEGER,
    _PLAIN,
    POINT,
    COMMA,
    Spelling("BOOLEAN", _padded("(?ai:true|false)"), str.lower),
    Spelling("DATE", _ISO_DAY, '"{}"'.format, date.fromisoformat, implies=[*_DATES, _ISO_TIMES, *_TIMES]),
    *_DATES,
    _ISO_TIMES,
    *_TIMES,
    Spelling("TIMESTAMPTZ", _padded(_ZONED), lambda cell: f'"{_zoned(cell)}"', _zoned),
]
