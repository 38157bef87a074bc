"""Lining up several models' results sample by sample, and testing their differences."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from snellen.analysis.attributes import PREFIX
from snellen.analysis.caveats import CAVEAT_CODES
from snellen.analysis.inference import Difference, difference
from snellen.analysis.resampling import Bootstrap, Resampled, Series, resample
from snellen.analysis.thresholds import at_one_threshold
from snellen.core.benchmark import AnyBenchmark, Scorecard
from snellen.core.errors import Faults, InputError, Notice, counted, some
from snellen.core.evidence import Columns, Evidence
from snellen.metrics.arrays import Flags


def align(cards: Sequence[Scorecard], *, common: bool) -> tuple[list[Scorecard], list[Notice]]:
    """Refuse results that cannot be paired, and give the others distinct names.

    With `common`, results of different samples are cut down to those that all of them have.
    """
    cards, notices = at_one_threshold(_named_apart(cards))
    base = cards[0]
    with Faults() as faults:
        for card in cards[1:]:
            if found := base.evidence.setup.differences(card.evidence.setup):
                problem = f"cannot be compared with {base.name}: they differ in {'; '.join(found)}"
                fix = "score both against the same truth, with the same protocol and options"
                faults.add(card.name, "", problem, fix, code="incomparable")
    ids = [set(card.evidence.ids) for card in cards]
    shared = set.intersection(*ids)
    lone = sorted(set.union(*ids) - shared)
    if not shared or (lone and not common):
        sizes = ", ".join(f"{card.name} has {len(card.evidence):,}" for card in cards)
        problem = f"the results are of different samples ({sizes}; not in all: {some(lone)})"
        fix = "score every model on the same samples"
        fix += f", or use the {len(shared):,} that they share with --common" if shared else ""
        raise InputError("", "", problem, fix, code="different_samples")
    if not lone:
        return cards, notices
    message = (
        f"Only the {counted(len(shared), 'sample')} that every result has are compared, and "
        f"{len(lone):,} are left out. The values are not the whole benchmark's."
    )
    return [_cut(card, shared) for card in cards], [*notices, Notice("common_samples", message)]


def _named_apart(cards: Sequence[Scorecard]) -> list[Scorecard]:
    names = [card.name for card in cards]
    return [
        replace(card, name=f"{card.name} ({place})") if names.count(card.name) > 1 else card
        for place, card in enumerate(cards, 1)
    ]


def _cut(card: Scorecard, ids: Collection[str]) -> Scorecard:
    part = card.evidence.select(np.array([key in ids for key in card.evidence.ids]))
    summary = card.rules.summariser(part)(part.ones())
    found = replace(card, evidence=part, metrics=summary.metrics, classes=summary.classes)
    return replace(found, intervals=card.rules.official_intervals(part), slices=())


def renamed_classes(base: Scorecard, new: Scorecard) -> str:
    """List the classes that two results of one truth name differently. Names are not signed."""
    ours, theirs = (card.rules.class_sizes(card.evidence) for card in (base, new))
    return some((f"{a} as {b}" for a, b in zip(ours, theirs, strict=False) if a != b), 3)


def inherited_warnings(cards: Sequence[Scorecard]) -> list[Notice]:
    """The results' own warnings, under the model's name unless every result has them."""
    return [
        one
        if all(one in other.warnings for other in cards)
        else Notice(one.code, f"{card.name}: {one.message}")
        for card in cards
        for one in card.warnings
        if one.code not in CAVEAT_CODES  # these are worked out afresh for the pair
    ]


@dataclass(frozen=True, slots=True)
class Differences:
    """One model against the base, in each metric and class that both define."""

    metrics: dict[str, Difference]
    classes: dict[str, Difference]
    lost: frozenset[str]  # metrics that only the base defines


def pair_up(
    rules: AnyBenchmark,
    models: Sequence[Evidence],
    wanted: Collection[str],
    bootstrap: Bootstrap,
    keep: Flags | None = None,
) -> tuple[list[Resampled], list[Differences]]:
    """Resample aligned models together, and test each later one against the first.

    `keep` marks a slice. Models that agree on it but differ elsewhere are not the same model.
    """
    parts = models if keep is None else [evidence.select(keep) for evidence in models]
    resampled = resample(rules, parts, wanted, bootstrap)
    first, found, trials = resampled[0], [], rules.metric_trials(parts[0])
    for evidence, later in zip(models[1:], resampled[1:], strict=True):
        same = same_evidence(models[0], evidence)
        metrics = _test(first.metrics, later.metrics, rules.scale, same, trials)
        classes = _test(first.classes, later.classes, rules.scale, same, {})
        found.append(
            Differences(metrics, classes, frozenset(first.metrics.keys() - metrics.keys()))
        )
    return resampled, found


def _test(
    base: Mapping[str, Series],
    new: Mapping[str, Series],
    scale: float,
    same: bool,
    trials: Mapping[str, int],
) -> dict[str, Difference]:
    return {
        key: difference(base[key], new[key], scale, same=same, finer=trials.get(key, 0))
        for key in base
        if key in new
    }


def same_evidence(one: Evidence, other: Evidence) -> bool:
    """Whether two models did exactly the same on every sample, in all that both recorded."""
    tables = [(one.tables[name], other.tables[name]) for name in one.tables if name in other.tables]
    return all(_same_columns(*pair) for pair in [(one.samples, other.samples), *tables])


def _same_columns(one: Columns, other: Columns) -> bool:
    return all(
        np.array_equal(one[name], other[name], equal_nan=one[name].dtype.kind == "f")
        for name in one
        if name in other and not name.startswith(PREFIX)
    )
