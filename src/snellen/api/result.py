"""The result that users hold: a scorecard that also saves, loads and displays itself."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from snellen.api.registry import find_benchmark
from snellen.core.benchmark import Scorecard
from snellen.core.errors import Notice
from snellen.core.source import Source
from snellen.formats.guard import FileId, guarded, has_read


@dataclass(frozen=True, eq=False, repr=False)
class Result(Scorecard):
    """A score and the evidence behind it.

    `metrics` maps names to numbers, or to None where a metric is undefined. `classes` holds the
    headline metric of each class, `intervals` the 95% bounds, and `warnings` what a reader of
    the number should know. `signature` says what was measured.
    """

    _inputs: frozenset[FileId] = frozenset()  # the files that it was scored from

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that `snellen.load`, `compare`, `gate` and `report` open.

        It holds evidence, which reveals the labels: do not publish one of a hidden test set.
        """
        from snellen.formats.result_file import write_result

        with guarded():
            has_read(self._inputs)
            write_result(Path(path), self)

    def with_intervals(self, *, resamples: int = 1000, seed: int = 0) -> Self:
        """Return a copy with a 95% interval for each metric, as ``score --ci`` gives."""
        from snellen.analysis.intervals import with_intervals

        return with_intervals(self, resamples=resamples, seed=seed)

    def with_slices(
        self,
        by: str | Sequence[str] = (),
        *,
        attributes: object = None,
        resamples: int = 1000,
        seed: int = 0,
    ) -> Self:
        """Return a copy with `slices`: the headline metrics for each value of these attributes.

        `attributes` adds your own, from a CSV file or a mapping. Without `by`, the result is
        sliced by those, or else by all of the benchmark's groups.
        """
        from snellen.analysis.attributes import read_attributes
        from snellen.analysis.resampling import Bootstrap
        from snellen.analysis.slices import add_slices

        table = None if attributes is None else read_attributes(attributes)
        return add_slices(self, by, table, Bootstrap(resamples, seed))

    def scalars(self, prefix: str = "") -> dict[str, float]:
        """The metrics that are defined, as a logger takes them, each name after `prefix`."""
        return {prefix + name: float(x) for name, x in self.metrics.items() if x is not None}

    def samples(self) -> Iterator[Mapping[str, Any]]:
        """Yield a row per sample, with `id` and, where there is one, `score` from 0 to 1."""
        yield from self.rules.sample_rows(self.evidence)

    def to_dict(self) -> dict[str, Any]:
        """The object that ``--json`` prints."""
        summary: dict[str, Any] = {
            "benchmark": self.benchmark,
            "protocol": self.protocol,
            "signature": self.signature,
            "metrics": dict(self.metrics),
            "intervals": {name: list(bounds) for name, bounds in self.intervals.items()},
            "warnings": [{"code": one.code, "message": one.message} for one in self.warnings],
        }
        extras = {
            "classes": dict(self.classes),
            "slices": [asdict(one) for one in self.slices],
            "provenance": dict(self.provenance),
        }
        return summary | {name: value for name, value in extras.items() if value}

    def _repr_html_(self) -> str:
        """Its tables, with those of any diagnosis, slices and intervals that it has."""
        from snellen.analysis.findings import result_blocks
        from snellen.render.html.notebook import notebook_html

        return notebook_html(result_blocks(self), self.signature, self.warnings)


def load(path: str | os.PathLike[str]) -> Result:
    """Open a result that `Result.save` or ``snellen score -o`` wrote."""
    from snellen.formats.result_file import read_result

    result = read_result(Source.of(path, "result"), find_benchmark, Result)
    reason = result.rules.outdated(result.evidence)
    if reason is None or any(one.code == "outdated_result" for one in result.warnings):
        return result
    message = f"Scored by an earlier release, in which {reason}. Score the predictions again."
    return replace(result, warnings=(*result.warnings, Notice("outdated_result", message)))
