"""What ``score`` and ``diagnose`` share: their options, the run, and how it is printed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from snellen.cli.options import (
    PATH,
    jobs_option,
    json_option,
    per_class_option,
    resamples_option,
    scheduler_option,
    seed_option,
    slice_option,
)
from snellen.cli.output import check_outputs, print_blocks, print_json, print_warnings, progress
from snellen.cli.per_benchmark import Inputs

if TYPE_CHECKING:
    from snellen.api.result import Result
    from snellen.core.views import Block

_OPTIONS = (
    click.option("--ci", is_flag=True, help="Add 95% intervals, and the range that ties allow."),
    slice_option,
    click.option("--attributes", metavar="FILE.csv", help="Your own slices: an id, then values."),
    resamples_option,
    seed_option,
    per_class_option,
    click.option("-o", "--output", type=PATH, metavar="RESULT", help="Save the result."),
    click.option("--name", help="The model's name in comparisons and reports."),
    jobs_option,
    scheduler_option,
    json_option,
)


@dataclass(frozen=True, slots=True)
class Scoring:
    """The inputs and the shared options of one command line."""

    inputs: Inputs
    ci: bool
    slice_by: Sequence[str]
    attributes: str | None
    resamples: int
    seed: int
    per_class: bool
    output: Path | None
    name: str | None
    jobs: int | None
    scheduler: str | None
    as_json: bool

    def run(self, rows: Path | None, *, detailed: bool) -> Result:
        """Score, and save the result if asked. `rows` is the command's own output file."""
        from snellen.api.scoring import ScoreRequest
        from snellen.core.workers import Workers

        given = self.inputs
        names = [source.name for source in (given.truth, *given.predictions)]
        check_outputs([rows, self.output], [*names, self.attributes])
        request = ScoreRequest(
            self.name,
            self.ci,
            self.slice_by,
            self.attributes,
            self.resamples,
            self.seed,
            Workers(self.jobs, self.scheduler),
            progress,
        )
        detailed = detailed or self.output is not None
        result = request.run(
            given.rules, given.truth, given.predictions, given.options, detailed=detailed
        )
        if self.output:
            result.save(self.output)
        return result

    def show(self, result: Result, blocks: Callable[[], Sequence[Block]]) -> None:
        """Print the result as JSON, or else as these blocks with its slices and signature."""
        if self.as_json:
            print_json(result.to_dict())
        else:
            added = _analysis_blocks(result) if self.ci or result.slices else []
            print_blocks([*blocks(), *added, result.signature], everything=self.per_class)
        print_warnings(result.warnings)


def _analysis_blocks(result: Result) -> list[Block]:
    from snellen.analysis.intervals import interval_blocks
    from snellen.analysis.slices import slice_blocks

    return [*slice_blocks(result), *interval_blocks(result)]


def scoring_options(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared options, gathered into its first argument."""

    @functools.wraps(function)
    def gathered(**given: Any) -> None:
        shared = {field.name: given.pop(field.name) for field in fields(Scoring)}
        function(Scoring(**shared), **given)

    command: Callable[..., None] = gathered
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
