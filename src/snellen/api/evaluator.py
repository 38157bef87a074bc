"""Scoring from inside a training loop."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Self

from snellen.api.pipeline import evaluate_against
from snellen.api.registry import find_benchmark
from snellen.api.result import Result
from snellen.api.scoring import issue
from snellen.core.context import Context
from snellen.core.errors import InputError, Notice, counted, some
from snellen.core.source import Source
from snellen.formats.guard import guarded, inputs_so_far


class Evaluator:
    """Collects predictions batch by batch, keyed by sample id.

    A sample that comes twice, as a distributed sampler's padding does, counts once. Nothing
    here talks to other processes, so nothing can hang: gather each rank's evaluator (it
    pickles) and `merge` them. The truth is parsed once; call `reset` between epochs.
    """

    def __init__(self, benchmark: str, truth: object, **options: object) -> None:
        """Read the truth. Arguments are those of `snellen.score`."""
        self._rules = find_benchmark(benchmark)
        self._options = self._rules.options.parse(options)
        context = Context(detailed=True)
        with guarded():
            self._truth = self._rules.read_truth(Source.of(truth, "truth"), self._options, context)
            self._inputs = inputs_so_far()
        self._truth_warnings = tuple(context.warnings)
        self._records: dict[str, tuple[bytes, object]] = {}
        self._conflicts: set[str] = set()

    def update(self, predictions: object) -> None:
        """Add a batch, in the form that the benchmark's page gives. Arrays are copied."""
        records = self._rules.split_batch(predictions, self._truth, self._options)
        # A list, so that a refused batch leaves nothing behind.
        self._keep([(key, (_digest(record), record)) for key, record in records])

    def merge(self, *others: Evaluator) -> Self:
        """Add what other evaluators collected, in any order, and return this one."""
        if any(other._arguments() != self._arguments() for other in others):
            problem = "cannot merge evaluators of different benchmarks, protocols or options"
            fix = "build every evaluator with the same arguments"
            raise InputError("", "", problem, fix, code="incomparable")
        for other in others:
            self._keep(list(other._records.items()))
            self._conflicts |= other._conflicts
        return self

    def result(self, *, name: str | None = None) -> Result:
        """Score what has been collected, against the whole truth, as `snellen.score` would."""
        records = {key: self._records[key][1] for key in sorted(self._records)}
        context = Context(detailed=True, warnings=list(self._truth_warnings))
        sources = self._rules.join_batches(records)
        result = evaluate_against(self._rules, self._truth, sources, self._options, context, name)
        if self._conflicts:
            message = (
                f"{counted(len(self._conflicts), 'sample')} came more than once with different "
                f"predictions ({some(sorted(self._conflicts))}), and one of each was kept. "
                "Give all of a sample's predictions together, and reset() between epochs."
            )
            notice = Notice("conflicting_repeats", message)
            result = replace(result, warnings=(*result.warnings, notice))
        issue(result.warnings)
        return replace(result, _inputs=self._inputs)

    def reset(self) -> None:
        """Forget the predictions and keep the truth."""
        self._records, self._conflicts = {}, set()

    def __len__(self) -> int:
        """The number of distinct samples collected."""
        return len(self._records)

    def _arguments(self) -> tuple[str, dict[str, object]]:
        """What must agree for a merge. Files may lie elsewhere on another machine."""
        options = vars(self._options).items()
        return self._rules.name, {k: v for k, v in options if not isinstance(v, Source | Path)}

    def _keep(self, entries: Iterable[tuple[str, tuple[bytes, object]]]) -> None:
        for key, entry in entries:
            kept = self._records.setdefault(key, entry)
            if kept[0] != entry[0]:
                # Choosing by content makes the result independent of the order of merging.
                self._records[key] = min(kept, entry, key=lambda pair: pair[0])
                self._conflicts.add(key)


def _digest(record: object) -> bytes:
    """Hash a record's content, whatever objects inside it happen to be shared."""
    import hashlib
    import io
    import pickle

    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, protocol=5)
    pickler.fast = True  # no memo, so equal values give equal bytes
    pickler.dump(record)
    return hashlib.sha256(stream.getbuffer()).digest()
