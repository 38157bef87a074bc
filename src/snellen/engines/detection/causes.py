"""Why a score changed between two runs: its change, shared out among four causes.

Starting from the base, each of four things can be taken from the new run. A cause gets its
Shapley value: the change that taking it brings, averaged over all the orders in which the four
could be taken. The four values sum to the whole change.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from snellen.core.workers import Workers, on_every_core
from snellen.datasets.records import Instances, Predictions
from snellen.engines.detection.matching import match_in_shards
from snellen.engines.detection.pairs import RunPairs
from snellen.engines.detection.summary import official
from snellen.engines.detection.task import Truth, make_task

# The shapes, scores and classes of paired detections, and the detections that only one run has.
CAUSES = ("boxes", "scores", "classes", "missing")
_COLUMNS = {"score": "scores", "category": "classes"}  # every other column describes the shape


def causes_of(
    pairs: RunPairs, truth: Truth, form: Predictions, before: float, after: float
) -> dict[str, float]:
    """Share out the main metric's change from `before` to `after`, the two runs' own values.

    `form` is either run, and says how the paired detections are to be read.
    """
    protocol = truth.protocol

    def score(taken: frozenset[str]) -> float:
        task = make_task(truth, replace(form, found=mixture(pairs, taken)))
        return official(match_in_shards(task, False, Workers(1)), protocol, protocol.main) or 0.0

    mixed = [frozenset(taken) for size in (1, 2, 3) for taken in combinations(CAUSES, size)]
    values = dict(zip(mixed, on_every_core(score, mixed), strict=True))
    return shapley(values | {frozenset(): before, frozenset(CAUSES): after}, CAUSES)


def mixture(pairs: RunPairs, taken: Collection[str]) -> Instances:
    """The base's detections, with the causes in `taken` as the new run has them."""
    runs = {False: (pairs.base, pairs.old_rows), True: (pairs.new, pairs.new_rows)}
    paired = {side: run.take(rows) for side, (run, rows) in runs.items()}
    shapes = paired["boxes" in taken]
    mixed = replace(
        shapes, **{name: getattr(paired[cause in taken], name) for name, cause in _COLUMNS.items()}
    )
    run, rows = runs["missing" in taken]
    alone = np.flatnonzero(np.bincount(rows, minlength=len(run)) == 0)
    # The order of rows breaks ties between scores, so it comes with the scores.
    places = np.concatenate([runs["scores" in taken][1], alone])
    return Instances.join([mixed, run.take(alone)]).take(np.argsort(places, kind="stable"))


def shapley(values: Mapping[frozenset[str], float], players: Collection[str]) -> dict[str, float]:
    """Each player's Shapley value, given the value of every set of players.

    With the values 0, 1, 2 and 5 for none, a, b and both, a gets (1 + 3) / 2 and b (2 + 4) / 2.
    """
    count = len(players)
    return {
        player: sum(
            (values[others | {player}] - value) / (count * comb(count - 1, len(others)))
            for others, value in values.items()
            if player not in others
        )
        for player in players
    }
