"""Time zones. A model counts seconds on the local clock, so that its days are local days."""

from datetime import UTC, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from neurolet.io.spellings import DAY, EPOCH

LOCAL = "local"  # no one zone: each time is taken as its own clock shows it
_LIMITS = (-6e10, 2.5e11)  # Python's years 1 to 9999


def offsets_in(zone: str, seconds: np.ndarray) -> np.ndarray:
    """How many seconds a zone is ahead of UTC at each instant."""
    seconds = np.nan_to_num(seconds).clip(*_LIMITS)
    days, index = np.unique(seconds // DAY * DAY, return_inverse=True)
    early, late = (np.array([_offset(zone, s) for s in days + k])[index] for k in (0, DAY))
    early[early != late] = [_offset(zone, s) for s in seconds[early != late]]
    return early


def zone_with(seconds: np.ndarray, offsets: np.ndarray) -> str:
    """A zone that has those offsets at those instants, and if possible no others."""
    if np.ptp(offsets) == 0 and offsets[0] % 3600 == 0 and -12 <= offsets[0] / 3600 <= 14:
        return f"Etc/GMT{-offsets[0] / 3600:+.0f}" if offsets[0] else "UTC"
    probes = list(zip(seconds, offsets, strict=True))[:: len(seconds) // 200 + 1]
    named = (zone for zone in sorted(available_timezones()) if "/" in zone)
    suited = [zone for zone in named if all(_offset(zone, s) == offset for s, offset in probes)]
    year = seconds.max() + DAY * np.arange(0, 365, 30)
    return max(suited, key=lambda z: np.isin(offsets_in(z, year), offsets).sum(), default=LOCAL)


def instants(clock: np.ndarray, offsets: np.ndarray, zone: str) -> tuple[np.ndarray, str]:
    """UTC seconds and their zone, from clock times and the offsets (or NaN) that they state."""
    stated = ~np.isnan(offsets)
    if stated.any() and not zone:
        zone = zone_with((clock - offsets)[stated], offsets[stated])
    if zone == LOCAL or not stated.any():
        return clock, LOCAL
    return clock - np.where(stated, offsets, offsets_in(zone, clock)), zone


def _offset(zone: str, seconds: float) -> float:
    moment = (EPOCH + timedelta(seconds=seconds)).replace(tzinfo=UTC)
    return (moment.astimezone(ZoneInfo(zone)).utcoffset() or timedelta()).total_seconds()
