"""The outcome of a comparison, as data and as tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from snellen.analysis.inference import Difference
from snellen.analysis.intervals import describe_resamples
from snellen.core.benchmark import Scorecard
from snellen.core.errors import Notice, some
from snellen.core.views import Block, Cell, Column, Estimate, Table

_MOVES_SHOWN = 8
_ONE_RUN = "The intervals cover the test set and not training noise. For seeds, use snellen table."


@dataclass(frozen=True, slots=True)
class Move:
    """The change on one class or slice. Its p-value is not corrected for their number."""

    by: str  # "class", or the attribute
    value: str
    size: int
    metric: str
    change: Difference

    def to_dict(self) -> dict[str, object]:
        """One flat JSON object."""
        fields = asdict(self)
        change = fields.pop("change")
        return {**fields, **change}


@dataclass(frozen=True, slots=True)
class Pair:
    """One model against the base. Classes, slices and samples that moved most come first."""

    name: str
    metrics: Mapping[str, Difference]  # those that both models define
    classes: tuple[Move, ...]
    slices: tuple[Move, ...]
    fixed: tuple[str, ...]  # ids of the samples whose score rose
    broken: tuple[str, ...]  # ids of the samples whose score fell

    def to_dict(self) -> dict[str, object]:
        """One JSON object."""
        return {
            "name": self.name,
            "metrics": {name: asdict(one) for name, one in self.metrics.items()},
            "classes": [one.to_dict() for one in self.classes],
            "slices": [one.to_dict() for one in self.slices],
            "fixed": list(self.fixed),
            "broken": list(self.broken),
        }


@dataclass(frozen=True, eq=False, repr=False)
class PairedComparison:
    """Each later model against the first."""

    results: tuple[Scorecard, ...]  # the base first; each with a distinct name, and intervals
    metrics: tuple[str, ...]
    headline: tuple[str, ...]  # those that a paper's table shows: any asked for, else the usual
    comparisons: tuple[Pair, ...]  # one for each later result
    warnings: tuple[Notice, ...]
    resamples: int
    seed: int

    @property
    def base(self) -> Scorecard:
        """The result that the others are compared with."""
        return self.results[0]

    def verdict(self, metric: str, change: Difference) -> str:
        """Give ``better``, ``worse`` or ``unclear``; or ``same`` if no resample differs.

        A clear change in a metric that has no good direction is ``higher`` or ``lower``.
        """
        if not change.significant:
            return "same" if change.low == change.high else "unclear"
        if not self.base.rules.has_direction(metric):
            return "higher" if change.delta > 0 else "lower"
        gain = (change.delta > 0) != self.base.rules.lower_is_better(metric)
        return "better" if gain else "worse"

    def to_dict(self) -> dict[str, object]:
        """The object that ``--json`` prints."""
        return {
            "benchmark": self.base.benchmark,
            "protocol": self.base.protocol,
            "signature": self.base.signature,
            "base": self.base.name,
            "resamples": self.resamples,
            "seed": self.seed,
            "comparisons": [pair.to_dict() for pair in self.comparisons],
            "warnings": [asdict(one) for one in self.warnings],
        }

    def scores(self) -> Table:
        """A row for each model: its headline metrics with their intervals."""
        names = self.headline
        columns = [Column("Model"), *(Column(name, self.base.rules.digits) for name in names)]
        rows = [[card.name, *map(card.cell, names)] for card in self.results]
        return Table(self.base.rules.title, columns, rows)

    def blocks(self) -> list[Block]:
        """Everything, as tables and lines of explanation."""
        blocks: list[Block] = [self.scores()]
        for pair in self.comparisons:
            blocks.append(self._differences(pair))
            blocks += self._moves(pair, "Class", "classes", pair.classes)
            blocks += self._moves(pair, "Slice", "slices", pair.slices)
            if "score" in self.base.evidence.samples:
                blocks.append(self._samples(pair))
        return [*blocks, self.method(), _ONE_RUN]

    def method(self) -> str:
        """One sentence on how the intervals and p-values were made."""
        made = describe_resamples(self.base, self.resamples, self.seed)
        count = len(self.comparisons)
        holm = f", with Holm's correction of p over {count} models" if count > 1 else ""
        return f"Paired bootstrap: 95% intervals and two-sided p from {made}{holm}."

    def _differences(self, pair: Pair) -> Table:
        columns = [Column("Metric"), *self._number_columns(), Column("p"), Column("Verdict")]
        columns.append(Column("Detectable", self.base.rules.digits))
        blank = [name for name, one in pair.metrics.items() if self._says_nothing(one)]
        rows: list[list[Cell]] = [
            [name, *_numbers(one), format_p(one.p), self.verdict(name, one), one.detectable]
            for name, one in pair.metrics.items()
            if name not in blank
        ]
        note = "Detectable: the smallest true difference that this test set finds 4 times in 5."
        note += f" Too few samples bear on {some(blank)} to say anything." if blank else ""
        return Table(f"{pair.name} against {self.base.name}", columns, rows, note)

    def _moves(self, pair: Pair, noun: str, plural: str, moves: Sequence[Move]) -> Iterator[Table]:
        columns = [Column(noun), Column("Size"), Column("Metric"), *self._number_columns()]
        rows: list[list[Cell]] = [
            [_label(one), one.size, one.metric, *_numbers(one.change)] for one in moves
        ]
        moved = [
            row
            for row, one in zip(rows, moves, strict=True)
            if one.change.delta and not self._says_nothing(one.change)
        ]
        note = f"Clear changes come first. Intervals are not corrected for the number of {plural}."
        if moved:
            yield Table(
                f"{pair.name}: {plural} that moved most", columns, moved[:_MOVES_SHOWN], note
            )
        if len(rows) > len(moved[:_MOVES_SHOWN]):
            yield Table(f"{pair.name}: all {plural}", columns, rows, note, long=True)

    def _says_nothing(self, change: Difference) -> bool:
        """Whether the interval holds every value that the new model could have."""
        scale = self.base.rules.scale
        is_score = 0 <= change.base <= scale and change.high - change.low <= 2 * scale
        return is_score and change.base + change.low <= 0 and change.base + change.high >= scale

    def _samples(self, pair: Pair) -> Table:
        unchanged = len(self.base.evidence) - len(pair.fixed) - len(pair.broken)
        rows: list[list[Cell]] = [
            ["Fixed (score rose)", len(pair.fixed), some(pair.fixed)],
            ["Broken (score fell)", len(pair.broken), some(pair.broken)],
            ["Unchanged", unchanged, ""],
        ]
        columns = [Column("Outcome"), Column("Count"), Column("Largest changes")]
        return Table(f"{pair.name}: samples fixed and broken", columns, rows)

    def _number_columns(self) -> list[Column]:
        digits = self.base.rules.digits
        return [Column("Base", digits), Column("New", digits), Column("Difference", digits, True)]

    def __repr__(self) -> str:
        names = ", ".join(pair.name for pair in self.comparisons)
        return f"<{type(self).__name__} {names} against {self.base.name} {self.base.signature}>"


def format_p(p: float) -> str:
    """Print a p-value. No bootstrap supports digits below a thousandth."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _numbers(change: Difference) -> list[Cell]:
    return [change.base, change.new, Estimate(change.delta, change.low, change.high)]


def _label(move: Move) -> str:
    return move.value if move.by == "class" else f"{move.by}: {move.value}"
