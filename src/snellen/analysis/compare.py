"""Whether other models are really better than the first, and where they differ."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from snellen.analysis.attributes import attributes_of
from snellen.analysis.caveats import caveats
from snellen.analysis.comparison import Move, Pair, PairedComparison
from snellen.analysis.inference import TINY_UNITS, Difference, holm, interval
from snellen.analysis.intervals import comparable_scores
from snellen.analysis.mean_score import added_metrics, summariser
from snellen.analysis.pairing import align, inherited_warnings, pair_up, renamed_classes
from snellen.analysis.resampling import STANDARD, Bootstrap, Resampled
from snellen.analysis.slices import EVERY, choose_attributes, partition
from snellen.analysis.thresholds import is_of_one_class
from snellen.core.benchmark import AnyBenchmark, Scorecard
from snellen.core.context import no_progress
from snellen.core.errors import InputError, Notice, shown, some, suggest
from snellen.core.evidence import Evidence

_MODEST_METRICS = 40  # a benchmark with more is compared on its headline
_MODEST_VALUES = 30  # an attribute with more is sliced only on request
_SLICE_RESAMPLES = 200  # gives a standard error to within 5%, which is enough to rank slices
_UNCHANGED = 1e-9


def compare(
    cards: Sequence[Scorecard],
    *,
    metrics: Sequence[str] = (),
    slice_by: str | Sequence[str] | None = None,
    common: bool = False,
    bootstrap: Bootstrap = STANDARD,
) -> PairedComparison:
    """Compare each later card with the first, on the same resamples.

    By default `metrics` are all of them, or the headline where there are many, and `slice_by` is
    every attribute with few values. `common` allows results whose samples differ.
    """
    if len(cards) < 2:
        fix = "give the base first, then the models to compare with it"
        raise InputError("", "", "a comparison needs two results or more", fix, code="usage")
    cards, notices = align(cards, common=common)
    base, rules = cards[0], cards[0].rules
    names = _choose_metrics(cards, metrics)
    asked = [name for name in metrics if name != EVERY]
    slices = _slice_moves(
        cards, names if asked else [*added_metrics(base), *names], slice_by, bootstrap
    )
    wanted = dict.fromkeys([*names, _first_metric(base)])  # the latter, for classes
    resampled, found = pair_up(rules, [card.evidence for card in cards], wanted, bootstrap)
    corrected = _corrected([one.metrics for one in found], names)
    pairs = [
        Pair(card.name, tests, _class_moves(base, card, one.classes), moves, *_changed(base, card))
        for card, tests, one, moves in zip(cards[1:], corrected, found, slices, strict=True)
    ]
    notices += [*inherited_warnings(cards), *_undefined(cards, names), *_left_out(cards)]
    notices += caveats(base, resampled[0])
    compared = tuple(name for name in names if any(name in pair.metrics for pair in pairs))
    headline = rules.headline(base.evidence)
    shortened = not asked and set(headline) <= set(compared)
    return PairedComparison(
        tuple(map(_with_intervals, cards, resampled)),
        compared,
        tuple(name for name in compared if name in headline or not shortened),
        tuple(pairs),
        tuple(dict.fromkeys(notices)),
        **bootstrap.to_dict(),
    )


def _choose_metrics(cards: Sequence[Scorecard], asked: Sequence[str]) -> list[str]:
    """The metrics to test, headline first. Each is a defined score in at least one card."""
    known = list(dict.fromkeys(name for card in cards for name in comparable_scores(card)))
    if not asked or list(asked) == [EVERY]:
        known = [name for name in known if asked or not is_of_one_class(cards[0], name)]
        headline = [name for name in cards[0].rules.headline(cards[0].evidence) if name in known]
        many = not asked and len(known) > _MODEST_METRICS
        return headline if many and headline else list(dict.fromkeys([*headline, *known]))
    for name in asked:
        if name not in known and any(isinstance(one.metrics.get(name), float) for one in cards):
            problem, fix = f"{name} cannot be resampled", "use a metric that `score` gives"
            raise InputError("", "", problem, fix, code="unknown_metric")
        if name not in known:
            state = "is undefined or a count" if name in cards[0].metrics else "is not a metric"
            problem = f"{shown(name)} {state} in these results"
            raise InputError("", "", problem, suggest(name, known), code="unknown_metric")
    return list(dict.fromkeys(asked))


def _corrected(
    models: Sequence[Mapping[str, Difference]], names: Sequence[str]
) -> list[dict[str, Difference]]:
    """Apply Holm's correction over the models, for each metric by itself."""
    corrected: list[dict[str, Difference]] = [{} for _ in models]
    for name in names:
        places = [place for place, tests in enumerate(models) if name in tests]
        for place, p in zip(places, holm([models[at][name].p_raw for at in places]), strict=True):
            corrected[place][name] = replace(models[place][name], p=p)
    return corrected


