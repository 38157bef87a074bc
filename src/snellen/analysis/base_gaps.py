"""Samples that a base leaves unanswered. A file that was cut short makes any new model look good.

A results list cannot tell an image that was not run from one on which nothing was found, so such
gaps are no error. They only must not be the reason for a pass.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from snellen.analysis.decision import Check
from snellen.core.benchmark import Scorecard
from snellen.core.errors import Notice, counted, some
from snellen.metrics.arrays import Flags

DOUBT = "a pass could rest on that"  # how the reason of a check ends, if gaps left it unsure
LEAST_ANSWERED = 0.8  # the share of a check's samples that must remain without the gaps
_PARTLY_RUN = ("images_not_run", "unreadable_images")  # the warnings of a run's record


def gaps_of(base: Scorecard, new: Scorecard) -> Flags:
    """Mark the samples that have something to find and that only the new model answers."""
    before, after = (card.rules.unanswered(card.evidence) for card in (base, new))
    return before & ~after & (not is_whole(base))


def is_whole(base: Scorecard) -> bool:
    """Whether the record of its run shows that it saw every image."""
    images = base.provenance.get("images")
    is_partial = any(one.code in _PARTLY_RUN for one in base.warnings)
    return isinstance(images, int) and images >= len(base.evidence) and not is_partial


def doubted(
    checks: Sequence[Check], places: Collection[int], cards: Sequence[Scorecard], gaps: Flags
) -> tuple[list[Check], Notice]:
    """Leave the checks at these places unsure, and give the warning that says what to do."""
    base, new = cards
    lacking = f"has no answer for {counted(int(gaps.sum()), base.rules.sample_noun)}"
    reason = f"the base {lacking}, and {DOUBT}"
    message = (
        f"{base.name} {lacking} ({some(base.evidence.samples['id'][gaps].tolist(), 3)}) that "
        f"{new.name} answers. If it was cut short, run it again in full. If it really found "
        "nothing there, add --trust-base."
    )
    changed = [
        replace(one, verdict="unsure", reason=reason) if at in places else one
        for at, one in enumerate(checks)
    ]
    return changed, Notice("base_incomplete", message)
