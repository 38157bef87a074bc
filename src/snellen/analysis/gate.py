"""Signing off a new model: every drop must lie, with its whole interval, inside its margin."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from snellen.analysis.attributes import Labels, attributes_of
from snellen.analysis.caveats import caveats
from snellen.analysis.decision import Check, GateOutcome, Verdict
from snellen.analysis.gate_rules import DropRule, GateRules, LatencyRule
from snellen.analysis.gate_targets import Target, targets_of
from snellen.analysis.inference import Difference
from snellen.analysis.pairing import Differences, align, inherited_warnings, pair_up
from snellen.analysis.resampling import STANDARD, Bootstrap
from snellen.core.benchmark import Scorecard
from snellen.core.errors import Faults, InputError, Notice, shown, some, suggest
from snellen.formats.values import as_finite

_WIDE_MARGIN = 0.2  # on a scale of 0 to 1, probably meant as points
_TIMING_SETUP = ("platform", "threads", "jobs", "cluster")  # keys of a run's provenance


def gate(
    base: Scorecard,
    new: Scorecard,
    rules: GateRules,
    *,
    common: bool = False,
    bootstrap: Bootstrap = STANDARD,
) -> GateOutcome:
    """Check every rule. `common` allows results whose samples differ."""
    cards, notices = align([base, new], common=common)
    attributes = attributes_of(*cards)
    targets: list[Target] = []
    timed = []
    with Faults() as faults:
        for rule in rules.drops:
            with faults.catching():
                targets += targets_of(rule, cards, attributes, rules.source)
        for budget in rules.latencies:
            with faults.catching():
                timed.append(_check_latency(budget, cards, rules.source))
    tested, limits = _test(cards, targets, attributes, bootstrap)
    checks = [_check_drop(one, tested[one.part], cards[0], rules.source) for one in targets]
    notices += [*inherited_warnings(cards), *limits]
    notices += [*_wide_margins(rules, base.rules.scale), *_unlike_timing(rules, base, new)]
    return GateOutcome(
        cards[0],
        cards[1],
        (*_without_empty_rules(checks), *timed),
        tuple(dict.fromkeys(notices)),
        **bootstrap.to_dict(),
    )


def _test(
    cards: Sequence[Scorecard],
    targets: Sequence[Target],
    attributes: Mapping[str, Labels],
    bootstrap: Bootstrap,
) -> tuple[dict[tuple[str, str] | None, Differences], list[Notice]]:
    """Resample the whole test set and each slice once, however many rules name it."""
    tested, notices = {}, []
    for part in dict.fromkeys(target.part for target in targets):
        wanted = dict.fromkeys(target.metric for target in targets if target.part == part)
        models = [card.evidence for card in cards]
        keep = attributes[part[0]] == part[1] if part else None
        resampled, (tested[part],) = pair_up(cards[0].rules, models, wanted, bootstrap, keep)
        notices += [] if part else caveats(cards[0], resampled[0])
    return tested, notices


def _check_drop(target: Target, tested: Differences, base: Scorecard, source: str) -> Check:
    rule = target.rule
    if target.class_name is None:
        change = tested.metrics.get(target.metric)
    else:
        change = tested.classes.get(target.class_name)
    if change is None:
        if target.named or target.metric in tested.lost:
            problem = f"{target.name} is undefined for one of the models"
            fix = "guard a metric that `snellen score` gives for both, on these samples"
            raise InputError(source, rule.label, problem, fix, code="undefined_metric")
        return Check(rule.label, "metric", target.name, "skipped", "undefined on this slice")
    margin = rule.margin * abs(change.base) if rule.relative else rule.margin
    rising = base.rules.lower_is_better(target.metric)
    verdict, reason = _judge(change, margin, rising, rule)
    numbers = (change.base, change.new, change.delta, change.low, change.high)
    limit = margin if rising else 0.0 - margin
    return Check(rule.label, "metric", target.name, verdict, reason, *numbers, limit, change.units)


def _judge(change: Difference, margin: float, rising: bool, rule: DropRule) -> tuple[Verdict, str]:
    """`rising` means that a rise is the harm."""
    least, most = (change.low, change.high) if rising else (-change.high, -change.low)
    if least > margin:
        return "fail", "the whole interval is past the limit"
    if change.units < rule.min_samples:
        reason = f"too few samples: {change.units}, where min_samples is {rule.min_samples}"
        return "skipped" if rule.skip_small else "unsure", reason
    if most > margin:
        return "unsure", f"the interval crosses the limit{_size_needed(change, margin, rising)}"
    return "pass", "the whole interval is inside the limit"


def _size_needed(change: Difference, margin: float, rising: bool) -> str:
    """Say when the interval, which shrinks with the root of the size, would clear the limit."""
    room = abs(margin - (change.delta if rising else -change.delta))
    reach = (change.high - change.low) / 2
    if reach > 10 * room:
        return ""
    return f"; it needs about {max((reach / room) ** 2, 1.1):.1f} times the samples"


def _without_empty_rules(checks: Sequence[Check]) -> Iterator[Check]:
    """A rule that skipped everything has shown nothing, so it cannot count as met."""
    tested = {check.rule for check in checks if check.verdict != "skipped"}
    for check in checks:
        yield check if check.rule in tested else replace(check, verdict="unsure")


def _check_latency(rule: LatencyRule, cards: Sequence[Scorecard], source: str) -> Check:
    where = f"{source}: {rule.label}"
    new = _latency(cards[1], rule, where)
    try:
        base = _latency(cards[0], rule, where)
    except InputError:
        if rule.relative:
            raise
        base = None
    budget = rule.limit * base if rule.relative and base is not None else rule.limit
    verdict: Verdict = "pass" if new <= budget else "fail"
    reason = f"{'within' if verdict == 'pass' else 'over'} the budget"
    reason += f" of {rule.limit:g} times the base" if rule.relative else ""
    name, delta = f"{rule.stage} {rule.statistic}", None if base is None else new - base
    return Check(rule.label, "latency", name, verdict, reason, base, new, delta, limit=budget)


def _latency(card: Scorecard, rule: LatencyRule, where: str) -> float:
    found: object = card.provenance.get("latency_ms")
    for key in (rule.stage, rule.statistic):
        if not isinstance(found, Mapping) or not found:
            break
        if key not in found:
            problem = f"{card.name} has no recorded latency for {shown(key)}"
            raise InputError(where, "", problem, suggest(key, found), code="no_latency")
        found = found[key]
    if (milliseconds := as_finite(found)) is None:
        fix = "make its predictions with `snellen run tflite`, and score them beside its record"
        raise InputError(where, "", f"{card.name} has no recorded latency", fix, code="no_latency")
    return milliseconds


def _unlike_timing(rules: GateRules, base: Scorecard, new: Scorecard) -> Iterable[Notice]:
    unlike = [key for key in _TIMING_SETUP if base.provenance.get(key) != new.provenance.get(key)]
    if unlike and any(rule.relative for rule in rules.latencies):
        message = f"The two runs differ in {some(unlike)}, which also moves their latency's ratio."
        yield Notice("unlike_timing", message)
    for card in (base, new) if rules.latencies else ():
        if card.provenance.get("resumed"):
            message = (
                f"{card.name}'s run was resumed, so some of its latencies may be from other "
                "jobs or another machine than it records. Time it in one go."
            )
            yield Notice("resumed_timing", message)


def _wide_margins(rules: GateRules, scale: float) -> Iterable[Notice]:
    for rule in rules.drops:
        if scale == 1 and not rule.relative and rule.margin >= _WIDE_MARGIN:
            message = (
                f"{rules.source}: {rule.label} allows a drop of {100 * rule.margin:g} points. "
                f"For {rule.margin:g} points, write max_drop = {rule.margin / 100:g}."
            )
            yield Notice("wide_margin", message)
