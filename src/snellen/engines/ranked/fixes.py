"""AP after an oracle mends one type of error, as in TIDE (Bolya et al., ECCV 2020).

Nothing is matched again, and every fix starts from the same predictions, so gains do not add up.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from snellen.core.evidence import Columns, concatenate, take
from snellen.engines.ranked.tracks import Ranking, Track
from snellen.metrics.arrays import Flags
from snellen.metrics.grouping import stable_order

_COLUMNS = ("sample", "label", "score", "type", "row")


@dataclass(frozen=True, slots=True)
class Fix:
    """One fix. `name` stands in metrics, and `title` in tables."""

    name: str
    title: str
    mends: int | None = None  # the type of error that it deletes, or turns into hits


NO_FIX = Fix("none", "None")
ALL_FALSE_POSITIVES = Fix("fp", "All false positives")
ALL_FALSE_NEGATIVES = Fix("fn", "All false negatives")


def apply_fixes(
    plain: Track, fixes: Collection[Fix], rescues: Columns, required: Mapping[Fix, Flags]
) -> Iterator[tuple[Fix, Track]]:
    """Yield each fix with the track that it leaves. `plain` has a single setting.

    Its predictions have the columns `type`, and `row`, which orders a sample's equal scores.
    `rescues` has the same columns, and a row for each error that becomes a hit once its type is
    mended. A prediction whose optional `replaced` column holds that type then gives way to it.
    `required` marks, for the fixes that excuse some true instances, those that still count.
    """
    predictions, added = plain.ranking.predictions, len(rescues["label"])
    nothing = np.full(len(plain.counted), -1, np.int8)
    old = {name: predictions[name] for name in _COLUMNS}
    old |= {"replaced": predictions.get("replaced", nothing), "hit": plain.hit}
    new = {**rescues, "replaced": np.full(added, -1, np.int8), "hit": np.ones(added, np.bool_)}
    rows = concatenate([old | {"counted": plain.counted}, new | {"counted": ~new["hit"]}])
    rows = take(rows, stable_order(rows["sample"], rows["row"]))
    ranking, is_rescue = Ranking(rows, plain.ranking.classes), rows["hit"] & ~rows["counted"]
    for fix in fixes:
        counted = rows["counted"] & rows["hit"] if fix == ALL_FALSE_POSITIVES else rows["counted"]
        if fix.mends is not None:
            mended = rows["type"] == fix.mends
            counted = counted & ~mended & (rows["replaced"] != fix.mends) | is_rescue & mended
        positives = plain.positives
        if fix in required:
            positives = replace(positives, amounts=required[fix])
        hit = rows["hit"] & counted
        yield fix, replace(plain, ranking=ranking, positives=positives, hit=hit, counted=counted)
