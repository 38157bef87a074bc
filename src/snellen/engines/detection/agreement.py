"""How well a new run agrees with a base run, which needs no labels.

The base's detections at the score threshold stand in for the truth. Agreement is a benchmark
like any other, so its metrics get intervals and gates from the same code.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.benchmark import Benchmark
from snellen.core.context import Context
from snellen.core.evidence import Columns, Evidence, Metrics, Summariser, Summary, Weights
from snellen.core.options import Options
from snellen.core.signature import Setup, fingerprint
from snellen.core.source import Source
from snellen.engines.detection.operating_point import round_threshold
from snellen.engines.detection.pairs import RunPairs, has_extent, scores_of
from snellen.metrics.arrays import Doubles, Flags, Floats
from snellen.metrics.grouping import stable_order

PREFIX = "agreement."
FATES = ("kept", "relabelled", "faded", "vanished")
KEPT, RELABELLED, FADED, VANISHED = range(len(FATES))

_NEIGHBOURS = 25  # pairs around the threshold, which show what became of a score there
_FEWEST_MOVES, _REGULAR = 10, 0.9  # of changes of class, before they count as a renumbering


@dataclass(frozen=True, slots=True, eq=False)
class Fates:
    """What became of each detection that reaches its run's threshold."""

    base: NDArray[np.int8]  # a place in `FATES`, or -1 below threshold
    gained: Flags  # for each new detection: it has no partner that reaches the base's threshold

    @classmethod
    def of(cls, pairs: RunPairs, threshold: float, new_threshold: float) -> Fates:
        """A partner below the threshold has *faded*; without any, a detection has *vanished*."""
        confident = (scores_of(pairs.base) >= threshold) & has_extent(pairs.base)
        gained = (scores_of(pairs.new) >= new_threshold) & has_extent(pairs.new)
        fate = np.full(len(confident), VANISHED, np.int8)
        named = np.where(pairs.same_class, KEPT, RELABELLED)
        fate[pairs.old_rows] = np.where(gained[pairs.new_rows], named, FADED)
        fate[~confident] = -1
        gained[pairs.new_rows[confident[pairs.old_rows]]] = False
        return cls(fate, gained)

    def count(self, fate: int) -> int:
        """How many of the base's detections met this fate."""
        return int(np.count_nonzero(self.base == fate))

    @property
    def confident(self) -> int:
        """How many of the base's detections reach the threshold."""
        return int(np.count_nonzero(self.base >= 0))

    @property
    def changed(self) -> int:
        """How many detections are not the same in both runs."""
        return self.confident - self.count(KEPT) + int(np.count_nonzero(self.gained))


def restoring_threshold(pairs: RunPairs, threshold: float) -> float | None:
    """The threshold at which the new run keeps as many detections as the base does at its own.

    Any value between two neighbouring scores would do. Of those, this is the roundest that is
    close to what the pairs make of the base's threshold: 0.25 for 0.5, where scores were halved.
    """
    wanted = int(np.count_nonzero(scores_of(pairs.base) >= threshold))
    falling = np.sort(scores_of(pairs.new))[::-1]
    before, after = pairs.scores
    if not wanted or not len(before):
        return None
    highest = float(falling[min(wanted, len(falling)) - 1])
    lower = falling[falling < highest]
    lowest = float(lower[0]) if len(lower) else -np.inf
    near = np.argsort(np.abs(before - threshold))[:_NEIGHBOURS]
    expected = threshold * float(np.median(_ratios(before[near], after[near])))
    aim = expected if lowest < expected <= highest or not len(lower) else (lowest + highest) / 2
    return round_threshold(min(aim, highest), lowest, highest)


