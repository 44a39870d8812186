"""What one cell of text means as a number, a boolean or a date; None if it is no such thing."""

import math
import re
import unicodedata
from datetime import datetime
from functools import lru_cache

DAY = 86400.0
EPOCH = datetime(1970, 1, 1)

PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.I | re.A)
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD|Rs\.?)"
_DRESSED = re.compile(rf"([-+]?){_CURRENCY}?\s?([-+]?)([\d.,].*?)\s?(%?)[$€£¥₹₩₽]?(-?)")
_UNIT = re.compile(
    rf"[-+−(]?(?:({_CURRENCY})\s?[-+−]?[\d.,][\d.,'’\s]*+"
    r"|[\d.,][\d.,'’\s]*+(?![eE][-+]?\d|[^\W\d]+-?\d\d)"  # 1e5 and 5Jan24 have no unit
    r"((?:[^\W\d]|[°%$€£¥₹₩₽])\S{0,9}?(?: [^\W\d]+)?))[-)]?"
)
_DIGITS = {
    decimal: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{group}'’\s])(?:\d{{2}}\2)*(?:\d{{3}}\2)*\d{{3}})"
        rf"(?:[{decimal}](\d*))?([eE][-+]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
WORD = re.compile(rf"(?!{_WEEKDAY}|{_MONTH}|{_CURRENCY})[a-z][a-z]", re.I)  # starts no value
_SIGN = re.compile(f"{_CURRENCY}|%")
_SCALE = re.compile(r"%|[kKMB]|[bm]n|thousand|[mb]illion|(?i:lakh|crore|cr)")
_LABEL = re.compile(rf"[A-JLN-Z]|[A-Z]\d|st|nd|rd|th|[ap]m|(?i:{_MONTH})")
_DAY_AND_TIME = re.compile(
    rf"(?s)(?:{_WEEKDAY},? )?(.*?)"
    r"(?:(?:^|t|,? +)(\d\d?:\d\d.*|\d\d\.\d\d\.\d\d|(?<=\dt)\d{4}.*))?"
)
_NUMERIC_DAY = re.compile(r"(\d{4}|\d\d?)(?:([-/.]) ?|年)(\d\d?)(?:\2 ?|月)(\d{4}|\d\d?)日?")
_ISO_DAY = re.compile(r"((?:19|20)\d\d)(?:(\d\d)(\d\d)|[-/m](\d\d))")  # 20110214 or 2011-02
_WRITTEN_DAY = re.compile(
    rf"(?:\d+(?:st|nd|rd|th)?\W*{_MONTH}|{_MONTH}\W+\d\d?(?:st|nd|rd|th)?\b)\W*\d\d?(?:\d\d)?"
    rf"|(?:{_MONTH}\W*|[01]\d/)(?:19|20)\d\d"
)
_TIME = re.compile(
    r"(\d\d?)[:.]?([0-5]\d)(?:[:.]?([0-5]\d(?:[.,]\d+)?))?\s?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?"
)


def tidy(text: str) -> str:
    """Without the differences that nobody sees: spaces around it, and how accents are stored."""
    return unicodedata.normalize("NFC", text.strip()).replace("\xa0", " ")


def as_boolean(text: str, _: str = "") -> float | None:
    return {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}.get(text.lower())


def as_number(text: str, decimal: str) -> float | None:
    """Allows thousands separators, a currency sign, a percentage and an accountant's (negative)."""
    if (decimal == "." or "." not in text) and PLAIN.fullmatch(text):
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


def without_units(cells: list[str], known: str = "") -> tuple[list[str], set[str]]:
    """The amounts and their units, if they are units: $ or €, kg or lb, but not seats' A and B."""
    found = [match[1] or match[2] if match else "" for match in map(_UNIT.fullmatch, cells)]
    units = {
        re.sub(r"(?<=\w\w)s$", "", unit) for unit in {*found, known} if unit
    }  # 1 year, 2 years
    spaced = sum(f" {unit}" in cell for cell, unit in zip(cells, found, strict=True) if unit)
    usual = 2 * found.count("") < len(cells) or 10 * spaced > len(cells)
    usual &= len(cells) > (10 if len(units) == 1 else 20)
    measures = len(units) == 1 or (len(units) <= 6 and not any(map(_LABEL.fullmatch, units)))
    if not units or not (known or (usual and measures) or all(map(_SIGN.fullmatch, units))):
        return cells, set()
    pairs = list(zip(cells, found, strict=True))
    bare = (as_number(cell, ".") or 0 for cell, unit in pairs if not unit)
    if any(map(_SCALE.fullmatch, {*found})) and any(abs(number) > 1 for number in bare):
        units.add("none")  # 12 beside 15% may be 12%, or 1200%
    return [cell.replace(unit.strip("%"), "").strip() for cell, unit in pairs], units


def as_date(text: str, order: str) -> float | None:
    """Seconds from 1970 to what the text's own clock shows."""
    return as_moment(text, order)[0]


def as_moment(text: str, order: str) -> tuple[float | None, float]:
    """That, and the offset from UTC or NaN. `order` says how to take 03.04.05: "dmy"... "hms"."""
    day, time = _DAY_AND_TIME.fullmatch(text.lower()).groups()  # type: ignore[union-attr]
    if not time or (not day and ":" not in time and order != "hms"):
        return _midnight(day or time or "", order), math.nan
    midnight = _midnight(day, order) if day else 0.0
    if midnight is None or not (match := _TIME.fullmatch(time)):
        return None, math.nan
    hour, minute, second, half, utc, sign, zone_hours, zone_minutes = match.groups("")
    if int(hour) > (12 if half else 24):
        return None, math.nan
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    clock = midnight + 60 * (60 * hours + int(minute)) + float(second.replace(",", ".") or 0)
    offset = int(f"{sign}60") * (60 * int(zone_hours or 0) + int(zone_minutes or 0))
    return clock, offset if utc or sign else math.nan


@lru_cache(2**14)
def _midnight(text: str, order: str) -> float | None:
    numeric = _NUMERIC_DAY.fullmatch(text)
    try:
        if numeric and (numeric[2] != "." or len(text) > 7):  # 1.2.10 is a version
            order = "ymd" if len(numeric[1]) == 4 else order
            year, month, day = (numeric.group(1, 3, 4)[order.index(part)] for part in "ymd")
            moment = datetime.strptime(f"{year} {month} {day}", f"%{'yY'[len(year) > 2]} %m %d")
        elif iso := _ISO_DAY.fullmatch(text):
            moment = datetime(int(iso[1]), int(iso[2] or iso[4]), int(iso[3] or 1))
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
