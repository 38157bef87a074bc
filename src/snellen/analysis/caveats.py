"""Warnings for the cases in which an interval or a p-value promises more than it keeps."""

from __future__ import annotations

from snellen.analysis.inference import FEW_UNITS
from snellen.analysis.resampling import Resampled
from snellen.core.errors import Notice, counted, some
from snellen.core.scorecard import Scorecard

RARE_BELOW = 10  # samples that hold a class
_RARE_SHARE = 0.1  # of the classes


def caveats(card: Scorecard, resampled: Resampled) -> list[Notice]:
    """Say what limits the trust that this model's resamples deserve."""
    found = (_few_samples(card, resampled), _rare_classes(card))
    return [notice for notice in found if notice]


def _few_samples(card: Scorecard, resampled: Resampled) -> Notice | None:
    thin = [name for name, series in resampled.metrics.items() if series.units < FEW_UNITS]
    if not thin:
        return None
    which = "these results" if resampled.clusters < FEW_UNITS else some(thin)
    clustered = resampled.clusters < len(card.evidence)
    units = "independent clusters" if clustered else f"{card.rules.sample_noun}s"
    message = (
        f"Fewer than {FEW_UNITS} {units} lie behind {which}: on so few, intervals and p-values "
        "are only a rough guide."
    )
    return Notice("few_samples", message)


def _rare_classes(card: Scorecard) -> Notice | None:
    sizes = [size for size in card.rules.class_sizes(card.evidence).values() if size]
    rare = sum(size < RARE_BELOW for size in sizes)
    if not rare or rare < _RARE_SHARE * len(sizes):
        return None
    message = (
        f"{rare:,} of {counted(len(sizes), 'class', 'classes')} appear in fewer than "
        f"{RARE_BELOW} {card.rules.sample_noun}s. A class that vanishes from a resample is left "
        "out of that resample's mean, and intervals stay about their estimates, but on such "
        "classes they can be too narrow, p-values too small, and AP itself too high."
    )
    return Notice("rare_classes", message)
