"""Metrics at a score threshold, which is what an application that cuts at one gets.

AP depends only on the order of the scores. A model whose scores are all halved keeps its AP,
and finds nothing at 0.8.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from snellen.core.benchmark import Scorecard
from snellen.core.errors import Notice, some

CardT = TypeVar("CardT", bound=Scorecard)

_QUANTILES = (0.1, 0.5, 0.9)
_SHIFT = 0.2  # of the base's score
_FEWEST_SCORES = 5


def threshold_of(card: Scorecard) -> float | None:
    """The threshold that a result was scored at, if any."""
    found: float | None = card.evidence.constants.get("score_threshold")
    return found


def is_at_threshold(card: Scorecard, metric: str) -> bool:
    """Whether this is ``recall``, ``recall.person`` or the like."""
    return metric.partition(".")[0] in card.rules.threshold_metrics


def is_of_one_class(card: Scorecard, metric: str) -> bool:
    """Whether this is ``recall.person`` or the like. Those are too many to show unasked."""
    return "." in metric and is_at_threshold(card, metric)


def at_threshold(card: CardT, threshold: float | None) -> CardT:
    """Return the card with its metrics at another threshold, or without any."""
    evidence = card.rules.at_threshold(card.evidence, threshold)
    summary = card.rules.summariser(evidence)(evidence.ones())
    metrics = {name: x for name, x in card.metrics.items() if not is_at_threshold(card, name)}
    intervals = {name: x for name, x in card.intervals.items() if name in metrics}
    metrics |= {name: x for name, x in summary.metrics.items() if is_at_threshold(card, name)}
    return replace(card, evidence=evidence, metrics=metrics, intervals=intervals, slices=())


def at_one_threshold(cards: Sequence[CardT]) -> tuple[list[CardT], list[Notice]]:
    """Bring results that were signed with different thresholds under one.

    The threshold changes no match, so a result that lacks one takes that of the others. If they
    disagree, no threshold is the right one, and those metrics are left out.
    """
    signed = [card.evidence.setup.options.get("score_threshold") for card in cards]
    if len(set(signed)) == 1 or not all(card.rules.threshold_metrics for card in cards):
        return list(cards), []
    given = sorted({found for card in cards if (found := threshold_of(card)) is not None})
    if len(given) == 1:
        return [at_threshold(card, given[0]) for card in cards], []
    message = (
        f"The results were scored at different thresholds ({some(given)}), so "
        f"{some(cards[0].rules.threshold_metrics)} are left out. Choose one with --score-threshold."
    )
    return [at_threshold(card, None) for card in cards], [Notice("unlike_thresholds", message)]


def score_shift(base: Scorecard, new: Scorecard) -> Iterator[Notice]:
    """Warn if the new model's leading scores are much larger or smaller than the base's.

    Each side gives as many of its best scores as the base has right predictions, so the floor
    at which a file was cut does not count.
    """
    before, after = (card.rules.confidences(card.evidence) for card in (base, new))
    if before is None or after is None:
        return
    count = min(int(np.count_nonzero(before[1])), len(after[0]))
    if count < _FEWEST_SCORES:
        return
    ours, theirs = (np.quantile(np.sort(one[0])[-count:], _QUANTILES) for one in (before, after))
    telling = ours >= 0.25  # nobody cuts far below that
    change = np.abs(theirs - ours) * telling / np.maximum(ours, theirs).clip(0.25)
    if change.max() > _SHIFT:
        at = change.argmax()
        message = (
            f"The scores have shifted: where {base.name} gives {ours[at]:.2g}, {new.name} gives "
            f"{theirs[at]:.2g}. These rules look only at ranking, so they miss what an application "
            "that cuts at a threshold would lose."
        )
        if base.rules.threshold_metrics:
            message += " Add --score-threshold X, and rules on recall and precision."
        yield Notice("scores_shifted", message)
