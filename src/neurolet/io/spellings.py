"""What one cell of text means as a number, a boolean or a date; None if it is no such thing."""

import re
import unicodedata
from datetime import UTC, date, datetime

DAY = 86400.0
_EPOCH = date(1970, 1, 1).toordinal()

_PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.I | re.A)
_DRESSED = re.compile(r"([-+]?)[$€£¥₹]?\s?([-+]?)([\d.,].*?)\s?(%?)[$€£¥₹]?(-?)")
_DIGITS = {
    decimal: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{group}'’\s])(?:\d{{2}}\2)*(?:\d{{3}}\2)*\d{{3}})"
        rf"(?:[{decimal}](\d*))?([eE][-+]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
_WEEKDAY = rf"(?:(?:{_WEEKDAYS})[a-z]*,? )?"
# Nothing that starts so, and has a digit, is a number or a date.
WORD = re.compile(rf"(?!{_WEEKDAYS}|{'|'.join(_MONTHS)})[a-z][a-z]", re.I)
_DATE_THEN_TIME = re.compile(_WEEKDAY + r"(.*?)(?:(?:^|t|,? +)(\d{1,2}:\d\d.*|\d\d\.\d\d\.\d\d))?")
_NUMERIC_DATE = re.compile(r"(\d{4}|\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{1,2})")
_OTHER_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<d>\d{1,2})(?:st|nd|rd|th|\.)?[-/ ]?(?P<m>[a-z]{3,9})\.?,?[-/ ]?(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})\.?[-/ ](?P<d>\d{1,2})(?:st|nd|rd|th)?,?[-/ ](?P<y>\d{4}|\d\d)",
        r"(?P<y>\d{4})[-/ ](?P<m>[a-z]{3,9})[-/ ](?P<d>\d{1,2})",
        r"(?P<y>\d{4})年(?P<m>\d{1,2})月(?P<d>\d{1,2})日",
    )
]
_TIME = re.compile(
    r"(\d{1,2})[:.]([0-5]\d)(?:[:.]([0-5]\d(?:[.,]\d+)?))?\s?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?"
)


def tidy(text: str) -> str:
    """Without the differences that nobody sees: spaces around it, and how accents are stored."""
    return unicodedata.normalize("NFC", text.strip()).replace("\xa0", " ")


def as_boolean(text: str, _: str = "") -> float | None:
    return {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}.get(text.lower())


def as_number(text: str, decimal: str) -> float | None:
    """Allows thousands separators, a currency sign, a percentage and an accountant's (negative)."""
    if (decimal == "." or "." not in text) and _PLAIN.fullmatch(text):
        return float(text)
    bracketed = text.startswith("(") and text.endswith(")")
    dressed = _DRESSED.fullmatch((text[1:-1] if bracketed else text).replace("−", "-"))
    digits = dressed and _DIGITS[decimal].fullmatch(dressed[3])
    if not dressed or not digits or not (digits[1] or digits[3]):
        return None
    sign = "-" * bracketed + dressed[1] + dressed[2] + dressed[5]
    if len(sign) > 1 or (dressed[4] and digits[4]):
        return None
    whole = digits[1].replace(digits[2], "") if digits[2] else digits[1]
    exponent = "e-2" if dressed[4] else digits[4] or ""
    return float(f"{sign}{whole}.{digits[3] or ''}{exponent}")


def as_date(text: str, order: str) -> float | None:
    """UTC seconds. A time of day alone falls on 1970-01-01.

    `order` says how to take 03/04/05: "dmy", "mdy", "ymd", or as a time of day, "hms".
    """
    parts = _DATE_THEN_TIME.fullmatch(text.lower())
    if not parts:
        return None
    day, time = parts.groups()
    if not day and time and ":" not in time and order != "hms":
        day = time
        time = None
    days = _days(day, order) if day or not time else 0
    seconds = _seconds(time) if time else 0.0
    return None if days is None or seconds is None else days * DAY + seconds


def timestamp(moment: date) -> float:
    """UTC seconds of a date or a datetime; one without a time zone is taken as UTC."""
    if not isinstance(moment, datetime):
        return (moment.toordinal() - _EPOCH) * DAY
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _days(text: str, order: str) -> int | None:
    fields = _date_fields(text, order)
    if fields is None or len(fields["y"]) not in (2, 4) or len(fields["d"]) > 2:
        return None
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year += 1900 if year >= 69 else 2000
    try:
        month = _MONTHS.get(fields["m"]) or int(fields["m"])
        return date(year, month, int(fields["d"])).toordinal() - _EPOCH
    except ValueError:
        return None


def _date_fields(text: str, order: str) -> dict[str, str] | None:
    if numeric := _NUMERIC_DATE.fullmatch(text):
        fields = numeric.group(1, 3, 4)
        if numeric[2] == "." and len(text) < 8:  # 1.2.10 is a version
            return None
        order = "ymd" if len(fields[0]) == 4 else order
        return None if order == "hms" else dict(zip(order, fields, strict=True))
    for pattern in _OTHER_DATES:
        if match := pattern.fullmatch(text):
            return match.groupdict()
    return None


def _seconds(text: str) -> float | None:
    if not (match := _TIME.fullmatch(text)):
        return None
    hour, minute, second, half, sign, zone_hours, zone_minutes = match.groups("")
    if int(hour) > (12 if half else 24):
        return None
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    zone = int(f"{sign}1") * (60 * int(zone_hours or 0) + int(zone_minutes or 0))
    return 60.0 * (60 * hours + int(minute) - zone) + float(second.replace(",", ".") or 0)
