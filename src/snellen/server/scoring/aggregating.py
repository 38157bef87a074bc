"""The numbers that a server stores of a result: of the whole split, or of its two parts."""

from __future__ import annotations

import hmac
import math
from dataclasses import replace

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from snellen.api.pipeline import summarise
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context
from snellen.core.evidence import Evidence
from snellen.server.config import HeldOut
from snellen.server.store.aggregates import Aggregates


def aggregates_in_parts(card: Scorecard, held_out: HeldOut) -> Aggregates:
    """The open part's aggregates, with those of the held-out part inside."""

    def part(name: str, keep: NDArray[np.bool_]) -> Aggregates:
        own = summarise(card.rules, card.evidence.select(keep), card.name, Context())
        own = replace(own, warnings=card.warnings)
        return structs.replace(aggregates_of(own, True), signature=f"{own.signature}|part:{name}")

    is_held = is_held_out(card.evidence, held_out)
    return structs.replace(part("open", ~is_held), held_out=part("held-out", is_held))


def is_held_out(evidence: Evidence, held_out: HeldOut) -> NDArray[np.bool_]:
    """Draw whole clusters by a keyed hash of their first id, alike for every submission."""
    ids = evidence.ids
    clusters = evidence.samples.get("cluster", np.arange(len(ids)))
    _, firsts, members = np.unique(clusters, return_index=True, return_inverse=True)
    key = held_out.seed.encode()
    draws = [hmac.digest(key, ids[first].encode(), "sha256")[:4] for first in firsts]
    return np.asarray(np.frombuffer(b"".join(draws), ">u4")[members] < held_out.share * 2**32)


def aggregates_of(card: Scorecard, with_bounds: bool) -> Aggregates:
    """The finite numbers of a result, and the codes of its warnings."""
    rules, evidence = card.rules, card.evidence
    intervals = card.intervals if with_bounds else {}
    if with_bounds and not intervals:
        from snellen.analysis.intervals import with_intervals

        intervals = with_intervals(card).intervals
    bounds = {name: (float(low), float(high)) for name, (low, high) in intervals.items()}
    return Aggregates(
        card.signature,
        len(evidence),
        list(rules.headline(evidence)),
        {name: _finite(value) for name, value in card.metrics.items()},
        {name: ends for name, ends in bounds.items() if math.isfinite(ends[1] - ends[0])},
        {name: int(size) for name, size in rules.support(evidence).items()},
        {
            name: fact if isinstance(fact, str) else float(fact)
            for name, fact in rules.entry_facts(evidence).items()
            if isinstance(fact, str) or math.isfinite(fact)
        },
        list(dict.fromkeys(notice.code for notice in card.warnings)),
    )


def _finite(value: float | None) -> float | None:
    if value is None or not math.isfinite(value):
        return None
    return value if isinstance(value, int) and abs(value) < 2**53 else float(value)
