"""One section of a report: the headline, then the parts under it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from snellen.analysis.comparison import Pair, PairedComparison, format_p
from snellen.analysis.findings import Findings, Ruling, options_of
from snellen.analysis.intervals import interval_blocks
from snellen.analysis.slices import slice_blocks
from snellen.core.benchmark import Scorecard, Slice
from snellen.core.errors import Notice, counted
from snellen.core.views import Block, Column, Curves, Estimate, Focus, Table
from snellen.render.cells import printable, without_folders
from snellen.render.html.grids import CellText, entry
from snellen.render.html.links import Links, view
from snellen.render.html.panels import Panel, model_panels, paired, shared_panels
from snellen.render.svg import NARROW, WIDTH, Pen
from snellen.render.svg_plots import Pens, interval_plot

_PLOTTED_ROWS = 16
_EVERY_SCORE = (
    "These tables count every prediction, whatever its score, as AP and snellen diagnose do. A "
    "click on a count opens just those predictions, and lowers the threshold to match."
)
_VERDICTS = {
    "better": "Better than",
    "worse": "Worse than",
    "unclear": "Not clearly different from",
    "same": "The same as",
    "higher": "Higher than",
    "lower": "Lower than",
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
    """Everything about one group of results, but for its explorer's data."""

    benchmark: str
    title: str
    nouns: tuple[str, str]  # what one sample is called, and several
    facts: Sequence[str]
    signatures: Sequence[str]
    colours: Mapping[str, str]  # by model
    headlines: Sequence[Headline]
    warnings: Sequence[Notice]
    ruling: Ruling | None
    explorer: str  # its heading, if there is one
    parts: Mapping[str, Sequence[Panel]]

    @property
    def panels(self) -> list[Panel]:
        """Every panel, in the page's order."""
        return [panel for part in self.parts.values() for panel in part]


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
    cards, comparison, ruling = findings.cards, findings.comparison, findings.ruling
    base, setup = cards[0], cards[0].evidence.setup
    pens = {card.name: Pen.numbered(place) for place, card in enumerate(cards)}
    links, noun = Links.of(findings.explorer), base.rules.sample_noun
    signed = [f"{name.replace('_', ' ')} {value}" for name, value in setup.options.items()]
    pairs = [None, *comparison.comparisons] if comparison else [None]
    section = Section(
        base.benchmark,
        base.rules.title,
        (noun, counted(2, noun).removeprefix("2 ")),
        [counted(len(base.evidence), noun), "no labels"],
        [],
        {name: pen.colour for name, pen in pens.items()},
        [],
        [replace(one, message=without_folders(one.message)) for one in findings.warnings],
        ruling,
        ("Changes" if len(cards) > 1 else "Samples") if findings.explorer else "",
        {name: paired(all) for name, all in _parts(findings, pens, links).items() if all},
    )
    if not findings.labelled:
        return section
    return replace(
        section,
        facts=[section.facts[0], f"{setup.protocol} protocol", *map(without_folders, signed)],
        signatures=list(dict.fromkeys(without_folders(card.signature) for card in cards)),
        headlines=[_headline(one, pair, findings) for one, pair in zip(cards, pairs, strict=True)],
    )


def _parts(findings: Findings, pens: Pens, links: Links) -> dict[str, list[Panel]]:
    cards, comparison = findings.cards, findings.comparison
    checks = shared_panels(findings.ruling.blocks, links) if findings.ruling else []
    if not findings.labelled:
        latency = model_panels({card.name: _latency(card) for card in cards}, pens)
        return {"Checks": checks, "Speed": latency}
    scores = model_panels({card.name: _scores(card) for card in cards}, pens, links)
    errors = model_panels(findings.errors, pens, links, fold=True)
    if errors and findings.explorer and findings.explorer.threshold is not None:
        errors.insert(0, Panel(notes=[(None, _EVERY_SCORE)]))
    calibration = {name: list(map(_shared, own)) for name, own in findings.calibration.items()}
    tables = {card.name: [_titled(one, card) for one in slice_blocks(card)] for card in cards}
    slices = [replace(one, folded=True) for one in model_panels(tables, pens, links)]
    overview = _score_plot(cards, pens)
    if comparison:
        overview += [*_difference_plot(comparison, pens), *_comparison(comparison, links)]
    return {
        "Checks": checks,
        "Comparison": overview if comparison else [],
        "Scores": scores if comparison else [*overview, *scores],
        "Errors": errors,
        "Calibration": model_panels(calibration, pens, join=False),
        "Slices": [*_slice_plots(cards, pens, links), *slices],
    }


