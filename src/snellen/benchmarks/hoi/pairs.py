"""Pair localisation and no-interaction AP: the detector's pairs, before any verb."""

from __future__ import annotations

import numpy as np

from snellen.benchmarks.hoi.records import MATCH, BoxPairs, Overlap, TrueTriplets, keyed, overlaps
from snellen.core.evidence import Columns, Evidence, Metrics
from snellen.metrics.arrays import Index, Integers
from snellen.metrics.average_precision import Grid, PrecisionRecall
from snellen.metrics.grouping import pairs_with_equal_keys, stable_order

_HUNDREDTHS = Grid(np.arange(101) * 0.01)
_PUBLISHED_LEVELS = 110  # Diag-HOI's levels run on to 1.09, and the last nine are never reached


def pair_tables(
    triplets: TrueTriplets, kinds: Integers, predicted: BoxPairs, overlap: Overlap
) -> dict[str, Columns]:
    """Match predicted pairs to the distinct pairs of true triplets, whose objects are `kinds`."""
    _, first, repeats = np.unique(triplets.pair, return_index=True, return_counts=True)
    order = np.argsort(first)
    every = BoxPairs(triplets.image, triplets.human, triplets.thing, kinds, np.zeros(len(kinds)))
    true = every.take(first[order])
    guess, truth = _matches(predicted, true, overlap)
    hit = np.full(len(true), len(predicted))
    np.minimum.at(hit, truth, guess)
    found = hit < len(predicted)
    rows = np.arange(len(predicted))
    group = _merged(true, overlap)
    return {
        "pairs": {
            "sample": predicted.image.astype(np.int32),
            "score": predicted.score,
            "hit": np.isin(rows, hit),
            "negative": ~np.isin(rows, guess),
        },
        "true_pairs": {
            "sample": true.image.astype(np.int32),
            "found": found,
            "triplets": repeats[order].astype(np.int32),
            "heads_group": group == np.arange(len(true)),
            "group_found": np.isin(group, group[found]),
        },
    }


def pair_metrics(evidence: Evidence, *, published: bool, count_each_verb: bool) -> Metrics:
    """Recall, precision and the number of pairs an image.

    As `published`, images that the pair file lacks are left out, and with `count_each_verb` a
    true pair counts once for each of its triplets.
    """
    pairs, true = evidence.tables["pairs"], evidence.tables["true_pairs"]
    images = evidence.samples["pairs_listed" if published else "pairs_judged"]
    counted = images[true["sample"]]
    weight = counted * (true["triplets"] if count_each_verb else 1)
    found = int(weight[true["found"]].sum())
    right = found if count_each_verb else int(pairs["hit"].sum())
    heads = counted & true["heads_group"]
    return {
        "pair.recall": _ratio(found, int(weight.sum())),
        "pair.precision": _ratio(right, len(pairs["hit"])),
        "pair.per_image": _ratio(len(pairs["hit"]), int(images.sum())),
        "pair.merged_recall": _ratio(int(true["group_found"][heads].sum()), int(heads.sum())),
        "pair.true": int(weight.sum()),
        "pair.predicted": len(pairs["hit"]),
    }


def no_interaction_ap(evidence: Evidence, *, published: bool) -> float | None:
    """How well one minus the best verb score finds the pairs that match no true pair."""
    pairs = evidence.tables["pairs"]
    negative = pairs["negative"]
    if not negative.any() or np.isnan(pairs["score"]).any():
        return None
    curves = PrecisionRecall.of(np.zeros(len(negative), np.int8), 1 - pairs["score"], negative, 1)
    levels = curves.precision_at(_HUNDREDTHS, np.array([negative.sum()], np.float64))
    return float(levels.sum() / (_PUBLISHED_LEVELS if published else levels.size))


def _matches(left: BoxPairs, right: BoxPairs, overlap: Overlap) -> tuple[Index, Index]:
    """The rows of all pairs that agree in class and in both boxes."""
    order = stable_order(right.image, right.kind)
    keys = keyed(right.image, right.kind)[order]
    lefts, rights = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    for ours, sorted_rows in pairs_with_equal_keys(keyed(left.image, left.kind), keys):
        theirs = order[sorted_rows]
        both = overlaps(overlap, left.human, ours, right.human, theirs) >= MATCH
        both &= overlaps(overlap, left.thing, ours, right.thing, theirs) >= MATCH
        lefts.append(ours[both])
        rights.append(theirs[both])
    return np.concatenate(lefts), np.concatenate(rights)


def _merged(true: BoxPairs, overlap: Overlap) -> Index:
    """Group true pairs that are redrawings of one: each joins the first earlier one it matches."""
    group = np.arange(len(true))
    np.minimum.at(group, *_matches(true, true, overlap))
    while not np.array_equal(group, group[group]):
        group = group[group]
    return group


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
