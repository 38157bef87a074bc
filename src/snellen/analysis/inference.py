"""From a bootstrap's spread to intervals and p-values.

The spread of the resamples sets the width, and the estimate sets the place. Resamples of AP lie
above the estimate, by more than their spread where classes are rare, so their percentiles would
give an interval that leaves out the very number it stands beside.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snellen.analysis.resampling import Series

ALPHA = 0.05
POWER = 0.8
FEW_UNITS = 30  # below this many clusters, an interval is only a rough guide
TINY_UNITS = 10  # below this many, the observed spread says little about the real one
_OPTIMISM = 1 / (math.sqrt(2) - 1)  # see `optimism`
_RARE_OPTIMISM = 0.3  # fitted to simulations, and checked by perf/bench_coverage.py --subsets
_SMALL_CLASS = 25  # samples; see `allowance`
_ROUNDING = 1e-12  # of the scale: differences of summation order, not of models


@dataclass(frozen=True, slots=True)
class Difference:
    """A model's value beside the base's. `delta` is `new - base`; its 95% bounds follow."""

    base: float
    new: float
    delta: float
    low: float
    high: float
    p: float  # two-sided; in a comparison of several models, after Holm's correction
    p_raw: float
    detectable: float  # the true difference that this test set would find 80% of the time
    units: int  # the independent samples or clusters that it rests on

    @property
    def significant(self) -> bool:
        """Whether chance is ruled out at the 5% level."""
        return self.p < ALPHA


def interval(series: Series, scale: float) -> tuple[float, float]:
    """The 95% interval of one value. It always holds the value.

    A metric from 0 to `scale` gets Wilson's interval, at the sample size that would give a
    proportion the same error. With very few clusters or no spread, it also reaches as far as the
    samples that a test set of this size could have missed might move the metric. AP runs high on
    a finite test set, so its interval reaches further down.
    """
    error = _cleaned(series.error, scale)
    reach = _quantile(1 - ALPHA / 2, series.units) * error
    if not _bounded(series, scale):
        return series.value - reach, series.value + reach
    if series.units == 1:
        return 0.0, float(scale)
    share = min(max(series.value / scale, 0.0), 1.0)
    _, high = _wilson(share, reach / scale)
    # Resamples show only (n - 1) / n of the variance of a class on n samples. The upper end needs
    # no such repair, since the bias already leaves it room.
    low, _ = _wilson(share, reach * math.sqrt(1 + series.rarity) / scale)
    low = max(low - allowance(series, scale) / scale, 0.0)
    if series.units < TINY_UNITS or not error or share in (0, 1):
        unseen = 1 - (ALPHA / 2) ** (1 / min(_trials(scale, series), series.samples))
        low, high = min(low, share * (1 - unseen)), max(high, share + (1 - share) * unseen)
    return min(low * scale, series.value), max(high * scale, series.value)


def optimism(series: Series, scale: float) -> float:
    """Roughly how far an AP lies above what an endless test set would give.

    A class on n images runs high by an amount that falls as 1 / sqrt(n). Its resamples run higher
    still, as a test set of half the size would, by (sqrt(2) - 1) of that. They miss most of it in
    a class of one or two images, which a second term makes up for. The two terms overlap, so their
    sum is held to what simulated detectors show whose false alarms fall on any image alike.
    """
    if not series.ranked:
        return 0.0
    seen = _OPTIMISM * max(series.bias, 0.0)
    if not series.rarity:  # one class by itself, or a summariser that does not say
        return seen
    of_one_image = _RARE_OPTIMISM * math.sqrt(max(series.value * (scale - series.value), 0.0))
    return min(seen + of_one_image * series.rarity, of_one_image * math.sqrt(series.rarity))


def allowance(series: Series, scale: float) -> float:
    """How much of an AP's optimism its interval allows for: all of it where classes are small.

    On a set such as COCO's, an interval is read beside other scores on that same set, which share
    the bias. So the limit is 1.06 standard errors for classes of 100 images, 2 for classes of 25,
    and 26 for classes of 5.
    """
    return min(optimism(series, scale), series.error * (1 + (_SMALL_CLASS * series.rarity) ** 2))


def _wilson(share: float, reach: float) -> tuple[float, float]:
    if share in (0, 1):
        return max(share - reach, 0.0), min(share + reach, 1.0)
    ratio = reach**2 / (share * (1 - share))  # t squared over the effective sample size
    centre, half = share + ratio / 2, math.hypot(reach, ratio / 2)
    return max((centre - half) / (1 + ratio), 0.0), min((centre + half) / (1 + ratio), 1.0)


def difference(
    base: Series, new: Series, scale: float, *, same: bool, finer: int = 0
) -> Difference:
    """Test a paired difference by Student's t on its bootstrap error.

    Two models that disagree on few samples show too little spread, so the variance gains that of
    one more sample fixed and one more broken, as in Bonett and Price's interval for paired
    proportions. That is left out if the models have the `same` evidence, and for a ranked
    metric such as AP, which moves in small steps, unless the spread cannot be trusted. A share of
    `finer` things than samples, such as the recall of objects, gains one of those each way.
    """
    paired = new.minus(base)
    delta, error = _cleaned(paired.value, scale), _cleaned(paired.error, scale)
    stuck = not error and (delta or not _cleaned(base.error, scale))  # as at a perfect score
    tiny = paired.units < TINY_UNITS
    if not same and (not paired.ranked or stuck or tiny):
        trials = max(_trials(scale, base, new), finer)
        trials = min(trials, paired.samples) if tiny else trials
        error = math.hypot(error, math.sqrt(2) * scale / trials)
    critical = _quantile(1 - ALPHA / 2, paired.units)
    limit = scale if _bounded(base, scale) and _bounded(new, scale) else math.inf
    p = _two_sided(delta / error, paired.units) if delta and error else 1.0
    return Difference(
        base=base.value,
        new=new.value,
        delta=delta,
        low=float(max(delta - critical * error, -limit)),
        high=float(min(delta + critical * error, limit)),
        p=p,
        p_raw=p,
        detectable=float(min((critical + _quantile(POWER, paired.units)) * error, limit)),
        units=paired.units,
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values, so that the chance of any false finding among them stays at the level."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values, np.float64)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return [float(p) for p in corrected]


def _trials(scale: float, *models: Series) -> float:
    """How many independent right-or-wrong answers would be as precise as these values."""
    spread = [one for one in models if _cleaned(one.error, scale)]
    effective = min((one.value * (scale - one.value) / one.error**2 for one in spread), default=0)
    return max(effective, min(one.units for one in models))


def _bounded(series: Series, scale: float) -> bool:
    """Whether it looks like a score from 0 to `scale`, rather than a count or a distance."""
    seen = np.append(series.draws, series.value) / scale
    return not np.any((seen < -_ROUNDING) | (seen > 1 + _ROUNDING))


def _cleaned(value: float, scale: float) -> float:
    return 0.0 if abs(value) < _ROUNDING * scale else value


def _quantile(level: float, units: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(units - 1, 1), level))


def _two_sided(statistic: float, units: int) -> float:
    from scipy.special import stdtr

    return 2 * float(stdtr(max(units - 1, 1), -abs(statistic)))
