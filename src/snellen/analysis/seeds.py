"""Whether two methods differ, when each was trained with several seeds and tested on one sample.

Two things could make the difference of their means a matter of luck: which samples are in the
test set, and which seeds were drawn. The bootstrap measures the first. The spread of the runs
measures the second, but part of that spread is only each run's luck on these samples, which the
bootstrap has already counted. So the variance of the difference is

    bootstrap variance + for each method: (variance of its runs - that part) / its runs

and Student's t, with Satterthwaite's degrees of freedom, allows for how few the runs are. This is
how studies of several readers on several cases are analysed (Obuchowski and Rockette; Hillis),
with seeds in the place of readers.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from snellen.analysis.inference import difference
from snellen.analysis.resampling import Series


def p_over_seeds(
    base: Sequence[Series], new: Sequence[Series], scale: float, *, same: bool = False
) -> float:
    """The two-sided p of the difference between two methods' means, from the same resamples.

    A method with one run is taken to vary as the other does. If both have one, p covers the test
    set alone, as in a comparison. It is never below that p.
    """
    from scipy.special import stdtr

    means = _mean(base), _mean(new)
    over_samples = difference(*means, scale, same=same).p
    paired = means[1].minus(means[0])
    repeated = [runs for runs in (base, new) if len(runs) > 1]
    added = of_runs = doubt = 0.0
    for runs in repeated:
        luck = sum(run.minus(_mean(runs)).error ** 2 for run in runs) / (len(runs) - 1)
        spread = max(float(np.var([run.value for run in runs], ddof=1)), luck)
        weight = 1 / len(runs) + (len(repeated) == 1)  # it also stands for a single run's
        added += weight * (spread - luck)
        of_runs += weight * spread
        doubt += (weight * spread) ** 2 / (len(runs) - 1)
    if not doubt:
        return over_samples
    variance = paired.error**2 + added
    doubt += max(variance - of_runs, 0.0) ** 2 / max(paired.units - 1, 1)
    freedom = max(variance, of_runs) ** 2 / doubt
    statistic = abs(paired.value) / math.sqrt(max(variance, of_runs))
    return max(2 * float(stdtr(freedom, -statistic)), over_samples)


def _mean(runs: Sequence[Series]) -> Series:
    value = float(np.mean([run.value for run in runs]))
    return replace(runs[0], value=value, draws=np.mean([run.draws for run in runs], axis=0))
