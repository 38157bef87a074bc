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
Kind: TypeAlias = Literal["metric", "min", "max", "latency"]
_WORST_FIRST: tuple[Verdict, ...] = ("fail", "unsure", "pass", "skipped")


@dataclass(frozen=True, slots=True)
class Check:
    """One number against its limit, with `low` and `high` around it.

    For the kind ``metric`` that number is `delta`. For ``min`` and ``max`` it is the `new` value,
    and for ``latency`` the `new` time in milliseconds.
    """

    rule: str  # where it stands in the file: "rule 2"
    kind: Kind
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

    @property
    def is_past_limit(self) -> bool:
        """Whether the number itself, whatever its interval, breaks the rule."""
        value = self.delta if self.kind == "metric" else self.new
        if value is None or self.limit is None:
            return False
        is_ceiling = self.limit > 0 if self.kind == "metric" else self.kind != "min"
        return value > self.limit if is_ceiling else value < self.limit

    @property
    def is_vacuous(self) -> bool:
        """Whether the drop allowed is all that the base has, so that any model would meet it."""
        if self.kind != "metric" or self.base is None or self.limit is None:
            return False
        return self.base <= -self.limit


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
        """The checks, and then the verdict."""
        checks = sorted(self.checks, key=lambda check: _WORST_FIRST.index(check.verdict))
        counts = Counter(check.verdict for check in checks)
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        return [*self.tables(), f"{self.verdict.upper()}: {tally}"]

    def tables(self) -> list[Table]:
        """The checks, worst first. Skipped checks are a long table."""
        checks = sorted(self.checks, key=lambda check: _WORST_FIRST.index(check.verdict))
        skipped = [one for one in checks if one.verdict == "skipped"]
        judged = [one for one in checks if one.kind != "latency" and one.verdict != "skipped"]
        tables = [
            self._metrics(f"{self.new.name} against {self.base.name}", judged, long=False),
            self._metrics("Skipped", skipped, long=True),
            _latencies([one for one in checks if one.kind == "latency"]),
        ]
        return [table for table in tables if table.rows]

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
        rows = [[one.name, one.verdict, *_numbers(one, digits), one.reason] for one in checks]
        made = describe_resamples(self.base, self.resamples, self.seed)
        return Table(title, columns, rows, f"Intervals are 95%, paired, from {made}.", long)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.verdict}: {self.new.name} against {self.base.name}>"


def _numbers(check: Check, digits: int) -> list[Cell]:
    """The base, the new value, their difference and the limit. The judged one has its interval."""
    if check.new is None or check.low is None or check.high is None:
        return [check.base, check.new, check.delta, check.limit]
    if check.kind == "metric" and check.delta is not None:
        return [check.base, check.new, Estimate(check.delta, check.low, check.high), check.limit]
    limit = f"{check.kind} {check.limit:.{digits}f}"
    return [check.base, Estimate(check.new, check.low, check.high), check.delta, limit]


def _latencies(checks: Sequence[Check]) -> Table:
    columns = [Column(title) for title in ("Check", "Verdict", "Base", "New", "Budget", "Why")]
    rows: list[list[Cell]] = [
        [one.name, one.verdict, one.base, one.new, one.limit, one.reason] for one in checks
    ]
    return Table("Latency in milliseconds", columns, rows)
