"""`table` for Python, and the formats that a table of methods is written in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass

from snellen.analysis.methods import MethodTable, tabulate
from snellen.analysis.resampling import Bootstrap
from snellen.api.saved import ResultOrPath, open_result
from snellen.api.scoring import issue
from snellen.core.batches import RESAMPLES
from snellen.core.views import Block, Cell, Column, Table
from snellen.render import csv, markdown
from snellen.render.paper import paper_latex, paper_tables

_CSV_COLUMNS = "method benchmark metric mean sd runs p"


@dataclass(frozen=True, eq=False, repr=False)
class PaperTable(MethodTable):
    """A row for each method, and columns from several benchmarks.

    Each of `rows` has a `name`, and `cells` under keys such as ``cirr/recall@1``. A cell has
    `mean`, `sd`, `runs` and `p`. `to_dict` gives the same as ``--json``.
    """

    def to_dict(self) -> dict[str, object]:
        """The object that ``--json`` prints."""
        return {
            "rows": [asdict(row) for row in self.rows],
            "signatures": list(self.signatures),
            "resamples": self.resamples,
            "seed": self.seed,
            "warnings": [asdict(one) for one in self.warnings],
        }

    def blocks(self, digits: int | None = None) -> list[Block]:
        """What a terminal shows."""
        return [*paper_tables(self, digits), *self.signatures]

    def to_markdown(self, *, digits: int | None = None) -> str:
        """The terminal's tables, with the signatures and the warnings."""
        warnings = [f"Warning: {one.message}" for one in self.warnings]
        return markdown.to_markdown([*self.blocks(digits), *warnings])

    def to_csv(self) -> str:
        """A row for each method and metric, with the numbers in full."""
        rows: list[list[Cell]] = [
            [row.name, column.rules.name, column.metric, *astuple(row.cells[column.key])]
            for row in self.rows
            for column in self.columns
        ]
        return csv.to_csv(Table("", list(map(Column, _CSV_COLUMNS.split())), rows))

    def to_latex(self, *, digits: int | None = None) -> str:
        """A booktabs table, with the best of each column in bold."""
        return paper_latex(self, digits)

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def __repr__(self) -> str:
        names = ", ".join(row.name for row in self.rows)
        return f"<{type(self).__name__} of {names}: {len(self.columns)} columns>"


def table(
    *results: ResultOrPath | Sequence[ResultOrPath],
    metrics: str | Sequence[str] = (),
    percent: bool = False,
    common: bool = False,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> PaperTable:
    """Make a paper's table from results, or saved results, of any benchmarks.

    Results of one name and one benchmark are the seeds of one method. Each method is tested
    against the first, over seeds and samples together. `metrics` are written as
    ``"cirr/recall@1"``, and are by default each benchmark's usual ones. `percent` multiplies
    scores from 0 to 1 by 100. `common` takes the samples that a benchmark's results share.

    Raises `InputError` if a benchmark's results differ in truth, protocol, options or samples.
    """
    given = [
        one for part in results for one in (part if isinstance(part, list | tuple) else [part])
    ]
    asked = [metrics] if isinstance(metrics, str) else metrics
    found = run_table(given, asked, percent, common, Bootstrap(resamples, seed))
    issue(found.warnings)
    return found


def run_table(
    results: Sequence[object],
    metrics: Sequence[str],
    percent: bool,
    common: bool,
    bootstrap: Bootstrap,
) -> PaperTable:
    """The work that the command line shares with `table`."""
    cards = list(map(open_result, results))
    return PaperTable(**vars(tabulate(cards, metrics, bootstrap, percent=percent, common=common)))
