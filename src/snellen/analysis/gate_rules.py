"""Reading a gate's rules. Anything that is not understood is an error, never a pass."""

from __future__ import annotations

import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from snellen.analysis.inference import FEW_UNITS
from snellen.core.errors import Faults, InputError, shown, suggest
from snellen.core.source import Source
from snellen.formats.text import read_text
from snellen.formats.values import as_bool, as_finite, as_id, as_int

ANY = "*"
_DEFAULTS = ("min_samples", "skip_small")
_SECTIONS = ("rule", "latency")
_LIMITS = {
    "max_drop": "may drop {:g}",
    "max_relative_drop": "may drop by {:.1%}",
    "min": "must be at least {:g}",
    "max": "must be at most {:g}",
}
_RULE_KEYS = ("metric", "class", "slice", *_LIMITS, *_DEFAULTS)
_LATENCY_KEYS = ("stage", "statistic", "max_ms", "max_ratio")


@dataclass(frozen=True, slots=True)
class MetricRule:
    """One limit on metrics, on the whole test set or on some classes or slices."""

    label: str  # for messages: "rule 2"
    metrics: tuple[str, ...]  # classes have one metric, so their rules need not name it
    classes: tuple[str, ...]
    slices: tuple[str, ...]  # each "attribute=value", or "attribute" for all its values
    key: str  # the kind of limit, as the file spells it: "max_drop", "min", ...
    limit: float
    min_samples: int
    skip_small: bool

    @property
    def absolute(self) -> bool:
        """Whether it bounds the new model's own value, and not its change from the base."""
        return self.key in ("min", "max")


@dataclass(frozen=True, slots=True)
class LatencyRule:
    """A budget on one statistic of one stage."""

    label: str
    stage: str
    statistic: str
    limit: float
    relative: bool  # the limit is a multiple of the base's latency, not milliseconds


@dataclass(frozen=True, slots=True)
class GateRules:
    """One file of rules."""

    source: str
    metrics: tuple[MetricRule, ...]
    latencies: tuple[LatencyRule, ...]

    def in_words(self) -> Iterator[str]:
        """A clause for each limit: ``AP may drop 0.01``."""
        for rule in self.metrics:
            names = " and ".join(rule.metrics) or "the main metric"
            names += f" of class {', '.join(rule.classes)}" if rule.classes else ""
            names += f" by {', '.join(rule.slices)}" if rule.slices else ""
            yield f"{names} {_LIMITS[rule.key].format(rule.limit)}"
        for one in self.latencies:
            unit = "times the base's" if one.relative else "ms"
            yield f"{one.stage} {one.statistic} may take {one.limit:g} {unit}"


def read_rules(given: object) -> GateRules:
    """Read a TOML file, or a mapping of the same form."""
    source = Source.of(given, "rules")
    metrics: list[MetricRule] = []
    latencies: list[LatencyRule] = []
    with Faults() as faults:
        top = _Entry(source.name, "", _document(source), faults)
        top.allow_only([*_SECTIONS, *_DEFAULTS])
        for entry in top.section("rule"):
            metrics += _metric_rules(entry, top)
        for entry in top.section("latency"):
            latencies += _latency_rules(entry)
    if not metrics and not latencies:
        fix = "add one: a line [[rule]], and under it a metric and its max_drop"
        raise InputError(source, "", "holds no rules", fix, code="bad_rule")
    return GateRules(source.name, tuple(metrics), tuple(latencies))


def _document(source: Source) -> Mapping[str, object]:
    if source.is_loaded:
        if isinstance(source.value, Mapping):
            return source.value
        fix = "pass a TOML file's path, or a mapping"
        raise InputError(source, "", "is not a set of rules", fix, code="bad_type")
    try:
        return tomllib.loads(read_text(source))
    except (ValueError, RecursionError) as error:
        fix = "start each rule with [[rule]], put text in straight quotes, and write 0.5 for 0,5"
        raise InputError(source, "", f"is not valid TOML ({error})", fix, code="bad_toml") from None


