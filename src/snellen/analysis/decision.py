"""The outcome of a gate, as data and as tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, TypeAlias

from snellen.analysis.intervals import describe_resamples
from snellen.core.benchmark import Scorecard
from snellen.core.errors import Notice
from snellen.core.views import Block, Cell, Column, Estimate, Table

Verdict: TypeAlias = Literal["fail", "unsure", "pass", "skipped"]
_WORST_FIRST: tuple[Verdict, ...] = ("fail", "unsure", "pass", "skipped")


@dataclass(frozen=True, slots=True)
class Check:
    """One number against its limit: a metric's `delta`, or the `new` latency in milliseconds."""

    rule: str  # where it stands in the file: "rule 2"
    kind: Literal["metric", "latency"]
    name: str
    verdict: Verdict
    reason: str
    base: float | None = None
    new: float | None = None
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    limit: float | None = None
    units: int | None = None  # the independent samples or clusters that it rests on


@dataclass(frozen=True, eq=False, repr=False)
class GateOutcome:
    """Whether the new model may take the base's place. It is true only if the gate passed."""

    base: Scorecard
    new: Scorecard
    checks: tuple[Check, ...]
    warnings: tuple[Notice, ...]
    resamples: int
    seed: int

    @property
    def verdict(self) -> Verdict:
        """``fail`` if any check failed; else ``unsure`` if any is; else ``pass``."""
        return min((check.verdict for check in self.checks), key=_WORST_FIRST.index)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def to_dict(self) -> dict[str, object]:
        """The object that ``--json`` prints."""
        return {
            "benchmark": self.base.benchmark,
            "protocol": self.base.protocol,
            "signature": self.base.signature,
            "base": self.base.name,
            "new": self.new.name,
            "resamples": self.resamples,
            "seed": self.seed,
            "verdict": self.verdict,
            "checks": [asdict(check) for check in self.checks],
            "warnings": [asdict(one) for one in self.warnings],
        }

    def blocks(self) -> list[Block]:
        """The checks, worst first, and then the verdict. Skipped checks are a long table."""
        checks = sorted(self.checks, key=lambda check: _WORST_FIRST.index(check.verdict))
        skipped = [one for one in checks if one.verdict == "skipped"]
        judged = [one for one in checks if one.kind == "metric" and one.verdict != "skipped"]
        tables = [
            self._metrics(f"{self.new.name} against {self.base.name}", judged, long=False),
            self._metrics("Skipped", skipped, long=True),
            _latencies([one for one in checks if one.kind == "latency"]),
        ]
        counts = Counter(check.verdict for check in checks)
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        return [*(table for table in tables if table.rows), f"{self.verdict.upper()}: {tally}"]

    def _metrics(self, title: str, checks: Sequence[Check], *, long: bool) -> Table:
        digits = self.base.rules.digits
        columns = [
            Column("Check"),
            Column("Verdict"),
            Column("Base", digits),
            Column("New", digits),
        ]
        columns += [
            Column("Difference", digits, True),
            Column("Limit", digits, True),
            Column("Why"),
        ]
        rows: list[list[Cell]] = [
            [one.name, one.verdict, one.base, one.new, _change(one), one.limit, one.reason]
            for one in checks
        ]
        made = describe_resamples(self.base, self.resamples, self.seed)
        return Table(title, columns, rows, f"Intervals are 95%, paired, from {made}.", long)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.verdict}: {self.new.name} against {self.base.name}>"


def _change(check: Check) -> Estimate | None:
    if check.delta is None or check.low is None or check.high is None:
        return None
    return Estimate(check.delta, check.low, check.high)


def _latencies(checks: Sequence[Check]) -> Table:
    columns = [Column(title) for title in ("Check", "Verdict", "Base", "New", "Budget", "Why")]
    rows: list[list[Cell]] = [
        [one.name, one.verdict, one.base, one.new, one.limit, one.reason] for one in checks
    ]
    return Table("Latency in milliseconds", columns, rows)
