"""Counting an explorer's marks as a report's script does."""

import numpy as np

from snellen.analysis.explorer import explore


def counts(result, threshold=-np.inf, label=None):
    """How many marks of each type hold at a threshold, in all classes or in one."""
    return counts_in(explore([result], threshold), result.name, label)


def counts_in(explorer, model, label=None):
    """The same for one model of an explorer, at the threshold that it opens on."""
    one = explorer.models[model]
    rows = (one.marks["low"] <= explorer.start) & (explorer.start < one.marks["high"])
    if label is not None:
        rows &= one.marks["label"] == one.classes.index(label)
    tally = np.bincount(one.marks["type"][rows], minlength=len(one.types)).tolist()
    return {kind.name: count for kind, count in zip(one.types, tally, strict=True) if count}
