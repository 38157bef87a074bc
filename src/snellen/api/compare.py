"""`compare` for Python, and the formats that a comparison is written in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from snellen.analysis import comparison
from snellen.analysis.compare import compare as compare_cards
from snellen.analysis.inference import Difference
from snellen.analysis.resampling import Bootstrap
from snellen.api.saved import ScoreFirst, open_results
from snellen.api.scoring import issue
from snellen.core.batches import RESAMPLES
from snellen.core.views import Cell, Column, Estimate, Table
from snellen.render import csv, latex, markdown

_CSV_COLUMNS = "model against by value size metric base new delta low high p p_raw detectable"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(comparison.PairedComparison):
    """Each later model against the first.

    `comparisons` holds an entry for each later model. Its `metrics` maps names to differences
    with `delta`, `low`, `high`, `p` and `detectable`; it also has `classes`, `slices`, `fixed`
    and `broken`. `to_dict` gives the same as ``--json``.
    """

    def to_markdown(self, *, per_class: bool = False) -> str:
        """The terminal's tables, with the warnings and the signature."""
        warnings = [f"Warning: {one.message}" for one in self.warnings]
        blocks = [*self.blocks(), *warnings, self.base.signature]
        return markdown.to_markdown(blocks, everything=per_class)

    def to_csv(self, *, per_class: bool = False) -> str:
        """A row for each model and metric; with `per_class`, also for each class and slice."""
        rows: list[list[Cell]] = []
        for pair in self.comparisons:
            models, size = (pair.name, self.base.name), len(self.base.evidence)
            for name, change in pair.metrics.items():
                rows.append([*models, "", "", size, name, *_numbers(change)])
            for one in (*pair.classes, *pair.slices) if per_class else ():
                rows.append(
                    [*models, one.by, one.value, one.size, one.metric, *_numbers(one.change)]
                )
        return csv.to_csv(Table("", list(map(Column, _CSV_COLUMNS.split())), rows))

    def to_latex(self, *, digits: int = 1) -> str:
        """A booktabs table of the headline metrics, in percent, with the best of each in bold."""
        names, factor = self.headline, 100 / self.base.rules.scale
        columns = [Column("Model"), *(Column(name, digits) for name in names)]
        rows = [
            [card.name, *(_times(card.cell(name), factor) for name in names)]
            for card in self.results
        ]
        best = [(row, at) for at, name in enumerate(names, 1) for row in self._best(name)]
        clear = [
            (row, at)
            for row, pair in enumerate(self.comparisons, 1)
            for at, name in enumerate(names, 1)
            if name in pair.metrics and pair.metrics[name].significant
        ]
        note = (
            f"Values are percentages with their intervals; the best are in bold. {latex.DAGGER} "
            f"marks a difference from {self.base.name} with p below 0.05. {self.method()}"
        )
        table = Table(self.base.rules.title, columns, rows, note)
        return latex.to_latex(table, bold=best, marked=clear, comment=self.base.signature)

    def _best(self, metric: str) -> list[int]:
        if not self.base.rules.has_direction(metric):
            return []
        values = [card.metrics.get(metric) for card in self.results]
        choose = min if self.base.rules.lower_is_better(metric) else max
        best = choose(value for value in values if value is not None)
        return [row for row, value in enumerate(values) if value == best]

    def _repr_html_(self) -> str:
        from snellen.render.html.notebook import notebook_html

        return notebook_html(self.blocks(), self.base.signature, self.warnings)


def _numbers(one: Difference) -> list[float]:
    return [one.base, one.new, one.delta, one.low, one.high, one.p, one.p_raw, one.detectable]


def _times(cell: float | Estimate | None, factor: float) -> Cell:
    if isinstance(cell, Estimate):
        return Estimate(cell.value * factor, cell.low * factor, cell.high * factor)
    return None if cell is None else cell * factor


def compare(
    *results: object,
    truth: object = None,
    benchmark: str = "coco",
    metrics: str | Sequence[str] = (),
    slice_by: str | Sequence[str] | None = None,
    common: bool = False,
    resamples: int = RESAMPLES,
    seed: int = 0,
    **options: object,
) -> Comparison:
    """Compare results, or saved results, with the first of them, on the same resamples.

    With a `truth`, each may be predictions, which are scored as `benchmark` with its `options`.
    `metrics` are by default all of them, or the headline where there are over 40; ``"all"``
    takes every one. `slice_by` is by default each attribute with at most 30 values; ``()`` is
    none. `common` compares results of different samples on those that they share.

    Raises `InputError` if the results differ in truth, protocol, options or samples.
    """
    listed = truth is None or len(results) == 1  # otherwise a list is one model's predictions
    given = [
        one
        for part in results
        for one in (part if listed and isinstance(part, list | tuple) else [part])
    ]
    cards = ScoreFirst(truth, benchmark, options).results(given)
    found = run_comparison(cards, metrics, slice_by, common, Bootstrap(resamples, seed))
    issue(found.warnings)
    return found


def run_comparison(
    results: Sequence[object],
    metrics: str | Sequence[str],
    slice_by: str | Sequence[str] | None,
    common: bool,
    bootstrap: Bootstrap,
) -> Comparison:
    """The work that the command line shares with `compare`."""
    found = compare_cards(
        open_results(results),
        metrics=[metrics] if isinstance(metrics, str) else metrics,
        slice_by=slice_by,
        common=common,
        bootstrap=bootstrap,
    )
    return Comparison(**vars(found))
