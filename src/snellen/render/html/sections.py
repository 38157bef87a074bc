"""One section of a report: the headline, then the parts under it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from snellen.analysis.comparison import Pair, PairedComparison, format_p
from snellen.analysis.findings import Findings, options_of
from snellen.analysis.intervals import interval_blocks
from snellen.analysis.slices import slice_blocks
from snellen.core.benchmark import Scorecard
from snellen.core.errors import Notice, counted
from snellen.core.views import Block, Column, Curves, Estimate, Table
from snellen.render.html.grids import CellText, entry
from snellen.render.html.panels import Panel, model_panels, paired, shared_panels
from snellen.render.svg import Pen
from snellen.render.svg_plots import Pens, interval_plot

_PLOTTED_ROWS = 16
_VERDICTS = {
    "better": "Better than",
    "worse": "Worse than",
    "unclear": "Not clearly different from",
    "same": "The same as",
}


@dataclass(frozen=True, slots=True)
class Standing:
    """How a model stands against the base, in the headline metric."""

    kind: str  # better, worse, unclear or same
    words: str
    change: CellText
    p: str


@dataclass(frozen=True, slots=True)
class Headline:
    """A model's first metric."""

    model: str
    metric: str
    score: CellText
    verdict: Standing | None


@dataclass(frozen=True, slots=True)
class Section:
    """Everything about one group of results, but for its galleries."""

    benchmark: str
    title: str
    noun: str  # what a sample is called
    facts: Sequence[str]
    signatures: Sequence[str]
    colours: Mapping[str, str]  # by model
    headlines: Sequence[Headline]
    warnings: Sequence[Notice]
    overview: Sequence[Panel]
    parts: Mapping[str, Sequence[Panel]]

    @property
    def panels(self) -> list[Panel]:
        """Every panel, in the page's order."""
        return [*self.overview, *(panel for part in self.parts.values() for panel in part)]


def lay_out(findings: Sequence[Findings]) -> list[Section]:
    """Arrange what was found. Sections of one benchmark are told apart in their titles."""
    sections = list(map(_section, findings))
    titled = []
    for section in sections:
        twins = [one for one in sections if one.benchmark == section.benchmark]
        own = [fact for fact in section.facts if not all(fact in one.facts for one in twins)]
        detail = f" ({', '.join(own or section.colours)})" if len(twins) > 1 else ""
        titled.append(replace(section, title=section.title + detail))
    return titled


def _section(findings: Findings) -> Section:
    cards, comparison = findings.cards, findings.comparison
    base, setup = cards[0], cards[0].evidence.setup
    pens = {card.name: Pen.numbered(place) for place, card in enumerate(cards)}
    signed = [f"{name.replace('_', ' ')} {value}" for name, value in setup.options.items()]
    pairs = [None, *comparison.comparisons] if comparison else [None]
    return Section(
        base.benchmark,
        base.rules.title,
        base.rules.sample_noun,
        [
            counted(len(base.evidence), base.rules.sample_noun),
            f"{setup.protocol} protocol",
            *signed,
        ],
        list(dict.fromkeys(card.signature for card in cards)),
        {name: pen.colour for name, pen in pens.items()},
        [_headline(card, pair, findings) for card, pair in zip(cards, pairs, strict=True)],
        findings.warnings,
        [*_score_plot(cards, pens), *(_difference_plot(comparison, pens) if comparison else ())],
        {title: paired(panels) for title, panels in _parts(findings, pens).items() if panels},
    )


def _parts(findings: Findings, pens: Pens) -> dict[str, list[Panel]]:
    def each(blocks_of: Callable[[Scorecard], Iterable[Block]]) -> dict[str, list[Block]]:
        return {card.name: list(blocks_of(card)) for card in findings.cards}

    calibration = {name: list(map(_shared, own)) for name, own in findings.calibration.items()}
    slices = [replace(one, folded=True) for one in model_panels(each(slice_blocks), pens)]
    return {
        "Comparison": _comparison(findings.comparison) if findings.comparison else [],
        "Scores": model_panels(each(_scores), pens),
        "Errors": model_panels(findings.errors, pens, fold=True),
        "Calibration": model_panels(calibration, pens, join=False),
        "Slices": [*_slice_plots(findings.cards, pens), *slices],
    }


