"""How often does `snellen table` call equal methods different, and how often does it find a gain?

    python perf/bench_seeds.py [TRIALS]

Every trial draws a fresh synthetic test set and fresh seeds; see `seeded` in `simulated.py`.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

import numpy as np
from measure import Row, report
from simulated import seeded

from snellen.analysis.methods import tabulate
from snellen.analysis.resampling import Bootstrap

TRIALS = 1000
SIZE = 2000
CASES = {  # the runs and the seed noise of each method, and the true gain
    "3 seeds each, no seed noise": ((3, 3), (0, 0), 0),
    "3 seeds each, seed noise of 1 point": ((3, 3), (0.01, 0.01), 0),
    "3 seeds each, seed noise of 3 points": ((3, 3), (0.03, 0.03), 0),
    "3 seeds each, seed noise of 3 and 1 points": ((3, 3), (0.03, 0.01), 0),
    "1 seed against 3, seed noise of 2 points": ((1, 3), (0.02, 0.02), 0),
    "3 seeds each, seed noise of 1 point, a gain of 5": ((3, 3), (0.01, 0.01), 0.05),
}


def rows(trials: int = TRIALS) -> Iterator[Row]:
    for case, (runs, noise, gain) in CASES.items():
        different = 0
        for trial in range(trials):
            results = seeded(np.random.default_rng(trial), SIZE, runs, noise, gain=gain)
            found = tabulate(results, (), Bootstrap(200, trial))
            different += found.rows[1].cells["quiz/accuracy"].significant
        what, share = f"`table`, called different: {case}", 100 * different / trials
        yield Row(what, "%", share, *(("always", 100) if gain else ("the limit", 7, 1)))


if __name__ == "__main__":
    report(rows(*map(int, sys.argv[1:])))
