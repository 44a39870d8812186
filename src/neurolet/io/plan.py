"""What reading a file found, and what it left out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from neurolet.io.column import Column

_MOST_RUNS = 30  # of lines, in print


@dataclass
class ReadPlan:
    """How a file was read. Print it for a summary.

    Args:
        path: The file.
        found: Its format and, where it has them, its encoding, separator, sheet and header line.
        columns: The kind and spelling of each column that was typed, by name.
        skipped: Why each line that is neither header nor data was skipped, by its number from 1.
        dropped: Why a column was left out, by name.
        n_rows: How many rows of data it has.
    """

    path: str
    found: dict[str, str | int] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)
    skipped: dict[int, str] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    n_rows: int = 0

    def skip(self, lines: Iterable[int], reason: str) -> None:
        self.skipped |= dict.fromkeys(lines, reason)

    def lasting(self) -> dict[str, object]:
        """What a model keeps: nothing of any row, and nothing that grows with the rows."""
        return {**self.found, "skipped": {**Counter(self.skipped.values())}}

    def __str__(self) -> str:
        found = ", ".join(f"{name} {value!r}" for name, value in self.found.items())
        said = [f"{self.path}: {self.n_rows:,} rows; {found}"]
        for reason in dict.fromkeys(self.skipped.values()):
            lines = {line for line, why in self.skipped.items() if why == reason}
            ends = (sorted(line for line in lines if line + step not in lines) for step in (-1, 1))
            runs = [f"{a}-{b}" if a < b else str(a) for a, b in zip(*ends, strict=True)]
            runs[_MOST_RUNS:] = [f"... ({len(lines):,} in all)"] * (len(runs) > _MOST_RUNS)
            said += [f"  skipped line{'s' * (len(lines) > 1)} {', '.join(runs)}: {reason}"]
        said += [f"  dropped column {name!r}: {why}" for name, why in self.dropped.items()]
        return "\n".join(said)