def _comparison(comparison: PairedComparison) -> list[Panel]:
    """Its tables but the first, which the headline repeats. Among several, details are folded."""
    panels = shared_panels(comparison.blocks()[1:])
    if len(comparison.comparisons) == 1:
        return panels
    details = tuple(f"{pair.name}: " for pair in comparison.comparisons)
    return [replace(one, folded=one.title.startswith(details)) for one in panels]


def _headline_metrics(cards: Sequence[Scorecard]) -> list[str]:
    """The headline metrics that some model defines, or else just the first."""
    names = dict.fromkeys(name for card in cards for name in card.rules.headline(card.evidence))
    defined = [name for name in names if any(card.metrics.get(name) is not None for card in cards)]
    return defined or list(names)[:1]


def _headline(card: Scorecard, pair: Pair | None, findings: Findings) -> Headline:
    names = _headline_metrics(findings.cards)
    shared = (n for n in names if all(one.metrics.get(n) is not None for one in findings.cards))
    metric, digits = next(shared, names[0]), card.rules.digits
    verdict = None
    if findings.comparison and pair and (change := pair.metrics.get(metric)):
        kind, p = findings.comparison.verdict(metric, change), format_p(change.p)
        verdict = Standing(
            kind,
            f"{_VERDICTS[kind]} {findings.cards[0].name}",
            entry(Estimate(change.delta, change.low, change.high), Column("", digits, True)),
            f"p < {p[1:]}" if p.startswith("<") else f"p = {p}",
        )
    return Headline(card.name, metric, entry(card.cell(metric), Column("", digits)), verdict)


def _score_plot(cards: Sequence[Scorecard], pens: Pens) -> list[Panel]:
    names = _headline_metrics(cards)[:_PLOTTED_ROWS]
    series = {
        card.name: {name: one for name in names if isinstance(one := card.cell(name), Estimate)}
        for card in cards
    }
    column = Column("Score, with its 95% interval", cards[0].rules.digits)
    return _interval_panel("Headline metrics", series, pens, column)


def _difference_plot(comparison: PairedComparison, pens: Pens) -> list[Panel]:
    names = _headline_metrics(comparison.results)[:_PLOTTED_ROWS]
    series = {
        pair.name: {
            name: Estimate(one.delta, one.low, one.high)
            for name in names
            if (one := pair.metrics.get(name))
        }
        for pair in comparison.comparisons
    }
    column = Column("Paired difference, with its 95% interval", comparison.base.rules.digits, True)
    return _interval_panel(f"Difference from {comparison.base.name}", series, pens, column)


def _slice_plots(cards: Sequence[Scorecard], pens: Pens) -> Iterator[Panel]:
    """For each attribute, plot the first metric that several of its slices define."""
    for by, metrics in {one.by: one.metrics for card in cards for one in card.slices}.items():
        for metric in metrics:
            series = {card.name: _slice_estimates(card, by, metric) for card in cards}
            if 1 < max(map(len, series.values())) <= _PLOTTED_ROWS:
                column = Column(f"{metric}, with its 95% interval", cards[0].rules.digits)
                yield from _interval_panel(f"{metric} by {by}", series, pens, column)
                break


def _slice_estimates(card: Scorecard, by: str, metric: str) -> dict[str, Estimate]:
    return {
        f"{one.value} (n={one.size:,})": Estimate(value, *one.intervals[metric])
        for one in card.slices
        if one.by == by and metric in one.intervals and (value := one.metrics[metric]) is not None
    }


def _interval_panel(
    title: str, series: Mapping[str, Mapping[str, Estimate]], pens: Pens, column: Column
) -> list[Panel]:
    if not any(series.values()):
        return []
    return [Panel(title, svg=interval_plot(title, series, pens, column))]


def _scores(card: Scorecard) -> list[Block]:
    return [*card.rules.describe(card, options_of(card)), *_latency(card), *interval_blocks(card)]


def _latency(card: Scorecard) -> list[Block]:
    stages = card.provenance.get("latency_ms", {})
    names = list(dict.fromkeys(name for stage in stages.values() for name in stage))
    rows = [[title, *map(stage.get, names)] for title, stage in stages.items()]
    return [Table("Latency in milliseconds", [Column("Stage"), *map(Column, names)], rows)]


def _shared(block: Block) -> Block:
    """Give every model's reliability line one name, so that they share a plot, and one note."""
    if isinstance(block, Curves):
        return replace(block, lines=dict.fromkeys([block.title], *block.lines.values()))
    return replace(block, note="") if isinstance(block, Table) else block
