"""What a report has to say of each group of results that can be compared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from snellen.analysis.attributes import PREFIX, attributes_of, values_of
from snellen.analysis.calibration import calibrate, full_diagnosis
from snellen.analysis.compare import compare
from snellen.analysis.comparison import PairedComparison
from snellen.analysis.explorer import Explorer, explore
from snellen.analysis.intervals import add_intervals, interval_blocks, with_ties
from snellen.analysis.resampling import FEWEST_RESAMPLES, Bootstrap
from snellen.analysis.slices import add_slices, slice_blocks
from snellen.analysis.thresholds import at_one_threshold, at_threshold, threshold_of
from snellen.core.benchmark import Scorecard
from snellen.core.errors import InputError, Notice
from snellen.core.inspection import Inspection
from snellen.core.options import Options
from snellen.core.signature import Setup
from snellen.core.views import Block

_SLICE_VALUES = 16  # an attribute with more is shown only if the result was saved with its slices
_SLICE_SHARE = 5  # slices are many, so each gets this many times fewer resamples
_RESCORE = "Save it with `snellen score ... -o RESULT` to have them."


@dataclass(frozen=True, slots=True)
class Ruling:
    """A verdict that was reached elsewhere, with which a report opens."""

    verdict: str  # pass, fail or unsure
    cause: str  # one sentence
    blocks: Sequence[Block] = ()
    warnings: Sequence[Notice] = ()
    new_threshold: float | None = None  # where the new run is cut, if not where the base is
    # Without labels, what became of each run's detections. The report then shows no score.
    changes: Sequence[Inspection] | None = None


@dataclass(frozen=True, slots=True)
class Findings:
    """Results of one setup and one set of samples, with their intervals and slices."""

    cards: Sequence[Scorecard]  # the base first; each has a distinct name
    comparison: PairedComparison | None
    explorer: Explorer | None
    warnings: Sequence[Notice]
    errors: Mapping[str, Sequence[Block]] = field(default_factory=dict)  # by model
    calibration: Mapping[str, Sequence[Block]] = field(default_factory=dict)
    ruling: Ruling | None = None

    @property
    def labelled(self) -> bool:
        """Whether the results were scored against true labels."""
        return self.ruling is None or self.ruling.changes is None


def investigate(
    cards: Sequence[Scorecard], bootstrap: Bootstrap, threshold: float | None = None
) -> list[Findings]:
    """Group the results, in the order given, and analyse each group."""
    groups: list[list[Scorecard]] = []
    for card in named_apart(cards):
        group = next((group for group in groups if not _differences(group[0], card)), None)
        if group is None:
            groups.append([card])
        else:
            group.append(card)
    findings = []
    for group in groups:
        alike, notices = _at_page_threshold(group, threshold)
        cut = threshold_of(alike[0]) if threshold is None else threshold
        findings.append(analyse(alike, bootstrap, cut, None, [*_reasons(group, groups), *notices]))
    return findings


def analyse(
    cards: Sequence[Scorecard],
    bootstrap: Bootstrap,
    threshold: float | None,
    comparison: PairedComparison | None = None,
    notices: Sequence[Notice] = (),
    ruling: Ruling | None = None,
) -> Findings:
    """All that a report says of results that can be compared, unless `comparison` has done that."""
    own = ruling.new_threshold if ruling else None
    if ruling and ruling.changes is not None:
        explorer = explore(cards, threshold, own, ruling.changes)
        return Findings(cards, None, explorer, notices, ruling=ruling)
    if len(cards) > 1:
        comparison = comparison or compare(cards, bootstrap=bootstrap)
        cards = list(map(with_ties, comparison.results))
    elif "bootstrap" not in cards[0].provenance or _lacks_intervals(cards[0]):
        cards = [add_intervals(cards[0], bootstrap)]
    warnings = [*notices, *(comparison.warnings if comparison else cards[0].warnings)]
    warnings += [
        Notice("not_detailed", f"{card.name} lacks the detail for errors and samples. {_RESCORE}")
        for card in cards
        if not card.detailed
    ]
    cards = _sliced(cards, bootstrap)
    explorer = explore(cards, threshold, own)
    full = [card for card in cards if card.detailed]
    shown = explorer.threshold if explorer else None
    errors = {
        card.name: _diagnosis(card, shown if own is None or card is cards[0] else own)
        for card in full
    }
    calibration = {card.name: found.blocks for card in full if (found := calibrate(card))}
    distinct = list(dict.fromkeys(warnings))
    return Findings(cards, comparison, explorer, distinct, errors, calibration, ruling)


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


def named_apart(cards: Sequence[Scorecard]) -> list[Scorecard]:
    """Number the results of one setup that have the same name."""
    keys = [(_setup(card).signature(0, ""), card.name) for card in cards]
    return [
        card if keys.count(key) == 1 else replace(card, name=f"{card.name} ({place})")
        for place, (card, key) in enumerate(zip(cards, keys, strict=True), 1)
    ]


def _setup(card: Scorecard) -> Setup:
    """A result's setup without its score threshold, which can be changed after scoring."""
    if threshold_of(card) is None:
        return card.evidence.setup
    return card.rules.at_threshold(card.evidence, None).setup


def _at_page_threshold(
    cards: Sequence[Scorecard], threshold: float | None
) -> tuple[list[Scorecard], list[Notice]]:
    """If any result has metrics at a threshold, give all of them those at the page's."""
    if threshold is None or all(threshold_of(card) is None for card in cards):
        return at_one_threshold(cards)
    return [c if threshold_of(c) == threshold else at_threshold(c, threshold) for c in cards], []


def _lacks_intervals(card: Scorecard) -> bool:
    """Whether its metrics at a threshold were made after its intervals."""
    return any(n in card.metrics and n not in card.intervals for n in card.rules.threshold_metrics)


def _differences(one: Scorecard, other: Scorecard) -> list[str]:
    found = _setup(one).differences(_setup(other))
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


def _diagnosis(card: Scorecard, threshold: float | None) -> Sequence[Block]:
    """The diagnosis, at the page's threshold if the benchmark takes one."""
    options = options_of(card)
    if threshold is not None and hasattr(options, "score_threshold"):
        options = replace(options, score_threshold=threshold)  # type: ignore[call-arg]
    return card.rules.diagnose(card.evidence, options).blocks


def _sliced(cards: Sequence[Scorecard], bootstrap: Bootstrap) -> list[Scorecard]:
    """Slice all alike: by what any was saved with, or else by each attribute with few values."""
    known = attributes_of(*cards)
    by = list(dict.fromkeys(one.by for card in cards for one in card.slices if one.by in known))
    by = by or [name for name in known if 1 < len(values_of(known[name])) <= _SLICE_VALUES]
    columns = (item for card in cards for item in card.evidence.samples.items())
    attributes = {name: column for name, column in columns if name.startswith(PREFIX)}
    quick = replace(bootstrap, resamples=max(FEWEST_RESAMPLES, bootstrap.resamples // _SLICE_SHARE))

    def sliced(card: Scorecard) -> Scorecard:
        if {one.by for one in card.slices} >= set(by):
            return card
        evidence = replace(card.evidence, samples={**card.evidence.samples, **attributes})
        return add_slices(replace(card, evidence=evidence), by, None, quick)

    return list(map(sliced, cards))