@dataclass(frozen=True, slots=True)
class _Entry:
    """One table of the file. A bad value is noted as a fault and reads as absent."""

    source: str
    label: str
    values: Mapping[str, object]
    faults: Faults

    def refuse(self, problem: str, fix: str, code: str = "bad_rule") -> None:
        where = f"{self.source}: {self.label}" if self.label else self.source
        self.faults.add(where, "", problem, fix, code=code)

    def allow_only(self, keys: Collection[str]) -> None:
        for key in self.values:
            if key not in keys:
                misplaced = not self.label and key in (*_RULE_KEYS, *_LATENCY_KEYS)
                fix = (
                    "put it under [[rule]] or [[latency]]" if misplaced else suggest(str(key), keys)
                )
                self.refuse(f"has the unknown key {shown(key)}", fix, "unknown_key")

    def section(self, key: str) -> Iterator[_Entry]:
        found = self.values.get(key, [])
        for number, values in enumerate(found if isinstance(found, list | tuple) else [found], 1):
            if isinstance(values, Mapping):
                yield _Entry(self.source, f"{key} {number}", values, self.faults)
            else:
                self.refuse(f"{key} is not a table", f"start each with a line [[{key}]]")

    def names(self, key: str, *default: str) -> tuple[str, ...]:
        if key not in self.values:
            return default
        found = self.values[key]
        names = [as_id(one) for one in (found if isinstance(found, list | tuple) else [found])]
        if not names or None in names:
            self.refuse(f"{key} cannot be {shown(found)}", "give a name, or a list of names")
        return tuple(dict.fromkeys(filter(None, names)))

    def limits(self, *keys: str) -> Iterator[tuple[str, float]]:
        """Each of these limits that is given, with its key."""
        if not self.values.keys() & keys:
            self.refuse("sets no limit", f"add {', '.join(keys[:-1])} or {keys[-1]}")
        for key in filter(self.values.__contains__, keys):
            number = as_finite(self.values[key])
            if number is None or number < 0:
                fix = "give a number, 0 or more, without a unit"
                self.refuse(f"{key} cannot be {shown(self.values[key])}", fix)
            else:
                yield key, number


def _metric_rules(entry: _Entry, top: _Entry) -> Iterator[MetricRule]:
    entry.allow_only(_RULE_KEYS)
    settings = {"min_samples": FEW_UNITS, "skip_small": False, **top.values, **entry.values}
    fewest, skip = as_int(settings["min_samples"]) or 0, as_bool(settings["skip_small"])
    if fewest < 2:
        problem = f"min_samples cannot be {shown(settings['min_samples'])}"
        entry.refuse(problem, "give a whole number, 2 or more")
    if skip is None:
        entry.refuse(f"skip_small cannot be {shown(settings['skip_small'])}", "give true or false")
    metrics, classes, slices = (entry.names(key) for key in ("metric", "class", "slice"))
    if not {"metric", "class"} & entry.values.keys():
        entry.refuse("names nothing to guard", 'add a metric, such as metric = "AP", or a class')
    for key, limit in entry.limits(*_LIMITS):
        if key == "max_relative_drop" and limit >= 1:
            problem = f"max_relative_drop = {limit:g} allows any drop"
            entry.refuse(problem, f"give a share: {limit / 100:g} for {limit:g}%")
        yield MetricRule(entry.label, metrics, classes, slices, key, limit, fewest, bool(skip))


def _latency_rules(entry: _Entry) -> Iterator[LatencyRule]:
    entry.allow_only(_LATENCY_KEYS)
    stages, statistics = entry.names("stage", "inference"), entry.names("statistic", "mean")
    for key, limit in entry.limits("max_ms", "max_ratio"):
        relative = key == "max_ratio"
        for stage in stages:
            yield from (LatencyRule(entry.label, stage, one, limit, relative) for one in statistics)
