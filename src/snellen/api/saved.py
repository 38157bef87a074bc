"""Arguments that are results, saved results, or predictions to score against a truth."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from snellen.api.mixups import explaining_mixups
from snellen.api.pipeline import evaluate_against, prediction_sources
from snellen.api.registry import find_benchmark
from snellen.api.result import Result, load
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context, Progress, no_progress
from snellen.core.errors import InputError, Notice, bad_option, shown
from snellen.core.source import Source
from snellen.formats.files import is_file
from snellen.formats.guard import guarded, has_read, will_read

ResultOrPath: TypeAlias = Scorecard | str | os.PathLike[str]


def open_results(given: Iterable[object]) -> list[Scorecard]:
    """Open saved results."""
    return _told_apart([(one, open_result(one)) for one in given])


@dataclass(frozen=True, slots=True)
class ScoreFirst:
    """How `compare` and `gate` score those of their arguments that are predictions."""

    truth: object = None
    benchmark: str = "coco"
    options: Mapping[str, object] = field(default_factory=dict)
    progress: Progress = no_progress

    @guarded()
    def results(self, given: Iterable[object]) -> list[Scorecard]:
        """Open or score each. A `score_threshold` among the options also applies to saved ones."""
        from snellen.analysis.thresholds import at_threshold

        chosen = {name: value for name, value in self.options.items() if value is not None}
        threshold = chosen.pop("score_threshold", None)
        if threshold is not None:
            parsed: Any = find_benchmark("coco").options.parse({"score_threshold": threshold})
            threshold = parsed.score_threshold
        if self.truth is not None:
            cards = self._scored(list(given), chosen)
        elif chosen:
            raise _idle(chosen, "add --truth, or leave it out")
        else:
            cards = open_results(given)
        return cards if threshold is None else [at_threshold(card, threshold) for card in cards]

    def _scored(self, given: list[object], chosen: Mapping[str, object]) -> list[Scorecard]:
        rules, truth = find_benchmark(self.benchmark), Source.of(self.truth, "truth")
        options, shared = rules.options.parse(chosen), Context(progress=self.progress)
        sources = [prediction_sources(one) for one in given]
        will_read(truth.path, *(source.path for parts in sources for source in parts))
        saved = [_if_saved(one) for one in given]
        if all(saved):
            if chosen:
                raise _idle(chosen, "give the predictions in place of results, or leave it out")
            message = "These are results, so they keep the truth that they were scored against."
            unused = Notice("truth_unused", f"{truth} was not used. {message}")
            saved = [card and replace(card, warnings=(*card.warnings, unused)) for card in saved]
        with explaining_mixups(rules, truth, sources[0] if sources else []):
            labels = rules.read_truth(truth, options, shared)

        def score(parts: list[Source]) -> Scorecard:
            context = Context(True, progress=self.progress, warnings=list(shared.warnings))
            context.provenance.update(shared.provenance)
            with explaining_mixups(rules, truth, parts):
                return evaluate_against(rules, labels, parts, options, context)

        cards = [card or score(parts) for card, parts in zip(saved, sources, strict=True)]
        return _told_apart(list(zip(given, cards, strict=True)))


def _idle(chosen: Mapping[str, object], fix: str) -> InputError:
    flag = "--" + next(iter(chosen)).replace("_", "-")
    return bad_option(flag, "says how to score predictions", fix)


def _told_apart(opened: list[tuple[object, Scorecard]]) -> list[Scorecard]:
    """Where two models share a name, their files' names tell them apart."""
    names = [(card.benchmark, card.name) for _, card in opened]
    return [
        replace(card, name=Path(one).stem)
        if isinstance(one, str | os.PathLike) and names.count((card.benchmark, card.name)) > 1
        else card
        for one, card in opened
    ]


def _if_saved(given: object) -> Scorecard | None:
    is_path = isinstance(given, str | os.PathLike) and is_file(Path(given))
    if not is_path and not isinstance(given, Scorecard):
        return None  # such as a folder, or a pipe, which can be read only once
    try:
        return open_result(given)
    except InputError as error:
        if error.code != "not_a_result":
            raise
        return None


def open_result(given: object) -> Scorecard:
    """Open one result, under the name that it was scored with."""
    if isinstance(given, Scorecard):
        has_read(given._inputs if isinstance(given, Result) else ())
        return given
    if not isinstance(given, str | os.PathLike):
        fix = "give what snellen.score returns, or the path of a saved result"
        raise InputError("", "", f"{shown(given)} is not a result", fix, code="not_a_result")
    return load(given)
