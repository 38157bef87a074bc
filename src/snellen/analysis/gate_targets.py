"""What a gate's rules name, looked up in the results before any resampling."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from snellen.analysis.attributes import Labels, find_attribute, values_of
from snellen.analysis.gate_rules import ANY, MetricRule
from snellen.analysis.intervals import comparable_scores
from snellen.analysis.mean_score import added_metrics
from snellen.analysis.pairing import renamed_classes
from snellen.analysis.slices import choose_attributes
from snellen.analysis.thresholds import is_at_threshold, is_of_one_class, threshold_of
from snellen.core.benchmark import Scorecard
from snellen.core.errors import InputError, shown, suggest
from snellen.formats.ids import composed

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Target:
    """One number that a rule guards."""

    rule: MetricRule
    metric: str
    class_name: str | None
    part: tuple[str, str] | None  # an attribute and one of its values
    named: bool  # spelt out, not reached through "*": then it must be defined
    at_threshold: bool

    @property
    def resampled(self) -> str:
        """The metric to ask for. At a threshold, each class has its own: ``recall.person``."""
        own = self.at_threshold and self.class_name is not None
        return f"{self.metric}.{self.class_name}" if own else self.metric

    def among(self, metrics: Mapping[str, T], classes: Mapping[str, T]) -> T | None:
        """Look this number up in what resampling gave."""
        if self.class_name is None or self.at_threshold:
            return metrics.get(self.resampled)
        return classes.get(self.class_name)

    @property
    def name(self) -> str:
        """Give ``AP``, ``AP of person`` or ``AP where weather=rain``."""
        of = "" if self.class_name is None else f" of {self.class_name}"
        return f"{self.metric}{of}" + (f" where {'='.join(self.part)}" if self.part else "")


def targets_of(
    rule: MetricRule, cards: Sequence[Scorecard], attributes: dict[str, Labels], source: str
) -> list[Target]:
    """Expand a rule. A name that the results do not have is refused."""
    base, where = cards[0], f"{source}: {rule.label}"
    first = base.rules.headline(base.evidence)[0]
    metrics = _metrics(rule.metrics or [first], cards, where)
    _check_scale(rule, base, metrics, where)
    by_class = [first, *filter(base.metrics.__contains__, base.rules.threshold_metrics)]
    if rule.classes and not metrics.keys() <= set(by_class):
        problem = f"classes have only the metric{'s' * (len(by_class) > 1)} {', '.join(by_class)}"
        raise InputError(where, "", problem, "leave metric out of this rule", code="bad_rule")
    if rule.classes and (renamed := renamed_classes(*cards)):
        problem = f"{cards[1].name} names the classes otherwise than {base.name} ({renamed})"
        fix = "score both with the same class names"
        raise InputError(where, "", problem, fix, code="renamed_classes")
    known = [n for n in base.rules.class_sizes(base.evidence) if base.classes.get(n) is not None]
    classes: list[tuple[str | None, bool]] = [*_found(rule.classes, known, "class", where).items()]
    parts: list[tuple[tuple[str, str] | None, bool]] = []
    for text in rule.slices:
        parts += _parts(text, attributes, where)
    return [
        Target(rule, metric, class_name, part, named, is_at_threshold(base, metric))
        for metric, metric_named in metrics.items()
        for class_name, class_named in classes or [(None, True)]
        for part, part_named in parts or [(None, True)]
        for named in [metric_named and class_named and part_named]
    ]


def _check_scale(rule: MetricRule, base: Scorecard, metrics: Collection[str], where: str) -> None:
    """Refuse a limit in points where the scale is 0 to 1."""
    scale = base.rules.scale
    if rule.key == "max_drop" and rule.limit >= scale:
        problem = f"max_drop = {rule.limit:g} allows any drop"
    elif rule.absolute and rule.limit > scale and all(map(base.rules.has_direction, metrics)):
        problem = f"{rule.key} = {rule.limit:g} lies above every score"
    else:
        return
    fix = f"{base.rules.title} is scored from 0 to {scale:g}: a point is {scale / 100:g}"
    raise InputError(where, "", problem, fix, code="bad_rule")


def _metrics(names: Sequence[str], cards: Sequence[Scorecard], where: str) -> Mapping[str, bool]:
    """The base's metrics that are meant. The new result must have them too."""
    base, new = map(_testable, cards)
    if unset := [n for n in names if n in cards[0].rules.threshold_metrics and n not in base]:
        problem, fix = f"{unset[0]} needs a score threshold", "add --score-threshold X"
        raise InputError(where, "", problem, fix, code="unknown_metric")
    listed = [  # what "*" stands for, and what was spelt out
        name
        for name in base
        if name in names
        or (cards[0].rules.has_direction(name) and not is_of_one_class(cards[0], name))
    ]
    metrics = _found(names, listed, "metric", where)
    _found(list(metrics), new, "metric", where, cards[1].name)
    return metrics


def _testable(card: Scorecard) -> list[str]:
    """A model that keeps no detection has no precision. That is a finding, not a bad rule."""
    is_cut = threshold_of(card) is not None
    at_threshold = [name for name in card.metrics if is_cut and is_at_threshold(card, name)]
    return list(dict.fromkeys([*comparable_scores(card), *at_threshold, *added_metrics(card)]))


def _parts(
    text: str, attributes: dict[str, Labels], where: str
) -> list[tuple[tuple[str, str], bool]]:
    name, _, value = (piece.strip() for piece in text.partition("="))
    attribute, wanted = find_attribute(name, attributes, where), value if "=" in text else ANY
    if wanted == ANY:
        choose_attributes(attributes, [attribute])  # refuses too many values
    values = _found([wanted], values_of(attributes[attribute]), "slice", where)
    return [((attribute, one), named) for one, named in values.items()]


def _found(
    names: Sequence[str], known: Collection[str], noun: str, where: str, owner: str = "the base"
) -> dict[str, bool]:
    """Each name that is meant, and whether it was spelt out."""
    spellings = {composed(name): name for name in known}
    names = [name if name in known else spellings.get(composed(name), name) for name in names]
    for name in names:
        if not known or (name != ANY and name not in known):
            problem = f"{owner} has no {noun} {shown(name)} that can be tested"
            fix = suggest(name, known) if known else f"it has none at all: leave {noun} out"
            raise InputError(where, "", problem, fix, code=f"unknown_{noun}")
    return {name: name in names for name in (known if ANY in names else names)}
