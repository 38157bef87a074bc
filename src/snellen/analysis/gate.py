"""The gate: each number that a rule guards must lie, with its whole interval, inside its limit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from snellen.analysis.attributes import Labels, attributes_of
from snellen.analysis.base_gaps import LEAST_ANSWERED, doubted, gaps_of
from snellen.analysis.caveats import caveats
from snellen.analysis.decision import Check, GateOutcome, Kind, Verdict
from snellen.analysis.gate_rules import GateRules, LatencyRule, MetricRule
from snellen.analysis.gate_targets import Target, targets_of
from snellen.analysis.inference import Difference, interval
from snellen.analysis.pairing import Differences, align, inherited_warnings, pair_up
from snellen.analysis.resampling import STANDARD, Bootstrap, Resampled, Series
from snellen.analysis.thresholds import score_shift
from snellen.core.benchmark import Scorecard
from snellen.core.errors import Faults, InputError, Notice, shown, some, suggest
from snellen.core.views import Estimate
from snellen.formats.values import as_finite

_WIDE_MARGIN = 0.2  # on a scale of 0 to 1, probably meant as points
_NEXT_TO_NOTHING = 0.01  # of a perfect score
_TIMING_SETUP = ("platform", "threads", "jobs", "cluster")  # keys of a run's provenance


def gate(
    base: Scorecard,
    new: Scorecard,
    rules: GateRules,
    *,
    common: bool = False,
    trust_base: bool = False,
    strict: bool = False,
    bootstrap: Bootstrap = STANDARD,
) -> GateOutcome:
    """Check every rule. `common` allows results whose samples differ.

    `trust_base` says that the base saw every sample, including those that it has no answer for.
    Otherwise a pass is taken back if the drop is past its limit without those samples or, if
    `strict`, unless the check still passes.
    """
    cards, notices = align([base, new], common=common)
    attributes = attributes_of(*cards)
    targets: list[Target] = []
    timed = []
    with Faults() as faults:
        for rule in rules.metrics:
            with faults.catching():
                targets += targets_of(rule, cards, attributes, rules.source)
        for budget in rules.latencies:
            with faults.catching():
                timed.append(_check_latency(budget, cards, rules.source))
    tested, limits = _test(cards, targets, attributes, bootstrap)
    checks = [_check(one, tested[one.part], cards[0], rules.source) for one in targets]
    if not trust_base:
        checks, doubts = _despite_gaps(cards, targets, checks, attributes, bootstrap, strict)
        notices += doubts
    checks = [_unless_nil(one, cards[0]) for one in checks]
    notices += [*inherited_warnings(cards), *limits]
    notices += [*_doubtful_limits(rules, base.rules.scale), *_unlike_timing(rules, base, new)]
    if targets and not any(target.at_threshold for target in targets):
        notices += score_shift(*cards)
    return GateOutcome(
        cards[0],
        cards[1],
        (*_without_empty_rules(checks), *timed),
        tuple(dict.fromkeys(notices)),
        **bootstrap.to_dict(),
    )


@dataclass(frozen=True, slots=True)
class _Tested:
    """Both models on the whole test set, or on one slice."""

    base: Resampled
    new: Resampled
    changes: Differences


def _test(
    cards: Sequence[Scorecard],
    targets: Sequence[Target],
    attributes: Mapping[str, Labels],
    bootstrap: Bootstrap,
) -> tuple[dict[tuple[str, str] | None, _Tested], list[Notice]]:
    """Resample the whole test set and each slice once, however many rules name it."""
    tested, notices = {}, []
    for part in dict.fromkeys(target.part for target in targets):
        wanted = dict.fromkeys(target.resampled for target in targets if target.part == part)
        models = [card.evidence for card in cards]
        keep = attributes[part[0]] == part[1] if part else None
        (base, new), (changes,) = pair_up(cards[0].rules, models, wanted, bootstrap, keep)
        tested[part] = _Tested(base, new, changes)
        notices += [] if part else caveats(cards[0], base)
    return tested, notices


def _despite_gaps(
    cards: Sequence[Scorecard],
    targets: Sequence[Target],
    checks: list[Check],
    attributes: Mapping[str, Labels],
    bootstrap: Bootstrap,
    strict: bool,
) -> tuple[list[Check], list[Notice]]:
    """Test each drop that passed again, without the samples that the base left unanswered."""
    base, gaps = cards[0], gaps_of(*cards)
    passed = {at for at, one in enumerate(checks) if (one.kind, one.verdict) == ("metric", "pass")}
    if not passed or not gaps.any():
        return checks, []
    rest = [replace(card, evidence=card.evidence.select(~gaps)) for card in cards]
    labels = {name: values[~gaps] for name, values in attributes.items()}
    again = {
        at: targets[at]
        for at in sorted(passed)
        if not gaps.all() and ((part := targets[at].part) is None or part[1] in labels[part[0]])
    }
    tested = _test(rest, list(again.values()), labels, bootstrap)[0]
    failed = set(passed) if gaps.all() else set()
    for at, target in again.items():
        changes = tested[target.part].changes
        if change := target.among(changes.metrics, changes.classes):
            any_size = replace(target, rule=replace(target.rule, min_samples=0))
            check = _check_drop(any_size, change, base)
            left = min(change.units / (checks[at].units or 1), 1 - gaps.mean())
            if check.is_past_limit:
                failed.add(at)
            elif check.verdict == "pass" and left >= LEAST_ANSWERED:
                passed.remove(at)
    checks, notice = doubted(checks, passed if strict else failed, cards, gaps)
    return checks, [notice] if passed else []


def _unless_nil(check: Check, base: Scorecard) -> Check:
    """Two runs that are both misread score nothing, and that must not pass for no change."""
    main = base.rules.headline(base.evidence)[0]
    if (check.name, check.verdict) != (main, "pass") or base.rules.lower_is_better(main):
        return check
    best = max(check.base or 0, check.new or 0)
    if not check.is_vacuous or best > _NEXT_TO_NOTHING * base.rules.scale:
        return check
    return replace(check, verdict="unsure", reason="the base scores too little to show a drop")


def _check(target: Target, tested: _Tested, card: Scorecard, source: str) -> Check:
    rule = target.rule
    base, new = (target.among(one.metrics, one.classes) for one in (tested.base, tested.new))
    change = target.among(tested.changes.metrics, tested.changes.classes)
    if rule.absolute and new is not None:
        return _check_bound(target, base, new, card)
    if change is not None:
        return _check_drop(target, change, card)
    kind = _kind(rule)
    if target.at_threshold and (target.named or base is not None):
        lacking = "base" if base is None and not rule.absolute else "new model"
        reason = f"undefined for the {lacking} at this threshold"
        small = base is not None and rule.skip_small and base.units < rule.min_samples
        before, after = (None if one is None else one.value for one in (base, new))
        verdict: Verdict = "skipped" if small else "unsure"
        return Check(rule.label, kind, target.name, verdict, reason, before, after)
    if target.named or target.metric in tested.changes.lost:
        problem = f"{target.name} is undefined for one of the models"
        fix = "guard a metric that `snellen score` gives for both, on these samples"
        raise InputError(source, rule.label, problem, fix, code="undefined_metric")
    return Check(rule.label, kind, target.name, "skipped", "undefined on this slice")


def _kind(rule: MetricRule) -> Kind:
    return "max" if rule.key == "max" else "min" if rule.key == "min" else "metric"


def _check_drop(target: Target, change: Difference, card: Scorecard) -> Check:
    rule = target.rule
    margin = rule.limit * abs(change.base) if rule.key == "max_relative_drop" else rule.limit
    rising = card.rules.lower_is_better(target.metric)
    limit = margin if rising else 0.0 - margin
    estimate = Estimate(change.delta, change.low, change.high)
    verdict, reason = _judge(estimate, change.units, limit, rising, rule)
    numbers = (change.base, change.new, change.delta, change.low, change.high)
    return Check(rule.label, "metric", target.name, verdict, reason, *numbers, limit, change.units)


def _check_bound(target: Target, base: Series | None, new: Series, card: Scorecard) -> Check:
    rule, before = target.rule, None if base is None else base.value
    low, high = interval(new, card.rules.scale)
    estimate = Estimate(new.value, low, high)
    verdict, reason = _judge(estimate, new.units, rule.limit, rule.key == "max", rule)
    kind = _kind(rule)
    numbers = (before, new.value, None if before is None else new.value - before, low, high)
    return Check(rule.label, kind, target.name, verdict, reason, *numbers, rule.limit, new.units)


def _judge(
    found: Estimate, units: int, limit: float, ceiling: bool, rule: MetricRule
) -> tuple[Verdict, str]:
    """The whole interval must lie below a `ceiling`, and above any other limit."""
    if found.low > limit if ceiling else found.high < limit:
        return "fail", "the whole interval is past the limit"
    if units < rule.min_samples:
        reason = f"too few samples: {units}, where min_samples is {rule.min_samples}"
        return "skipped" if rule.skip_small else "unsure", reason
    if found.high > limit if ceiling else found.low < limit:
        return "unsure", f"the interval crosses the limit{_size_needed(found, limit)}"
    return "pass", "the whole interval is inside the limit"


def _size_needed(found: Estimate, limit: float) -> str:
    """Say when the interval, which shrinks with the root of the size, would clear the limit."""
    room = abs(limit - found.value)
    reach = found.high - found.value if limit > found.value else found.value - found.low
    if not room or reach > 10 * room:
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
        fix = "make its predictions with `snellen run detector`, and score them beside its record"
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


def _doubtful_limits(rules: GateRules, scale: float) -> Iterable[Notice]:
    """Limits that seem written for the other scale, and so would let anything pass."""
    for rule in rules.metrics:
        where = f"{rules.source}: {rule.label}"
        if scale == 1 and rule.key == "max_drop" and rule.limit >= _WIDE_MARGIN:
            message = (
                f"{where} allows a drop of {100 * rule.limit:g} points. "
                f"For {rule.limit:g} points, write max_drop = {rule.limit / 100:g}."
            )
            yield Notice("wide_margin", message)
        if scale > 1 and rule.key == "min" and rule.limit <= 1:
            message = (
                f"{where} asks for {rule.limit:g} on a scale of 0 to {scale:g}. "
                f"For {rule.limit:.0%}, write min = {rule.limit * scale:g}."
            )
            yield Notice("wide_margin", message)
