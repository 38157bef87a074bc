"""The images behind the numbers: the worst, and those of each class and each type of error."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns, Evidence
from snellen.core.views import Example, Gallery, Picture, Shape
from snellen.metrics.arrays import Flags, Index, Integers
from snellen.metrics.grouping import is_first, stable_order


class Album(ABC):
    """Chooses the images of each gallery, at most `limit`. A subclass says what to draw."""

    def __init__(self, evidence: Evidence, names: Sequence[str], limit: int) -> None:
        self.evidence, self.names, self.limit = evidence, names, limit

    @abstractmethod
    def overview(self, sample: int, label: int | None) -> Example:
        """Show what went wrong in one image, in one class or in all."""

    def worst(self, faults: Integers) -> Gallery:
        """The images that have `faults`: the lowest score first, and then the most faults."""
        failed = np.flatnonzero(faults)
        scores = np.nan_to_num(self.evidence.samples["score"][failed])
        order = failed[np.lexsort((-faults[failed], scores))]
        examples = [self.overview(sample, None) for sample in order[: self.limit].tolist()]
        return Gallery("worst", "Worst images", len(failed), examples)

    def by_class(self, *faults: tuple[Columns, Flags]) -> Iterator[Gallery]:
        """For each class, the images with the most of the rows that these tables have marked."""
        count = len(self.evidence)
        keys = [t["label"][rows].astype(np.int64) * count + t["sample"][rows] for t, rows in faults]
        groups, sizes = np.unique(np.concatenate(keys), return_counts=True)
        labels, samples = np.divmod(groups, max(count, 1))
        order = stable_order(labels, sizes.max(initial=0) - sizes)
        for rows in np.split(order, np.flatnonzero(is_first(labels)))[1:]:
            label, shown = int(labels[rows[0]]), samples[rows[: self.limit]].tolist()
            examples = [self.overview(sample, label) for sample in shown]
            yield Gallery("class", self.names[label], len(rows), examples)

    def errors(
        self, table: Columns, marked: Flags, merit: NDArray[Any], draw: Callable[[int], Example]
    ) -> list[Example]:
        """Draw the marked rows of the highest merit, and no more than one from an image."""
        rows = np.flatnonzero(marked)
        rows = rows[np.argsort(-merit[rows], kind="stable")]
        rows = rows[np.sort(np.unique(table["sample"][rows], return_index=True)[1])]
        return [draw(row) for row in rows[: self.limit].tolist()]

    def example(self, sample: int, facts: dict[str, str], shapes: list[Shape]) -> Example:
        """One image with shapes on it."""
        samples = self.evidence.samples
        key, file = samples["id"][sample], samples["file"][sample] if "file" in samples else ""
        return Example(key, facts, [Picture(file or key, shapes)])

    def caption(self, table: Columns, row: int) -> str:
        """A row's class, and its score if it has one."""
        name = self.names[table["label"][row]]
        return f"{name} {table['score'][row]:.2f}" if "score" in table else name


def rows_in(table: Columns, sample: int, label: int | None = None) -> Index:
    """The rows of one image, in one class or in all."""
    bounds = np.array([sample, sample + 1], table["sample"].dtype)
    rows = np.arange(*np.searchsorted(table["sample"], bounds))
    return rows if label is None else rows[table["label"][rows] == label]
