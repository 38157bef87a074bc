"""What a gate's rules name, looked up in the results before any resampling."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from snellen.analysis.attributes import Labels, find_attribute, values_of
from snellen.analysis.gate_rules import ANY, DropRule
from snellen.analysis.intervals import comparable_scores
from snellen.analysis.mean_score import added_metrics
from snellen.analysis.pairing import renamed_classes
from snellen.analysis.slices import choose_attributes
from snellen.core.benchmark import Scorecard
from snellen.core.errors import InputError, shown, suggest
from snellen.formats.ids import composed


@dataclass(frozen=True, slots=True)
class Target:
    """One number that a rule guards."""

    rule: DropRule
    metric: str
    class_name: str | None
    part: tuple[str, str] | None  # an attribute and one of its values
    named: bool  # spelt out, not reached through "*": then it must be defined

    @property
    def name(self) -> str:
        """Give ``AP``, ``AP of person`` or ``AP where weather=rain``."""
        of = "" if self.class_name is None else f" of {self.class_name}"
        return f"{self.metric}{of}" + (f" where {'='.join(self.part)}" if self.part else "")


def targets_of(
    rule: DropRule, cards: Sequence[Scorecard], attributes: dict[str, Labels], source: str
) -> list[Target]:
    """Expand a rule. A name that the results do not have is refused."""
    base, where = cards[0], f"{source}: {rule.label}"
    if not rule.relative and rule.margin >= base.rules.scale:
        problem = f"max_drop = {rule.margin:g} allows any drop"
        fix = f"{base.rules.title} is scored from 0 to {base.rules.scale:g}: a point is "
        raise InputError(where, "", problem, f"{fix}{base.rules.scale / 100:g}", code="bad_rule")
    first = base.rules.headline(base.evidence)[0]
    metrics = _metrics(rule.metrics or [first], cards, where)
    if rule.classes and list(metrics) != [first]:
        problem = f"classes have only the metric {first}"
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
        Target(rule, metric, class_name, part, metric_named and class_named and part_named)
        for metric, metric_named in metrics.items()
        for class_name, class_named in classes or [(None, True)]
        for part, part_named in parts or [(None, True)]
    ]


def _metrics(names: Sequence[str], cards: Sequence[Scorecard], where: str) -> Mapping[str, bool]:
    """The base's metrics that are meant. The new result must have them too."""
    base, new = ([*comparable_scores(card), *added_metrics(card)] for card in cards)
    metrics = _found(names, base, "metric", where)
    _found(list(metrics), new, "metric", where, cards[1].name)
    return metrics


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