def _first_metric(card: Scorecard) -> str:
    """What a class's value and a sample's score measure."""
    return card.rules.headline(card.evidence)[0]


def _class_moves(
    base: Scorecard, new: Scorecard, tests: Mapping[str, Difference]
) -> tuple[Move, ...]:
    if renamed_classes(base, new):
        return ()
    metric, sizes = _first_metric(base), base.rules.class_sizes(base.evidence)
    return _most_first(
        Move("class", name, sizes[name], metric, test) for name, test in tests.items()
    )


def _slice_moves(
    cards: Sequence[Scorecard],
    names: Sequence[str],
    by: str | Sequence[str] | None,
    bootstrap: Bootstrap,
) -> list[tuple[Move, ...]]:
    """For each later model, each slice's change in the first metric that the slice defines."""
    rules, models = cards[0].rules, [card.evidence for card in cards]
    chosen, _ = choose_attributes(attributes_of(*cards), by, _MODEST_VALUES)
    parts = [part for part in partition(chosen) if by is not None or not part[2].all()]
    quick = replace(
        bootstrap, resamples=min(bootstrap.resamples, _SLICE_RESAMPLES), progress=no_progress
    )
    moves: list[list[Move]] = [[] for _ in cards[1:]]
    with bootstrap.progress("Slicing", len(parts)) as advance:
        for attribute, value, keep in parts:
            metric, size = _first_defined(rules, models[0].select(keep), names), int(keep.sum())
            tests = pair_up(rules, models, [metric], quick, keep)[1] if metric else []
            for found, one in zip(moves, tests, strict=False):
                if metric in one.metrics:
                    found.append(Move(attribute, value, size, metric, one.metrics[metric]))
            advance(1)
    return [_most_first(found) for found in moves]


def _first_defined(rules: AnyBenchmark, part: Evidence, names: Sequence[str]) -> str:
    for name in names:
        if summariser(rules, part, [name])(part.ones()).metrics.get(name) is not None:
            return name
    return ""


def _most_first(moves: Iterable[Move]) -> tuple[Move, ...]:
    """Clear changes first and tiny parts last, or the top would be the noise of the smallest."""

    def order(move: Move) -> tuple[bool, bool, bool, float]:
        one = move.change
        return not one.significant, not one.delta, one.units < TINY_UNITS, -abs(one.delta)

    return tuple(sorted(moves, key=order))


def _changed(base: Scorecard, new: Scorecard) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The ids of the samples whose score rose, and of those whose score fell, furthest first."""
    before, after = base.evidence.samples, new.evidence.samples
    if "score" not in before or "score" not in after or _first_metric(base) != _first_metric(new):
        return (), ()
    change = after["score"].astype(np.float64) - before["score"]
    order = np.argsort(-np.abs(change), kind="stable")
    ids, change = before["id"][order], change[order]
    return tuple(ids[change > _UNCHANGED].tolist()), tuple(ids[change < -_UNCHANGED].tolist())


def _left_out(cards: Sequence[Scorecard]) -> Iterable[Notice]:
    base = cards[0]
    for card in cards[1:]:
        if renamed := renamed_classes(base, card):
            message = f"{card.name} names the classes otherwise ({renamed}), so none is compared."
            yield Notice("renamed_classes", message)
        if _first_metric(card) != _first_metric(base):
            message = (
                f"{card.name} scores a sample by {_first_metric(card)} and {base.name} by "
                f"{_first_metric(base)}, so none is listed as fixed or broken."
            )
            yield Notice("unlike_sample_scores", message)


def _undefined(cards: Sequence[Scorecard], names: Sequence[str]) -> Iterable[Notice]:
    for card in cards:
        if missing := [name for name in names if card.metrics.get(name) is None]:
            message = f"{card.name} leaves {some(missing)} undefined, so there is no difference."
            yield Notice("undefined_metric", message)


def _with_intervals(card: Scorecard, resampled: Resampled) -> Scorecard:
    """Fill in the intervals that the card lacks, since the resamples are at hand."""
    made = {name: interval(one, card.rules.scale) for name, one in resampled.metrics.items()}
    return replace(card, intervals={**made, **card.intervals})
