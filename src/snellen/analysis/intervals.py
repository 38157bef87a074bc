"""Confidence intervals for one model's metrics, and the range that tied scores allow."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, TypeVar

from snellen.analysis.caveats import caveats, units_of
from snellen.analysis.inference import interval
from snellen.analysis.resampling import Bootstrap, resample
from snellen.core import forks
from snellen.core.batches import RESAMPLES
from snellen.core.benchmark import Scorecard
from snellen.core.errors import Notice
from snellen.core.views import Block, Column, Table

CardT = TypeVar("CardT", bound=Scorecard)


def with_intervals(card: CardT, *, resamples: int = RESAMPLES, seed: int = 0) -> CardT:
    """Return the card with a 95% interval for each defined metric that is not a count."""
    return add_intervals(card, Bootstrap(resamples, seed))


def add_intervals(card: CardT, bootstrap: Bootstrap) -> CardT:
    """The work of `with_intervals`.

    Where the protocol defines intervals, they are kept, and only headline metrics that lack one
    are resampled. `provenance` gains `bootstrap`; see also `with_ties`.
    """
    rules, evidence = card.rules, card.evidence
    intervals = dict(rules.official_intervals(evidence))
    candidates = rules.headline(evidence) if intervals else card.metrics
    wanted = [name for name in scores_among(card, candidates) if name not in intervals]
    if not wanted:
        return replace(with_ties(card), intervals=intervals)
    # A fork finds the tie range while this process gets ready to resample.
    jobs: list[Callable[[], Any]] = [
        partial(resample, rules, [evidence], wanted, bootstrap),
        lambda: with_ties(card).provenance,
    ]
    (resampled,), provenance = (forks.forked_map if bootstrap.threaded else map)(call, jobs)
    intervals |= {name: interval(one, rules.scale) for name, one in resampled.metrics.items()}
    provenance = {**provenance, "bootstrap": bootstrap.to_dict()}
    card = replace(card, intervals=intervals, provenance=provenance)
    return with_warnings(card, caveats(card, resampled))


def with_ties(card: CardT) -> CardT:
    """Return the card with `tie_range` in its provenance, if tied scores can move a metric."""
    ranges = card.rules.tie_range(card.evidence).items()
    ties = {name: [low, high] for name, (low, high) in ranges if high - low > 1e-12}
    return replace(card, provenance={**card.provenance, "tie_range": ties}) if ties else card


def interval_blocks(card: Scorecard) -> list[Block]:
    """Say how a card's intervals were made, and how far tied scores can move its metrics."""
    blocks: list[Block] = []
    if ties := card.provenance.get("tie_range"):
        numbers = [Column(title, card.rules.digits) for title in ("Worst", "Value", "Best")]
        rows = [[name, low, card.metrics.get(name), high] for name, (low, high) in ties.items()]
        note = "Some predictions have equal scores, and their order decides where the value falls."
        blocks.append(Table("Tied scores", [Column("Metric"), *numbers], rows, note))
    if made := card.provenance.get("bootstrap"):
        blocks.append(f"Intervals are 95%, from {describe_resamples(card, **made)}.")
    return blocks


def describe_resamples(card: Scorecard, resamples: int, seed: int) -> str:
    """Give ``1,000 resamples of the images (seed 0)``."""
    return f"{resamples:,} resamples of the {units_of(card)} (seed {seed})"


def scores_among(card: Scorecard, names: Iterable[str]) -> list[str]:
    """Keep the metrics that are defined and are not counts."""
    return [name for name in names if isinstance(card.metrics.get(name), float)]


def comparable_scores(card: Scorecard) -> list[str]:
    """The scores that resampling gives too, and so not those that a diagnosis added."""
    rules, evidence, scores = card.rules, card.evidence, scores_among(card, card.metrics)
    if all(rules.metric_kind(evidence, name) == "ranked" for name in scores):
        return scores  # which spares ranking the predictions
    return list(filter(rules.summariser(evidence)(evidence.ones()).metrics.__contains__, scores))


def with_warnings(card: CardT, notices: Iterable[Notice]) -> CardT:
    """Return the card with these warnings too, each once."""
    return replace(card, warnings=tuple(dict.fromkeys([*card.warnings, *notices])))