def renumbering(pairs: RunPairs, fates: Fates) -> list[tuple[int, int]]:
    """Where many detections changed class, each class into one other: those, commonest first.

    A damaged model confuses classes at random. Such order comes from another way of counting.
    """
    changed = fates.base[pairs.old_rows] == RELABELLED
    columns = pairs.base.category[pairs.old_rows], pairs.new.category[pairs.new_rows]
    moves, counts = np.unique(np.column_stack(columns)[changed], axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    usual = order[np.sort(np.unique(moves[order, 0], return_index=True)[1])]
    stayed = np.isin(pairs.base.category[fates.base == KEPT], moves[usual, 0]).sum()
    are_many = counts.sum() >= max(_FEWEST_MOVES, fates.confident / 4)
    is_regular = counts[usual].sum() >= _REGULAR * (counts.sum() + stayed)
    return list(map(tuple, moves[usual].tolist())) if are_many and is_regular else []


def _ratios(before: Floats, after: Floats) -> Doubles:
    return np.divide(after, before, out=np.ones(len(before)), where=before != 0)


@dataclass(frozen=True, slots=True, eq=False)
class Watched:
    """The images of a sign-off, and where the two runs are cut."""

    samples: Columns  # id, position, file and size; a run's `image` indexes them
    scored: Flags
    thresholds: tuple[float, float]  # the base's, and the new run's
    iou_type: str


class RunAgreement(Benchmark[Options, Watched, RunPairs]):
    """Its inputs are never files: a sign-off has read and paired the runs already."""

    name = "agreement"
    title = "Agreement"
    sample_noun = "image"

    def read_truth(self, source: Source, options: Options, context: Context) -> Watched:
        watched: Watched = source.value
        return watched

    def read_predictions(
        self, sources: Sequence[Source], truth: Watched, options: Options, context: Context
    ) -> RunPairs:
        pairs: RunPairs = sources[0].value
        return pairs

    def match(
        self, truth: Watched, predictions: RunPairs, options: Options, context: Context
    ) -> Evidence:
        pairs, images = predictions, len(truth.samples["id"])
        fates = Fates.of(pairs, *truth.thresholds)
        counts = {
            name: np.bincount(pairs.base.image[fates.base == fate], minlength=images)
            for fate, name in enumerate(FATES)
        }
        counts["gained"] = np.bincount(pairs.new.image[fates.gained], minlength=images)
        rows = np.flatnonzero(fates.base[pairs.old_rows] >= 0)
        rows = rows[stable_order(pairs.base.image[pairs.old_rows[rows]])]
        table = {
            "sample": pairs.base.image[pairs.old_rows[rows]],
            "overlap": pairs.overlap[rows],
            "ratio": _ratios(*pairs.scores)[rows],
        }
        signed = {"score_threshold": f"{truth.thresholds[0]:g}"}
        setup = Setup(self.name, truth.iou_type, signed, fingerprint(truth.samples["id"]))
        samples = {name: truth.samples[name] for name in ("id", "position")} | counts
        return Evidence(setup, samples, {"pairs": table}).select(truth.scored)

    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        samples, pairs = evidence.samples, evidence.tables["pairs"]
        shares = {name: samples[name] for name in ("kept", "relabelled")}
        shares |= {"lost": samples["faded"] + samples["vanished"], "gained": samples["gained"]}
        confident = _confident(evidence)
        paired = np.bincount(pairs["sample"], minlength=len(evidence))
        overlap = np.bincount(pairs["sample"], pairs["overlap"], len(evidence))
        rising = np.argsort(pairs["ratio"])
        owners, ratios = pairs["sample"][rising], pairs["ratio"][rising]

        def summarise(weights: Weights) -> Summary:
            found: Metrics = {n: _share(part, confident, weights) for n, part in shares.items()}
            found["iou"] = _share(overlap, paired, weights)
            if wanted is None or f"{PREFIX}score_ratio" in wanted:
                found["score_ratio"] = _median(ratios, weights[owners])
            return Summary({PREFIX + name: value for name, value in found.items()})

        return summarise

    def headline(self, evidence: Evidence) -> Sequence[str]:
        return f"{PREFIX}kept", f"{PREFIX}gained"

    def lower_is_better(self, metric: str) -> bool:
        return metric.removeprefix(PREFIX) in ("relabelled", "lost", "gained")

    def has_direction(self, metric: str) -> bool:
        return metric != f"{PREFIX}score_ratio"

    def metric_trials(self, evidence: Evidence) -> Mapping[str, int]:
        return dict.fromkeys(self.metric_sizes(evidence), int(_confident(evidence).sum()))

    def metric_sizes(self, evidence: Evidence) -> Mapping[str, int]:
        images = int(np.count_nonzero(_confident(evidence)))
        return dict.fromkeys(self.summariser(evidence)(evidence.ones()).metrics, images)


def _confident(evidence: Evidence) -> Doubles:
    return np.asarray(sum(evidence.samples[name] for name in FATES), np.float64)


def _share(part: NDArray[Any], whole: NDArray[Any], weights: Weights) -> float | None:
    total = float(whole @ weights)
    return float(part @ weights) / total if total else None


def _median(rising: Doubles, weights: Weights) -> float | None:
    """The median of sorted values, each repeated as its weight says."""
    reached = np.cumsum(weights)
    if not len(reached) or not reached[-1]:
        return None
    middle = np.searchsorted(reached, [(reached[-1] + 1) // 2, reached[-1] // 2 + 1])
    return float(rising[middle].mean())
