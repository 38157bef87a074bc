"""The result that users hold: a scorecard that also saves, loads and displays itself."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from snellen.api.registry import find_benchmark
from snellen.core.scorecard import Scorecard
from snellen.core.source import Source


@dataclass(frozen=True, eq=False, repr=False)
class Result(Scorecard):
    """A score and the evidence behind it.

    `metrics` maps names to numbers, or to None where a metric is undefined. `classes` holds the
    headline metric of each class, `intervals` the 95% bounds, and `warnings` what a reader of
    the number should know. `signature` says what was measured.
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that `snellen.load`, `compare`, `gate` and `report` open.

        It holds evidence, which reveals the labels: do not publish one of a hidden test set.
        """
        from snellen.formats.result_file import write_result

        write_result(Path(path), self)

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


def load(path: str | os.PathLike[str]) -> Result:
    """Open a result that `Result.save` or ``snellen score -o`` wrote."""
    from snellen.formats.result_file import read_result

    return read_result(Source.of(path, "result"), find_benchmark, Result)
