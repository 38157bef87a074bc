"""Warnings for the cases in which an interval or a p-value promises more than it keeps."""

from __future__ import annotations

from snellen.analysis.inference import FEW_UNITS, TINY_UNITS, allowance, optimism
from snellen.analysis.resampling import Resampled
from snellen.analysis.thresholds import is_of_one_class
from snellen.core.benchmark import Scorecard
from snellen.core.errors import Notice, counted, some

CAVEAT_CODES = ("few_samples", "rare_classes", "runs_high")
_RARE_SHARE = 0.1  # of the classes
_NOTABLE_OPTIMISM = 1.3  # standard errors; past this, an interval is plainly lopsided


def caveats(card: Scorecard, resampled: Resampled) -> list[Notice]:
    """Say what limits the trust that this model's resamples deserve."""
    found = (_few_samples(card, resampled), _rare_classes(card) or _runs_high(card, resampled))
    return [notice for notice in found if notice]


def units_of(card: Scorecard) -> str:
    """What is resampled, in the plural: ``images``, ``image sets``."""
    clustered = "cluster" in card.evidence.samples
    return f"{card.rules.cluster_noun if clustered else card.rules.sample_noun}s"


def _few_samples(card: Scorecard, resampled: Resampled) -> Notice | None:
    thin = [name for name, series in resampled.metrics.items() if series.units < FEW_UNITS]
    thin = [name for name in thin if not is_of_one_class(card, name)]  # see `_rare_classes`
    if not thin:
        return None
    which = "these results" if resampled.clusters < FEW_UNITS else some(thin)
    message = (
        f"Fewer than {FEW_UNITS} {units_of(card)} lie behind {which}: on so few, intervals and "
        "p-values are only a rough guide."
    )
    return Notice("few_samples", message)


def _rare_classes(card: Scorecard) -> Notice | None:
    if card.rules.metric_kind(card.evidence, card.rules.headline(card.evidence)[0]) != "ranked":
        return None
    sizes = [size for size in card.rules.class_sizes(card.evidence).values() if size]
    rare = sum(size < TINY_UNITS for size in sizes)
    if not rare or rare < _RARE_SHARE * len(sizes):
        return None
    message = (
        f"{rare:,} of {counted(len(sizes), 'class', 'classes')} are rare: fewer than {TINY_UNITS} "
        f"{card.rules.sample_noun}s hold each. A class that vanishes from a resample is left out "
        "of that resample's mean. AP is higher than a larger test set would give, so its "
        "interval reaches far down, and p-values can be too small."
    )
    return Notice("rare_classes", message)


def _runs_high(card: Scorecard, resampled: Resampled) -> Notice | None:
    name = card.rules.headline(card.evidence)[0]
    series = resampled.metrics.get(name)
    excess = 0.0 if series is None else optimism(series, card.rules.scale)
    if series is None or excess <= _NOTABLE_OPTIMISM * series.error + 1e-12:
        return None
    message = (
        f"Classes are rare enough that {name} runs high: a far larger test set would give roughly "
        f"{excess:.2g} less, and the interval allows for {allowance(series, card.rules.scale):.2g}"
        " of that. The bias cancels in a difference, but p can be a little low."
    )
    return Notice("runs_high", message)
