"""Samples that a base leaves unanswered. A file that was cut short makes any new model look good.

A results list cannot tell an image that was not run from one on which nothing was found, so such
gaps are no error. They only must not be the reason for a pass.
"""

from __future__ import annotations

import numpy as np

from snellen.core.benchmark import Scorecard
from snellen.core.evidence import Evidence
from snellen.metrics.arrays import Flags

DOUBT = "a pass could rest on that"  # how the reason of a check ends, if gaps left it unsure
_PARTLY_RUN = ("images_not_run", "unreadable_images")  # the warnings of a run's record


def gaps_of(base: Scorecard, new: Scorecard) -> tuple[Flags, int]:
    """Mark the samples that have something to find and that only the new model answers.

    Also count all those that have something to find. A base has no gaps if the record of its run
    shows that it saw every image.
    """
    (asked, before), (_, after) = _answers(base.evidence), _answers(new.evidence)
    images = base.provenance.get("images")
    is_whole = isinstance(images, int) and images >= len(base.evidence)
    is_whole &= not any(one.code in _PARTLY_RUN for one in base.warnings)
    return asked & after & ~before & (not is_whole), int(asked.sum())


def _answers(evidence: Evidence) -> tuple[Flags, Flags]:
    """Mark the samples that have something to find, and those that have an answer."""
    samples, every = evidence.samples, np.ones(len(evidence), np.bool_)
    if "decided_by" in samples:  # judged answers
        return every, samples["decided_by"] != "missing"
    if "missing_tasks" in evidence.constants:
        return every, ~np.isin(samples["task"], evidence.constants["missing_tasks"])
    for truths, predictions in (("objects", "detections"), ("truths", "predictions")):
        if truths in evidence.tables and predictions in evidence.tables:
            asked, answered = (
                np.bincount(evidence.tables[name]["sample"], minlength=len(evidence)) > 0
                for name in (truths, predictions)
            )
            return asked, answered
    return every, every
