"""The samples of several results side by side, ready for a page to filter.

Whatever needs the evidence happens here. The page only tallies and sorts what it is given.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from snellen.analysis.attributes import attributes_of, values_of
from snellen.analysis.galleries import from_galleries
from snellen.analysis.slices import MOST_VALUES
from snellen.core.benchmark import Scorecard
from snellen.core.evidence import take
from snellen.core.inspection import Inspection, rescaled
from snellen.metrics.arrays import Doubles, Flags, Index
from snellen.metrics.grouping import place_in_run

T = TypeVar("T")

MOST_MARKS = 1_500_000
"""Past this number, the lowest thresholds are left off the page's slider."""

UNCHANGED = 1e-9
_USUAL_STOPS = (0.001, 0.002, 0.005, *(step / 100 for step in range(1, 101)))
# How many pictures each list gets for each one that a class gets.
_FALLS, _RISES, _WORST, _OF_A_TYPE = 60, 20, 20, 6


@dataclass(frozen=True, slots=True, eq=False)
class Explorer:
    """Every sample of results that share their samples.

    The inspections share their `types`, `classes` and `tags`. Their marks are sorted by sample,
    and hold at the stops from `low` up to, but not including, `high`.
    """

    ids: Sequence[str]
    models: Mapping[str, Inspection]  # the base first
    scores: Mapping[str, Doubles]  # by model, as ``--samples`` has them; empty if there are none
    slices: Mapping[str, Mapping[str, Flags]]
    stops: Sequence[float]  # the thresholds on offer, from -inf; just that one if there are none
    lowest: int  # the first stop whose marks are all here
    start: int  # the stop at which the page opens
    ratio: float  # of the later models' threshold to the base's
    priority: Index  # the samples, with those that most need a picture first

    @property
    def first(self) -> Inspection:
        """The base's inspection."""
        return next(iter(self.models.values()))

    @property
    def threshold(self) -> float | None:
        """The score at which the page opens, if predictions have scores."""
        return self.stops[self.start] if self.start else None


def explore(
    cards: Sequence[Scorecard],
    threshold: float | None = None,
    new_threshold: float | None = None,
    inspections: Sequence[Inspection] | None = None,
) -> Explorer | None:
    """Line up the results' samples. None if no result has the detail, or anything to show.

    `new_threshold` is where later models are cut when the base is cut at `threshold`.
    `inspections` take the place of the benchmark's own, and then samples have no scores.
    """
    if not inspections and not any(card.detailed for card in cards):
        return None
    ids, found = (cards[0].evidence.ids, inspections) if inspections else _inspect(cards)
    scores = {} if inspections else _scores(cards, len(ids))
    if not scores and not any(len(one.marks["sample"]) for one in found):
        return None
    found, ratio = _in_common_terms(found), 1.0
    if threshold and new_threshold is not None:
        ratio = new_threshold / threshold
        found[1:] = (
            found[1:]
            if inspections
            else [_moved(one, new_threshold, threshold) for one in found[1:]]
        )
    stops, start = _stops(found, threshold)
    found = [_at_stops(one, stops) for one in found]
    if start is None:
        start = _best_stop(found[0], len(stops))
    lowest = _lowest_stop(found, start)
    found = [replace(one, marks=take(one.marks, one.marks["high"] > lowest)) for one in found]
    slices = {
        name: {value: labels == value for value in values}
        for name, labels in (() if inspections else attributes_of(*cards).items())
        if 0 < len(values := values_of(labels)) <= MOST_VALUES
    }
    models = dict(zip((card.name for card in cards), found, strict=True))
    slices |= {by: dict(values) for one in found for by, values in one.slices.items() if values}
    priority = _priority(found, list(scores.values()), len(ids), start)
    return Explorer(ids, models, scores, slices, stops, lowest, start, ratio, priority)


def _inspect(cards: Sequence[Scorecard]) -> tuple[list[str], Sequence[Inspection]]:
    own = [card.rules.inspection(card.evidence) if card.detailed else None for card in cards]
    known = next(filter(None, own), None)
    if known is None:
        return from_galleries(cards)
    nothing = {name: column[:0] for name, column in known.marks.items()}
    blank = replace(
        known, marks=nothing, example=lambda row: None, class_scores=None, suspicion=None
    )
    return cards[0].evidence.ids, [one or blank for one in own]


def _scores(cards: Sequence[Scorecard], rows: int) -> dict[str, Doubles]:
    """Each model's score per sample, unless the models score a sample by different metrics."""
    if len({card.rules.headline(card.evidence)[0] for card in cards}) > 1:
        return {}
    scores = {card.name: np.full(rows, np.nan) for card in cards}
    for card in cards:
        column: Any = card.evidence.samples.get("score")
        if column is None:
            column = [row.get("score") for row in card.rules.sample_rows(card.evidence)]
        if len(column) == len(card.evidence):
            scores[card.name][: len(column)] = np.array(column, np.float64)
    return {} if np.isnan(list(scores.values())).all() else scores


def _in_common_terms(found: Sequence[Inspection]) -> list[Inspection]:
    """Number the types, classes and tags alike in all models."""

    def merged(own: Callable[[Inspection], Sequence[T]]) -> tuple[list[T], list[Index]]:
        places = {x: at for at, x in enumerate(dict.fromkeys(x for o in found for x in own(o)))}
        # The -1 at the end of each table keeps -1 as it is.
        return list(places), [np.array([*map(places.get, own(o)), -1], np.int32) for o in found]

    types, new_types = merged(lambda one: one.types)
    classes, new_labels = merged(lambda one: one.classes)
    tags, new_tags = merged(lambda one: one.tags)
    renamed = []
    for place, one in enumerate(found):
        none = np.full(len(one.marks["sample"]), -1)
        tables = {"type": new_types, "label": new_labels, "tag": new_tags}
        columns = {name: new[place][one.marks.get(name, none)] for name, new in tables.items()}
        marks = {**one.marks, **columns}
        if terms := one.class_scores:
            one = replace(one, class_scores={**terms, "label": new_labels[place][terms["label"]]})
        renamed.append(replace(one, types=types, classes=classes, tags=tags, marks=marks))
    return renamed


