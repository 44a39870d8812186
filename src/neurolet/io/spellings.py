"""What one cell of text means as a number, a boolean or a date; None if it is no such thing."""

import re
import unicodedata
from datetime import datetime
from functools import lru_cache

DAY = 86400.0
EPOCH = datetime(1970, 1, 1)

_PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.I | re.A)
_DRESSED = re.compile(r"([-+]?)[$€£¥₹]?\s?([-+]?)([\d.,].*?)\s?(%?)[$€£¥₹]?(-?)")
_DIGITS = {
    decimal: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{group}'’\s])(?:\d{{2}}\2)*(?:\d{{3}}\2)*\d{{3}})"
        rf"(?:[{decimal}](\d*))?([eE][-+]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
WORD = re.compile(rf"(?!{_WEEKDAY}|{_MONTH})[a-z][a-z]", re.I)  # starts no number and no date
_DAY_AND_TIME = re.compile(
    rf"(?s)(?:{_WEEKDAY},? )?(.*?)(?:(?:^|t|,? +)(\d\d?:\d\d.*|\d\d\.\d\d\.\d\d))?"
)
_NUMERIC_DAY = re.compile(r"(\d{4}|\d\d?)(?:([-/.]) ?|年)(\d\d?)(?:\2 ?|月)(\d{4}|\d\d?)日?")
_WRITTEN_DAY = re.compile(
    rf"(?:\d+(?:st|nd|rd|th)?\W*{_MONTH}|{_MONTH}\W+\d\d?(?:st|nd|rd|th)?\b)\W*\d\d?(?:\d\d)?"
)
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
    """UTC seconds. `order` is how to take 03.04.05: "dmy", "mdy", "ymd", or as a time, "hms"."""
    day, time = _DAY_AND_TIME.fullmatch(text.lower()).groups()  # type: ignore[union-attr]
    if not day and time and ":" not in time and order != "hms":
        return _midnight(time, order)
    midnight = _midnight(day, order) if day or not time else 0.0
    seconds = _seconds(time) if time else 0.0
    return None if midnight is None or seconds is None else midnight + seconds


@lru_cache(2**14)
def _midnight(text: str, order: str) -> float | None:
    numeric = _NUMERIC_DAY.fullmatch(text)
    try:
        if numeric and (numeric[2] != "." or len(text) > 7):  # 1.2.10 is a version
            order = "ymd" if len(numeric[1]) == 4 else order
            year, month, day = (numeric.group(1, 3, 4)[order.index(part)] for part in "ymd")
            moment = datetime.strptime(f"{year} {month} {day}", f"%{'yY'[len(year) > 2]} %m %d")
        elif _WRITTEN_DAY.fullmatch(text):
            from dateutil.parser import parse

            moment = parse(text, default=EPOCH)
            if str(moment.year) not in text:  # dateutil's century would depend on today's date
                moment = moment.replace(datetime.strptime(f"{moment:%y}", "%y").year)
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return (moment - EPOCH).total_seconds()


def _seconds(text: str) -> float | None:
    if not (match := _TIME.fullmatch(text)):
        return None
    hour, minute, second, half, sign, zone_hours, zone_minutes = match.groups("")
    if int(hour) > (12 if half else 24):
        return None
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    zone = int(f"{sign}1") * (60 * int(zone_hours or 0) + int(zone_minutes or 0))
    return 60.0 * (60 * hours + int(minute) - zone) + float(second.replace(",", ".") or 0)
