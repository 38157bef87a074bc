"""The outcome of a sign-off: its verdict, one sentence of cause, and the tables behind them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from snellen.analysis.base_gaps import DOUBT
from snellen.analysis.decision import Check, GateOutcome
from snellen.analysis.gate_rules import GateRules
from snellen.core.errors import counted
from snellen.core.evidence import Metrics
from snellen.core.views import Bars, Block, Cell, Column, Table, with_bounds
from snellen.engines.detection.agreement import (
    FADED,
    KEPT,
    PREFIX,
    RELABELLED,
    VANISHED,
    Fates,
    Watched,
)
from snellen.engines.detection.causes import CAUSES

_VISIBLE = 0.0005  # a change that prints as a tenth of a point
SHAPES = {"bbox": "boxes", "segm": "masks", "keypoints": "keypoints"}
_MEANINGS = {
    "kept": "the partner has the same class, and reaches the threshold",
    "relabelled": "the partner reaches the threshold with another class",
    "lost": "the partner is below the threshold, or there is none",
    "gained": "new detections without such a partner",
    "iou": "the mean overlap of partners",
    "score_ratio": "the median of new score over base score",
}


@dataclass(frozen=True, eq=False, repr=False)
class SignoffOutcome(GateOutcome):
    """A gate's outcome, together with what changed between the two runs."""

    metrics: Metrics
    intervals: Mapping[str, tuple[float, float]]
    rules: GateRules
    fates: Fates
    watched: Watched
    labelled: bool
    same: bool  # the runs differ by no more than rounding
    unjudged: str | None  # an IoU type that the base has shapes for, and that was not compared

    @property
    def cause(self) -> str:
        """One sentence on what decided the verdict."""
        if self.verdict == "pass":
            scope = (
                f"; only boxes were compared, not {SHAPES[self.unjudged]}" if self.unjudged else ""
            )
            return f"{self._why_passed()}{scope}."
        deciding = [check for check in self.checks if check.verdict == self.verdict]
        if all(check.kind == "latency" for check in deciding):
            one = deciding[0]
            return f"{one.name} takes {one.new:,.1f} ms, where the budget is {one.limit:,.1f} ms."
        return f"{self._why_not([check for check in deciding if check.kind != 'latency'])}."

    def to_dict(self) -> dict[str, object]:
        """The object that ``--json`` prints."""
        return super().to_dict() | {
            "cause": self.cause,
            "metrics": dict(self.metrics),
            "intervals": {name: list(bounds) for name, bounds in self.intervals.items()},
        }

    def blocks(self) -> list[Block]:
        """The verdict with its cause, and then the `details`."""
        return [f"{self.verdict.upper()}: {self.cause}", *self.details()]

    def details(self) -> list[Block]:
        """The checks, the causes, the agreement, and the rules that were applied."""
        rules = f"By {self.rules.source}: {'; '.join(self.rules.in_words())}."
        return [*self.tables(), rules, *self._causes(), self._agreement(), *self._latency()]

    @property
    def _main(self) -> str:
        return self.base.rules.headline(self.base.evidence)[0]

    def _why_passed(self) -> str:
        if self.same:
            return "the two runs are the same, up to rounding"
        if self.labelled and (delta := self.metrics[f"delta.{self._main}"]) is not None:
            return f"{self._main} {_moved(delta)}, and every check is inside its limit"
        return f"{self._kept_share()}, and every check is inside its limit"

    def _why_not(self, deciding: list[Check]) -> str:
        first = deciding[0]
        if first.name == self._main and first.is_vacuous:
            return (
                f"the base itself has an {self._main} of only {first.base:.4f}, so no drop could "
                "show; check that its classes and boxes are read as the truth has them"
            )
        if gap := next((one.reason for one in deciding if one.reason.endswith(DOUBT)), None):
            return gap
        drop = -(self.metrics.get(f"delta.{self._main}") or 0) if self.labelled else 0
        if drop >= _VISIBLE and any(_is_drop_of(self._main, check) for check in deciding):
            return self._shared_out(drop)
        if (restoring := self.metrics["threshold"]) is not None:
            ratio = self.metrics[f"{PREFIX}score_ratio"]
            return (
                f"{self._finding(first)}, because the scores shifted (to {ratio:.2f} times the "
                f"base's); a threshold of {restoring:g} restores the base's behaviour"
            )
        if self.verdict == "unsure" and not first.is_past_limit:
            images = counted(first.units or 0, "image")
            doubt = f"but {images} cannot show that it is inside its limit"
            return self._finding(first) + (f", {doubt}" if first.units else "")
        is_explained = first.kind == "metric" or first.name.startswith(PREFIX)
        return self._finding(first) + (self._main_change(first) if is_explained else "")

    def _shared_out(self, drop: float) -> str:
        shares = {key: -(self.metrics.get(f"cause.{key}") or 0) for key in CAUSES}
        worst = max(shares, key=shares.__getitem__)
        part = "all" if shares[worst] >= drop - _VISIBLE else f"{100 * shares[worst]:.1f}"
        return f"{self._main} {_moved(-drop)}; {part} of them because {self._event(worst)}"

    def _event(self, cause: str) -> str:
        events = {
            "boxes": f"{SHAPES[self.watched.iou_type]} moved",
            "scores": "scores changed",
            "classes": "classes changed",
            "missing": "detections vanished or appeared",
        }
        return events[cause]

    def _finding(self, check: Check) -> str:
        """What a check found, as a clause."""
        if check.new is None or (check.kind == "metric" and check.delta is None):
            return f"{check.name} is {check.reason}"
        if check.name == f"{PREFIX}kept":
            return self._kept_share()
        if check.name == f"{PREFIX}gained":
            gained = counted(self.fates.gained.sum(), "detection")
            return f"the new run gains {gained} beside the base's {self.fates.confident:,}"
        if check.kind == "metric" and check.delta is not None:
            return f"{check.name} {_moved(check.delta)}"
        return f"{check.name} is {check.new:.4f}, where the {check.kind} is {check.limit:g}"

    def _kept_share(self) -> str:
        kept, total = self.fates.count(KEPT), counted(self.fates.confident, "detection")
        return f"the new run keeps {kept:,} of the base's {total} at {self.watched.thresholds[0]:g}"

    def _main_change(self, check: Check) -> str:
        """Name the most common change at the threshold, among those that can harm this check."""
        if check.name.startswith((f"{PREFIX}gained", f"{PREFIX}iou", f"{PREFIX}score")):
            return ""
        ways = {
            "fell below the threshold": self.fates.count(FADED),
            "changed class": self.fates.count(RELABELLED),
            "moved away or vanished": self.fates.count(VANISHED),
        }
        if not check.name.startswith((PREFIX, "recall")):
            ways["newly reached the threshold"] = int(self.fates.gained.sum())
        way = max(ways, key=ways.__getitem__)
        return f"; {counted(ways[way], 'detection')} {way}" if ways[way] else ""

    def _causes(self) -> Iterator[Bars]:
        shares = [self.metrics.get(f"cause.{key}") or 0.0 for key in CAUSES]
        if max(map(abs, shares)) >= _VISIBLE / 10:
            sign, verb = (-1, "lost") if sum(shares) <= 0 else (1, "gained")
            ranked = sorted(zip((0.0 + sign * one for one in shares), CAUSES, strict=True))[::-1]
            bars = {self._event(key).capitalize(): value for value, key in ranked}
            note = f"These sum to the {abs(sum(shares)):.4f} that was {verb}."
            yield Bars(f"{self._main} {verb} to each cause", bars, digits=4, note=note)

    def _agreement(self) -> Table:
        rows: list[list[Cell]] = [
            [key, with_bounds(self.metrics[key], self.intervals.get(key)), meaning]
            for name, meaning in _MEANINGS.items()
            for key in [PREFIX + name]
        ]
        base, new = self.watched.thresholds
        note = f"Of the base's {counted(self.fates.confident, 'detection')} at {base:g} or more."
        note += f" The new run is cut at {new:g}." if new != base else ""
        columns = [Column("Metric"), Column("Value", 4), Column("Meaning")]
        return Table("Agreement with the base", columns, rows, note)

    def _latency(self) -> Iterator[str]:
        base, new = (
            card.provenance.get("latency_ms", {}).get("inference", {}).get("mean")
            for card in (self.base, self.new)
        )
        if base and new:
            yield f"Mean inference time: {base:,.1f} ms before, and {new:,.1f} ms after."


def _moved(delta: float) -> str:
    if abs(delta) < _VISIBLE:
        return "is unchanged"
    return f"{'fell' if delta < 0 else 'rose'} {100 * abs(delta):.1f} points"


def _is_drop_of(metric: str, check: Check) -> bool:
    return check.kind == "metric" and check.name == metric