def _moved(one: Inspection, own: float, common: float) -> Inspection:
    ends = {end: rescaled(one.marks[end], own, common) for end in ("above", "up_to")}
    return replace(one, marks={**one.marks, **ends})


def _stops(found: Sequence[Inspection], asked: float | None) -> tuple[list[float], int | None]:
    """The thresholds on offer, and the place of the one to open on. None leaves that to F1."""
    ends = [one.marks["up_to"] for one in found if "up_to" in one.marks]
    if not ends:
        return [-np.inf], 0
    scores = np.concatenate(ends)
    scores = scores[np.isfinite(scores)]
    low, high = float(scores.min(initial=0)), float(scores.max(initial=0))
    stops, usual = set(_USUAL_STOPS), found[0].threshold
    if low < 0 or high > 1:  # logits or percentages
        stops, usual = {float(f"{stop:.3g}") for stop in np.linspace(low, high, 101)}, None
    if asked is None and usual is not None and high >= usual:
        asked = usual
    ordered = sorted({-np.inf, *stops, *(() if asked is None else [float(asked)])})
    return ordered, None if asked is None else ordered.index(asked)


def _at_stops(one: Inspection, stops: Sequence[float]) -> Inspection:
    """Turn each mark's range of scores into a range of stops, and sort the marks."""
    count = len(one.marks["sample"])

    def reached(name: str, default: float) -> NDArray[np.uint8]:
        # The stops take the scores' own type, as they do when `diagnose` compares the two.
        scores = one.marks.get(name, np.full(count, default))
        passed = np.searchsorted(np.array(stops, scores.dtype), scores, "right")
        return np.where(scores == -np.inf, 0, passed).astype(np.uint8)

    low, high = reached("above", -np.inf), reached("up_to", np.inf)
    rows = np.flatnonzero(low < high)
    rows = rows[np.lexsort((~high[rows], one.marks["sample"][rows]))]
    marks = {name: column for name, column in one.marks.items() if name not in ("above", "up_to")}
    return replace(one, marks=take(marks | {"low": low, "high": high}, rows))


def _of_tone(one: Inspection, *tones: str) -> Flags:
    return np.isin(
        one.marks["type"], [at for at, kind in enumerate(one.types) if kind.tone in tones]
    )


def _best_stop(one: Inspection, stops: int) -> int:
    """The highest threshold with the best F1."""

    def tally(*tones: str) -> NDArray[np.intp]:
        rows = _of_tone(one, *tones)
        low, high = (np.bincount(one.marks[end][rows], None, stops + 1) for end in ("low", "high"))
        return np.cumsum(low - high)[:stops]

    f1 = tally("hit") / np.maximum(tally("hit", "false", "found", "miss"), 1)
    return stops - 1 - int(f1[::-1].argmax()) if f1.any() else 0


def _lowest_stop(found: Sequence[Inspection], start: int) -> int:
    ends = np.bincount(np.concatenate([one.marks["high"] for one in found]), minlength=start + 1)
    return min(start, int(np.count_nonzero(ends.sum() - ends.cumsum() > MOST_MARKS)))


def _priority(
    found: Sequence[Inspection], scores: Sequence[Doubles], rows: int, stop: int
) -> Index:
    """Interleave the heads of the lists that a reader is likely to open."""
    urgency = np.full(rows, np.inf)
    for samples, ranks in _lists(found, scores, rows, stop):
        np.minimum.at(urgency, samples, ranks)
    return np.argsort(urgency, kind="stable")


def _lists(
    found: Sequence[Inspection], scores: Sequence[Doubles], rows: int, stop: int
) -> Iterator[tuple[Index, NDArray[Any]]]:
    """Samples, each with its rank in one list over that list's share of the pictures."""
    for new in scores[1:]:
        for change, share in ((scores[0] - new, _FALLS), (new - scores[0], _RISES)):
            order = np.argsort(-change, kind="stable")[: np.count_nonzero(change > UNCHANGED)]
            yield order, np.arange(len(order)) / share
    for place, one in enumerate(found):
        holds = (one.marks["low"] <= stop) & (stop < one.marks["high"])
        wrong = take(
            {name: one.marks[name] for name in ("sample", "type", "label")},
            holds & _of_tone(one, "false", "miss"),
        )
        keys: list[NDArray[Any]] = [
            np.zeros(rows) if one.badness is None else -one.badness.astype(np.float64)
        ]
        keys.append(-np.bincount(wrong["sample"], minlength=rows))
        order = np.lexsort([*keys, *scores[place : place + 1]])
        yield order, (np.arange(rows) + 1) / _WORST
        if one.suspicion is not None:
            doubted = np.argsort(-one.suspicion, kind="stable")[: np.count_nonzero(one.suspicion)]
            yield doubted, (np.arange(len(doubted)) + 1) / _WORST
        standing = np.argsort(order)
        for name, share in (("type", _OF_A_TYPE), ("label", 1)):
            pairs = (wrong[name].astype(np.int64) + 1) * rows + wrong["sample"]
            distinct, counts = np.unique(pairs, return_counts=True)
            groups, samples = np.divmod(distinct, rows)
            order = np.lexsort((standing[samples], -counts, groups))
            yield samples[order], (place_in_run(groups[order]) + 1) / share
