"""Scoring from inside a training loop."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self, TypeAlias

from snellen.api.pipeline import evaluate_against
from snellen.api.registry import find_benchmark
from snellen.api.result import Result
from snellen.api.scoring import issue
from snellen.core.context import Context
from snellen.core.errors import InputError, Notice, bad_option, counted, some
from snellen.core.options import SeenOnly
from snellen.core.source import Source
from snellen.formats.guard import guarded, inputs_so_far

_Key: TypeAlias = str | tuple[int, bytes]
"""A sample's id. One without an id has its place in its evaluator, and a random token.

So samples of two ranks never collide, and an evaluator merged with its own copy gains nothing.
"""


@dataclass(eq=False)
class _Sample:
    """Samples order by a hash of their content, which is computed only if two of them meet."""

    record: object
    target: object

    @cached_property
    def digest(self) -> bytes:
        return _digest(self.target) + _digest(self.record)

    def __lt__(self, other: _Sample) -> bool:
        return self.digest < other.digest

    def __getstate__(self) -> dict[str, object]:
        """The hash travels along, because an unpickled array need not pickle as it did before."""
        return {**vars(self), "digest": self.digest}


class Evaluator:
    """Collects predictions batch by batch, keyed by sample id.

    A sample that comes twice, as a distributed sampler's padding does, counts once. Nothing
    here talks to other processes, so nothing can hang: gather each rank's evaluator (it
    pickles) and `merge` them. The truth is parsed once; call `reset` between epochs.
    """

    def __init__(self, benchmark: str, truth: object = None, **options: object) -> None:
        """Arguments are those of `snellen.score`. Without a truth, each batch brings its own."""
        self._rules = find_benchmark(benchmark)
        self._options = self._rules.options.parse(options)
        if truth is None and not self._rules.takes_targets:
            fix = "give its truth as the second argument"
            raise bad_option(self._rules.name, "takes no labels from a batch", fix)
        self._truth, context = None, Context(detailed=True)
        with guarded():
            if truth is not None:
                source = Source.of(truth, "truth")
                self._truth = self._rules.read_truth(source, self._options, context)
            self._inputs = inputs_so_far()
        self._truth_warnings = tuple(context.warnings)
        self._records: dict[_Key, _Sample] = {}
        self._conflicts: set[str] = set()

    def update(self, predictions: object, targets: object = None) -> None:
        """Add a batch, in the form that the benchmark's page gives. Arrays are copied."""
        rules, truth, options = self._rules, self._truth, self._options
        samples: Iterable[tuple[str | None, object, object]]
        if targets is None and truth is not None:
            samples = ((*pair, None) for pair in rules.split_batch(predictions, truth, options))
        elif targets is not None and rules.takes_targets:
            samples = rules.split_pairs(predictions, targets, truth, options)
        elif targets is None:
            fix = "call update(outputs, targets), or give the evaluator a truth"
            raise InputError("<batch>", "", "has no targets", fix, code="bad_batch")
        else:
            problem, fix = f"has targets, which {rules.name} does not take", "leave them out"
            raise InputError("<batch>", "", problem, fix, code="bad_batch")
        entries: list[tuple[_Key, _Sample]] = []  # so that a refused batch leaves nothing behind
        token = os.urandom(16)
        for arrival, (key, record, target) in enumerate(samples, len(self)):
            entries.append(((arrival, token) if key is None else key, _Sample(record, target)))
        self._keep(entries)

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

    def result(self, *, name: str | None = None, seen_only: bool = False) -> Result:
        """Score what has been collected, as `snellen.score` would.

        Samples of the truth that did not come count as missed, unless `seen_only` leaves them out.
        """
        rules, truth, options, samples = self._rules, self._truth, self._options, self._by_id()
        context = Context(detailed=True, warnings=list(self._truth_warnings))
        sources = rules.join_batches({key: one.record for key, one in samples.items()})
        if truth is None:
            targets = {key: one.target for key, one in samples.items()}
            labels, options = rules.join_targets(targets, sources, options)
            truth = rules.read_truth(labels, options, context)
        elif seen_only:
            if not isinstance(options, SeenOnly):
                fix = "score against the labels of the part that was run"
                raise bad_option("seen_only", f"does not apply to {rules.name}", fix)
            options = replace(options, seen_only=True)
        result = evaluate_against(rules, truth, sources, options, context, name)
        if self._conflicts:
            message = (
                f"{counted(len(self._conflicts), 'sample')} came more than once with different "
                f"content ({some(sorted(self._conflicts))}), and one of each was kept. Give each "
                "its own id and all its predictions together, and reset() between epochs."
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

    def _arguments(self) -> tuple[str, bool, dict[str, object]]:
        """What must agree for a merge. Files may lie elsewhere on another machine."""
        options = {k: v for k, v in vars(self._options).items() if not isinstance(v, Source | Path)}
        return self._rules.name, self._truth is None, options

    def _by_id(self) -> dict[str, _Sample]:
        """Samples without ids are numbered as they came, alike in any order of merging."""
        records = self._records
        if any(isinstance(key, str) for key in records):
            return {str(key): records[key] for key in sorted(records)}
        keys = sorted(records, key=lambda key: (key[0], records[key]))
        return {str(number): records[key] for number, key in enumerate(keys)}

    def _keep(self, entries: list[tuple[_Key, _Sample]]) -> None:
        if len({type(key) for key in [*islice(self._records, 1), *dict(entries)]}) > 1:
            problem, fix = "only some targets have an image_id", "give one to all, or to none"
            raise InputError("<batch>", "", problem, fix, code="missing_image_id")
        for key, entry in entries:
            kept = self._records.setdefault(key, entry)
            if kept is not entry and kept.digest != entry.digest:
                # Choosing by content makes the result independent of the order of merging.
                self._records[key] = min(kept, entry)
                self._conflicts.add(str(key))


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
