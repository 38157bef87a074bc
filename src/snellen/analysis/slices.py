"""A model's headline metrics on each part of the test set."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from snellen.analysis.attributes import (
    Attributes,
    Labels,
    attributes_of,
    find_attribute,
    user_attributes,
    values_of,
    with_attributes,
)
from snellen.analysis.inference import FEW_UNITS, interval
from snellen.analysis.intervals import CardT, with_warnings
from snellen.analysis.mean_score import MEAN_SCORE, added_metrics, summariser
from snellen.analysis.resampling import Bootstrap, resample
from snellen.core.benchmark import AnyBenchmark, Scorecard, Slice
from snellen.core.context import no_progress
from snellen.core.errors import InputError, Notice, some
from snellen.core.evidence import Evidence
from snellen.core.views import Block, Cell, Column, Table, with_bounds

MOST_VALUES = 200
EVERY = "all"


def add_slices(
    card: CardT, by: str | Sequence[str], table: Attributes | None, bootstrap: Bootstrap
) -> CardT:
    """Return the card with a slice for each value of the attributes named in `by`.

    `table` adds a user's own. Without `by`, the card is sliced by those, or else by everything.
    """
    card = with_attributes(card, table) if table else card
    known = attributes_of(card)
    if table and not by:
        known = {name: known[name] for name in table.columns if name in user_attributes(card)}
    chosen, notices = choose_attributes(known, by or None)
    parts = list(partition(chosen))
    if not parts and not notices:
        message = "The samples have no values to slice by. Give your own with --attributes."
        notices.append(Notice("no_slices", message))
    quiet = replace(bootstrap, progress=no_progress)
    metrics = [*added_metrics(card), *card.rules.headline(card.evidence)]
    slices = []
    with bootstrap.progress("Slicing", len(parts)) as advance:
        for name, value, keep in parts:
            slices.append(
                _slice(card.rules, name, value, card.evidence.select(keep), metrics, quiet)
            )
            advance(1)
    return with_warnings(replace(card, slices=tuple(slices)), notices)


def choose_attributes(
    known: dict[str, Labels], by: str | Sequence[str] | None, most: int = MOST_VALUES
) -> tuple[dict[str, Labels], list[Notice]]:
    """Look up attributes by name.

    None takes all those with at most `most` values. So does ``"all"``, unless one has that name.
    """
    names = [by] if isinstance(by, str) else list(by or ())
    sizes = {name: len(values_of(labels)) for name, labels in known.items()}
    everything = by is None or (EVERY in names and EVERY not in known)
    chosen = [find_attribute(name, known) for name in names if not (everything and name == EVERY)]
    for name in chosen:
        if sizes[name] > MOST_VALUES:
            problem = f"has {sizes[name]:,} values, and slices are limited to {MOST_VALUES}"
            fix = "group its values into ranges, in a CSV file for --attributes"
            raise InputError(f"attribute {name}", "", problem, fix, code="too_many_slices")
    notices = []
    if everything:
        chosen += [name for name in known if sizes[name] <= most]
        if left := [name for name in known if name not in chosen]:
            message = f"Not sliced by {some(left)}: more than {most} values."
            notices.append(Notice("too_many_slices", message))
    return {name: known[name] for name in chosen}, notices


def partition(attributes: dict[str, Labels]) -> Iterator[tuple[str, str, NDArray[np.bool_]]]:
    """Yield each attribute with each of its values and the samples that have it."""
    for name, labels in attributes.items():
        for value in values_of(labels):
            yield name, value, labels == value


def _slice(
    rules: AnyBenchmark, by: str, value: str, part: Evidence, names: list[str], bootstrap: Bootstrap
) -> Slice:
    found = summariser(rules, part, names)(part.ones()).metrics
    metrics = {name: found.get(name) for name in names}
    official = rules.official_intervals(part)
    intervals = {name: official[name] for name in names if name in official}
    if wanted := [n for n in names if isinstance(metrics[n], float) and n not in intervals]:
        (resampled,) = resample(rules, [part], wanted, bootstrap)
        intervals |= {name: interval(one, rules.scale) for name, one in resampled.metrics.items()}
    return Slice(by, value, len(part), metrics, intervals)


def slice_blocks(card: Scorecard) -> list[Block]:
    """A table for each attribute that the card was sliced by."""
    return [_table(card, by, list(ones)) for by, ones in groupby(card.slices, lambda one: one.by)]


def _table(card: Scorecard, by: str, slices: list[Slice]) -> Table:
    first, *others = slices[0].metrics
    names = [first]  # and those that are not mostly blank
    names += [n for n in others if 2 * sum(s.metrics[n] is not None for s in slices) >= len(slices)]
    columns = [Column(by), Column("Size"), *(Column(name, card.rules.digits) for name in names)]
    rows: list[list[Cell]] = [
        [one.value, one.size, *(with_bounds(one.metrics[n], one.intervals.get(n)) for n in names)]
        for one in slices
    ]
    notes = ["Intervals are 95%."]
    if MEAN_SCORE in names:
        notes.append(f"{MEAN_SCORE} is the plain mean over the slice's samples.")
    if any(one.size < FEW_UNITS for one in slices):
        notes.append(f"On a slice of fewer than {FEW_UNITS} they are only a rough guide.")
    if card.rules.metric_kind(card.evidence, first) == "ranked":
        notes.append("Each slice averages over the classes in it, and AP runs high on small ones.")
    return Table(f"By {by}", columns, rows, " ".join(notes))