def _comparison(comparison: PairedComparison, links: Links) -> Iterator[Panel]:
    """Its tables, but for those that the headline and the explorer repeat.

    Among several models, the details are folded.
    """
    base, names = comparison.base, [pair.name for pair in comparison.comparisons]
    for block in comparison.blocks()[1:]:
        title = "" if isinstance(block, str) else block.title
        new = max((name for name in names if title.startswith(f"{name}: ")), key=len, default="")
        if isinstance(block, Table) and new:
            if title.endswith("samples fixed and broken"):
                continue
            models = {"Base": Focus(model=base.name), "New": Focus(model=new)}
            columns = [replace(one, opens=models.get(one.title)) for one in block.columns]
            block = replace(block, columns=columns)
        for panel in shared_panels([_titled(block, base)], links):
            several = len(names) > 1 and bool(new)
            yield replace(panel, folded=True, view=view(Focus(new=new))) if several else panel


def _titled(block: Block, card: Scorecard) -> Block:
    """A table with each metric under its title."""
    if not isinstance(block, Table):
        return block

    def title(name: str) -> str:
        return card.rules.metric_title(name)

    rows = [[title(cell) if isinstance(cell, str) else cell for cell in row] for row in block.rows]
    columns = [replace(one, title=title(one.title)) for one in block.columns]
    return replace(block, columns=columns, rows=rows)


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
    score = entry(card.cell(metric), Column("", digits))
    return Headline(card.name, card.rules.metric_title(metric), score, verdict)


def _score_plot(cards: Sequence[Scorecard], pens: Pens) -> list[Panel]:
    names = _headline_metrics(cards)[:_PLOTTED_ROWS]
    series = {
        card.name: {
            card.rules.metric_title(name): one
            for name in names
            if isinstance(one := card.cell(name), Estimate)
        }
        for card in cards
    }
    column = Column("Score, with its 95% interval", cards[0].rules.digits)
    return _interval_panel("Headline metrics", series, pens, column)


def _difference_plot(comparison: PairedComparison, pens: Pens) -> list[Panel]:
    names = _headline_metrics(comparison.results)[:_PLOTTED_ROWS]
    series = {
        pair.name: {
            comparison.base.rules.metric_title(name): Estimate(one.delta, one.low, one.high)
            for name in names
            if (one := pair.metrics.get(name))
        }
        for pair in comparison.comparisons
    }
    column = Column("Paired difference, with its 95% interval", comparison.base.rules.digits, True)
    return _interval_panel(f"Difference from {comparison.base.name}", series, pens, column)


def _slice_plots(cards: Sequence[Scorecard], pens: Pens, links: Links) -> Iterator[Panel]:
    """For each attribute, plot the first metric that several of its slices define."""
    for by, metrics in {one.by: one.metrics for card in cards for one in card.slices}.items():
        for metric in metrics:
            series = {card.name: _slice_estimates(card, by, metric) for card in cards}
            if 1 < max(map(len, series.values())) <= _PLOTTED_ROWS:
                title = cards[0].rules.metric_title(metric)
                column = Column(f"{title}, with its 95% interval", cards[0].rules.digits)
                views = {
                    printable(_slice_label(one)): view(links.slices.get(f"{by}: {one.value}"))
                    for one in cards[0].slices
                    if one.by == by
                }
                for panel in _interval_panel(f"{title} by {by}", series, pens, column):
                    yield replace(panel, views=views)
                break


def _slice_label(one: Slice) -> str:
    return f"{one.value} (n={one.size:,})"


def _slice_estimates(card: Scorecard, by: str, metric: str) -> dict[str, Estimate]:
    return {
        _slice_label(one): Estimate(value, *one.intervals[metric])
        for one in card.slices
        if one.by == by and metric in one.intervals and (value := one.metrics[metric]) is not None
    }


def _interval_panel(
    title: str, series: Mapping[str, Mapping[str, Estimate]], pens: Pens, column: Column
) -> list[Panel]:
    if not any(series.values()):
        return []
    plots = (interval_plot(title, series, pens, column, width) for width in (WIDTH, NARROW))
    return [Panel(title, (), (), next(plots), next(plots))]


def _scores(card: Scorecard) -> list[Block]:
    return [
        *card.rules.describe(card, options_of(card)),
        *_latency(card),
        *(_titled(block, card) for block in interval_blocks(card)),
    ]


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
