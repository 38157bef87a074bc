"""May a converted detector ship in place of its base, and if not, what broke?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from snellen.analysis.base_gaps import LEAST_ANSWERED, doubted, is_whole
from snellen.analysis.decision import Check, GateOutcome
from snellen.analysis.gate import gate
from snellen.analysis.gate_rules import ANY, GateRules, MetricRule, read_rules
from snellen.analysis.intervals import add_intervals
from snellen.analysis.pairing import pair_up
from snellen.analysis.resampling import Bootstrap
from snellen.analysis.signoff_outcome import SHAPES, SignoffOutcome
from snellen.core.benchmark import Scorecard
from snellen.core.errors import InputError, Notice, counted, some
from snellen.core.evidence import Metrics
from snellen.engines.detection.agreement import (
    KEPT,
    PREFIX,
    Fates,
    RunAgreement,
    Watched,
    renumbering,
    restoring_threshold,
)
from snellen.engines.detection.pairs import RunPairs, has_extent, scores_of

_KEPT, _GAINED = 0.9, 0.1  # the default rules without labels
_NOTICEABLE = 0.05  # the share of detections that must change before scores count as shifted
_SAME_OVERLAP, _SAME_SCORE = 0.99, 1e-3  # what two float32 runtimes make of one model


@dataclass(frozen=True, slots=True, eq=False)
class TwoRuns:
    """What a sign-off judges."""

    pairs: RunPairs
    classes: Mapping[int, str]  # the names, by the number that a detection has
    watched: Watched
    agreement: Sequence[Scorecard]  # of the base with itself, and of the new run with the base
    scored: Sequence[Scorecard] = ()  # the two results, where there are labels
    causes: Mapping[str, float] = field(default_factory=dict)  # of the main metric's change
    unjudged: str | None = None  # an IoU type that the base has shapes for, beside its boxes


def default_rules(runs: TwoRuns) -> GateRules:
    """The rules that apply if the user gives none."""
    rules: list[dict[str, object]] = [
        {"metric": f"{PREFIX}kept", "min": _KEPT},
        {"metric": f"{PREFIX}gained", "max": _GAINED},
    ]
    if runs.scored:
        rules = [
            {"metric": _compared(runs.scored[0])[0], "max_drop": 0.01},
            {"metric": ["precision", "recall"], "max_drop": 0.02},
        ]
    return replace(read_rules({"rule": rules}), source="the default rules")


def split_rules(rules: GateRules, *, labelled: bool) -> tuple[GateRules, GateRules]:
    """Part the rules on the labels from those on agreement, which take the latency budgets too."""
    sides: tuple[list[MetricRule], list[MetricRule]] = [], []
    for rule in rules.metrics:
        own = [n for n in rule.metrics if n.startswith(PREFIX) or (n == ANY and not labelled)]
        others = tuple(name for name in rule.metrics if name not in own)
        if own:
            sides[1].append(replace(rule, metrics=tuple(own)))
        if others or not own:
            sides[0].append(replace(rule, metrics=others))
    if sides[0] and not labelled:
        rule = sides[0][0]
        problem = f"{', '.join(rule.metrics) or 'a rule on classes'} needs labels"
        fix = f"give --truth, or guard {PREFIX}kept and {PREFIX}gained"
        raise InputError(rules.source, rule.label, problem, fix, code="unknown_metric")
    scores, agreement = (replace(rules, metrics=tuple(side)) for side in sides)
    return replace(scores, latencies=()), agreement


def sign_off(
    runs: TwoRuns, rules: GateRules, bootstrap: Bootstrap, *, trust_base: bool = False
) -> SignoffOutcome:
    """Check the rules, and work out what a reader needs in order to act on the verdict."""
    on_scores, on_agreement = split_rules(rules, labelled=bool(runs.scored))
    after, thresholds = runs.agreement[1], runs.watched.thresholds
    fates = Fates.of(runs.pairs, *thresholds)
    on_agreement, untestable = _testable(on_agreement, after.metrics)
    parts = [
        gate(cards[0], cards[1], own, trust_base=trust_base, strict=True, bootstrap=bootstrap)
        for cards, own in ((runs.scored, on_scores), (runs.agreement, on_agreement))
        if cards
    ]
    checks = [check for part in parts for check in part.checks] + untestable
    notices = [one for part in parts for one in part.warnings]
    if runs.scored:
        checks = [_needing_a_base(check, _compared(runs.scored[0])[0]) for check in checks]
    elif not trust_base:
        checks, doubts = _needing_most_images(checks, runs, fates)
        notices += doubts
    same = thresholds[0] == thresholds[1] and _are_the_same(runs.pairs)
    restoring = _restoring(runs, fates)

    metrics: Metrics = {**after.metrics, "threshold": restoring}
    intervals = dict(add_intervals(after, bootstrap).intervals)
    if runs.scored:
        metrics |= _changes(runs) | {f"cause.{key}": value for key, value in runs.causes.items()}
        intervals |= _change_intervals(parts[0], bootstrap)
    if restoring is not None:  # it is said again below, together with its remedy
        notices = [one for one in notices if one.code != "scores_shifted"]
    return SignoffOutcome(
        parts[0].base,
        parts[0].new,
        tuple(map(_passing_as_the_same, checks) if same else checks),
        tuple(dict.fromkeys([*_notices(runs, fates, restoring), *notices])),
        **bootstrap.to_dict(),
        metrics=metrics,
        intervals=intervals,
        rules=rules,
        fates=fates,
        watched=runs.watched,
        labelled=bool(runs.scored),
        same=same,
        unjudged=runs.unjudged,
    )


def _testable(rules: GateRules, agreement: Metrics) -> tuple[GateRules, list[Check]]:
    """Leave unsure what is undefined: shares of no detections, and means over no pairs."""
    undefined = {name for name, value in agreement.items() if value is None}
    every = [name for name in agreement if RunAgreement().has_direction(name)]
    kept, checks, reason = [], [], "undefined at this threshold"
    for rule in rules.metrics:
        names = rule.metrics
        if undefined and ANY in names:
            names = tuple(dict.fromkeys([*every, *(name for name in names if name != ANY)]))
        checks += [
            Check(rule.label, "metric", n, "unsure", reason) for n in names if n in undefined
        ]
        if rest := tuple(name for name in names if name not in undefined):
            kept.append(replace(rule, metrics=rest))
    return replace(rules, metrics=tuple(kept)), checks


def _needing_a_base(check: Check, main: str) -> Check:
    """Two runs that are both misread score nothing, and that must not pass for no change."""
    if check.name != main or not check.is_vacuous:
        return check
    return replace(check, verdict="unsure", reason="the base scores too little to show a drop")


def _needing_most_images(
    checks: list[Check], runs: TwoRuns, fates: Fates
) -> tuple[list[Check], list[Notice]]:
    """Agreement with a base that lacks many images says nothing of the new run on those."""
    base, new, scored = runs.pairs.base.image, runs.pairs.new.image, runs.watched.scored
    answered, confident, gained = (
        np.bincount(images, minlength=len(scored))[scored] > 0
        for images in (base, base[fates.base >= 0], new[fates.gained])
    )
    gaps, asked = gained & ~answered, (confident | gained).sum()
    if asked - gaps.sum() >= LEAST_ANSWERED * asked or is_whole(runs.agreement[0]):
        return checks, []
    passed = {
        at for at, one in enumerate(checks) if one.verdict == "pass" and one.kind != "latency"
    }
    checks, notice = doubted(checks, passed, runs.agreement, gaps)
    return checks, [notice]


def _are_the_same(pairs: RunPairs) -> bool:
    """Whether every detection, however faint, is in both runs up to rounding."""
    counts = {int(has_extent(run).sum()) for run in (pairs.base, pairs.new)}
    close = (pairs.overlap >= _SAME_OVERLAP) & (np.abs(np.subtract(*pairs.scores)) <= _SAME_SCORE)
    are_all_paired = counts == {len(close)} and len(pairs.base) == len(pairs.new)
    return are_all_paired and len(close) > 0 and bool(np.all(close & pairs.same_class))


def _passing_as_the_same(check: Check) -> Check:
    """A model cannot be worse than itself, however few the images. A floor still has to be met."""
    on_own_score = check.kind in ("min", "max") and not check.name.startswith(PREFIX)
    if check.verdict != "unsure" or on_own_score or check.is_past_limit:
        return check
    return replace(check, verdict="pass", reason="the two runs are the same")


def _restoring(runs: TwoRuns, fates: Fates) -> float | None:
    """The threshold that gives back the base's detections, if the scores are all that changed."""
    threshold = runs.watched.thresholds[0]
    found = restoring_threshold(runs.pairs, threshold)
    if found is None or fates.changed <= _NOTICEABLE * fates.confident:
        return None
    mended = Fates.of(runs.pairs, threshold, found)
    is_enough = mended.count(KEPT) >= _KEPT * mended.confident
    return found if is_enough and 2 * mended.changed <= fates.changed else None


