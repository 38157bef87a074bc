"""What a report has to say of each group of results that can be compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from snellen.analysis.attributes import attributes_of, values_of
from snellen.analysis.calibration import calibrate, full_diagnosis
from snellen.analysis.compare import compare
from snellen.analysis.comparison import PairedComparison
from snellen.analysis.intervals import add_intervals, interval_blocks, with_ties
from snellen.analysis.resampling import FEWEST_RESAMPLES, Bootstrap
from snellen.analysis.slices import add_slices, slice_blocks
from snellen.core.benchmark import Scorecard
from snellen.core.errors import InputError, Notice
from snellen.core.options import Options
from snellen.core.views import Block, Gallery

DEPTH = 12
"""The most examples that a gallery shows."""

_SLICE_VALUES = 16  # an attribute with more is shown only if the result was saved with its slices
_SLICE_SHARE = 5  # slices are many, so each gets this many times fewer resamples
_RESCORE = "Save it with `snellen score ... -o RESULT` to have them."


@dataclass(frozen=True, slots=True)
class Findings:
    """Results of one setup and one set of samples, with their intervals and slices."""

    cards: Sequence[Scorecard]  # the base first; each has a distinct name
    comparison: PairedComparison | None
    galleries: Mapping[str, Sequence[Gallery]]  # by model, as are the next two
    errors: Mapping[str, Sequence[Block]]
    calibration: Mapping[str, Sequence[Block]]
    warnings: Sequence[Notice]


def investigate(cards: Sequence[Scorecard], bootstrap: Bootstrap) -> list[Findings]:
    """Group the results, in the order given, and analyse each group."""
    groups: list[list[Scorecard]] = []
    for card in _named_apart(cards):
        group = next((group for group in groups if not _differences(group[0], card)), None)
        if group is None:
            groups.append([card])
        else:
            group.append(card)
    return [_findings(group, list(_reasons(group, groups)), bootstrap) for group in groups]


def result_blocks(card: Scorecard) -> list[Block]:
    """A result's tables, with those of any diagnosis, slices and intervals that it has."""
    options = options_of(card)
    blocks = card.rules.describe(card, options)
    scored = card.rules.summariser(card.evidence)(card.evidence.ones()).metrics
    if card.detailed and not card.metrics.keys() <= scored.keys():  # `diagnose` added to them
        blocks += full_diagnosis(card, options).blocks
    return [*blocks, *slice_blocks(card), *interval_blocks(card)]


def options_of(card: Scorecard) -> Options:
    """The options that a result was scored with, as far as its signature tells them."""
    kind = card.rules.options
    given: dict[str, object] = {}
    for name, value in {"protocol": card.protocol, **card.evidence.setup.options}.items():
        with suppress(InputError):  # a benchmark may sign facts that are not options
            kind.parse(given | {name: value})
            given[name] = value
    return kind.parse(given)


def _named_apart(cards: Sequence[Scorecard]) -> list[Scorecard]:
    counts = Counter((card.evidence.setup.signature(0, ""), card.name) for card in cards)
    return [
        card
        if counts[card.evidence.setup.signature(0, ""), card.name] == 1
        else replace(card, name=f"{card.name} ({place})")
        for place, card in enumerate(cards, 1)
    ]


def _differences(one: Scorecard, other: Scorecard) -> list[str]:
    found = one.evidence.setup.differences(other.evidence.setup)
    if not found and one.evidence.ids != other.evidence.ids:
        return [f"their samples ({len(one.evidence):,} against {len(other.evidence):,})"]
    return found


def _reasons(group: Sequence[Scorecard], groups: Sequence[Sequence[Scorecard]]) -> Iterator[Notice]:
    """Say why a group stands apart from the first of its benchmark."""
    first = next(one for one in groups if one[0].benchmark == group[0].benchmark)
    if first is not group:
        ours, theirs = (", ".join(card.name for card in one) for one in (group, first))
        found = "; ".join(_differences(group[0], first[0]))
        yield Notice("not_compared", f"{ours}: not compared with {theirs}. They differ in {found}.")


def _findings(
    cards: Sequence[Scorecard], reasons: Sequence[Notice], bootstrap: Bootstrap
) -> Findings:
    comparison = None
    if len(cards) > 1:
        comparison = compare(cards, bootstrap=bootstrap)
        cards = list(map(with_ties, comparison.results))
    elif "bootstrap" not in cards[0].provenance:
        cards = [add_intervals(cards[0], bootstrap)]
    warnings = [*reasons, *(comparison.warnings if comparison else cards[0].warnings)]
    warnings += [
        Notice("not_detailed", f"{card.name} lacks the detail for errors and samples. {_RESCORE}")
        for card in cards
        if not card.detailed
    ]
    cards = [_sliced(card, bootstrap) for card in cards]
    galleries = {
        card.name: list(card.rules.galleries(card.evidence, DEPTH)) if card.detailed else []
        for card in cards
    }
    for model, gallery in _changes(comparison) if comparison else ():
        galleries[model].append(gallery)
    full = [card for card in cards if card.detailed]
    errors = {one.name: one.rules.diagnose(one.evidence, options_of(one)).blocks for one in full}
    calibration = {one.name: found.blocks for one in full if (found := calibrate(one))}
    return Findings(cards, comparison, galleries, errors, calibration, warnings)


def _sliced(card: Scorecard, bootstrap: Bootstrap) -> Scorecard:
    """Keep the slices that a result was saved with. Otherwise slice by what has few values."""
    known = attributes_of(card)
    by = [name for name, labels in known.items() if 1 < len(values_of(labels)) <= _SLICE_VALUES]
    if card.slices or not by:
        return card
    quick = replace(bootstrap, resamples=max(FEWEST_RESAMPLES, bootstrap.resamples // _SLICE_SHARE))
    return add_slices(card, by, None, quick)


def _changes(comparison: PairedComparison) -> Iterator[tuple[str, Gallery]]:
    """The samples that each model broke and fixed, as the model that fails them sees them."""
    for card, pair in zip(comparison.results[1:], comparison.comparisons, strict=True):
        changes = {"Broken": (card, pair.broken), "Fixed": (comparison.base, pair.fixed)}
        for verb, (failing, ids) in changes.items():
            if not ids or not failing.detailed:
                continue
            part = failing.evidence.select(np.isin(failing.evidence.ids, ids[:DEPTH]))
            worst = [one for one in card.rules.galleries(part, DEPTH) if one.kind == "worst"]
            if examples := [example for gallery in worst for example in gallery.examples]:
                yield failing.name, Gallery("worst", f"{verb} by {card.name}", len(ids), examples)