def _compared(card: Scorecard) -> Sequence[str]:
    return card.rules.headline(card.evidence)[0], *card.rules.threshold_metrics


def _changes(runs: TwoRuns) -> Metrics:
    found: Metrics = {}
    for name in _compared(runs.scored[0]):
        base, new = (card.metrics[name] for card in runs.scored)
        delta = None if base is None or new is None else new - base
        found |= {f"base.{name}": base, f"new.{name}": new, f"delta.{name}": delta}
    return found


def _change_intervals(gated: GateOutcome, bootstrap: Bootstrap) -> dict[str, tuple[float, float]]:
    """Take each interval from the check that has it, and resample only the others."""
    names = _compared(gated.base)
    found = {
        one.name: (one.low, one.high)
        for one in gated.checks
        if one.kind == "metric" and one.low is not None and one.high is not None
    }
    if lacking := [name for name in names if name not in found]:
        models = [gated.base.evidence, gated.new.evidence]
        (tested,) = pair_up(gated.base.rules, models, lacking, bootstrap)[1]
        found |= {name: (one.low, one.high) for name, one in tested.metrics.items()}
    return {f"delta.{name}": found[name] for name in names if name in found}


def _notices(runs: TwoRuns, fates: Fates, restoring: float | None) -> Iterator[Notice]:
    threshold, (base, new) = runs.watched.thresholds[0], runs.agreement
    if restoring is not None:
        message = (
            f"The scores have shifted. At a threshold of {restoring:g}, {new.name} keeps the "
            f"detections that {base.name} keeps at {threshold:g}. To sign it off at that "
            f"threshold, add --new-threshold {restoring:g}."
        )
        yield Notice("scores_shifted", message)
    if moves := renumbering(runs.pairs, fates):
        examples = some((f"{runs.classes[old]} became {runs.classes[to]}" for old, to in moves), 3)
        message = (
            f"The two runs seem to number their classes differently ({examples}). Check the order "
            "of the labels; for a predictions file, see --class-offset and --class-ids."
        )
        yield Notice("classes_renumbered", message)
    before, after = (
        int(np.count_nonzero((scores_of(run) >= cut) & ~has_extent(run)))
        for run, cut in zip((runs.pairs.base, runs.pairs.new), runs.watched.thresholds, strict=True)
    )
    if after > before:
        message = (
            f"{new.name} has {counted(after, 'detection')} without area at the threshold, where "
            f"{base.name} has {before:,}. The agreement leaves those out."
        )
        yield Notice("empty_shapes", message)
    if runs.unjudged:
        message = (
            f"{base.name} also gives {SHAPES[runs.unjudged]}, but only boxes were compared. "
            f"To judge those, run this again with --iou-type {runs.unjudged}."
        )
        yield Notice("shapes_not_compared", message)
    if not fates.confident:
        message = (
            f"{base.name} has no detection with a score of {threshold:g} or more, so nothing "
            "is compared there. Give the threshold that you ship with as --score-threshold."
        )
        yield Notice("nothing_at_threshold", message)
