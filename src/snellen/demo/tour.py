"""The demo: score synthetic files, explain the steps, and write the report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from snellen.analysis.comparison import format_p
from snellen.analysis.findings import Findings
from snellen.analysis.resampling import Bootstrap
from snellen.api.registry import find_benchmark, installed_benchmarks
from snellen.api.report import ReportOptions, write_report
from snellen.core.context import Context, Progress
from snellen.core.errors import InputError
from snellen.core.views import Bars, Block, Cell, Column, Estimate, Table
from snellen.demo.folder import filling
from snellen.demo.trials import Trial, report_command, run_trial
from snellen.formats.atomic import write_text
from snellen.render.cells import format_cell

SYNTHETIC = "All of this data is synthetic: the images, the labels and both models are made up."
_ROWS = 6
RESAMPLES = 100  # fewer than usual, to be quick


@dataclass(frozen=True, slots=True)
class Step:
    """One stop of the tour: what it is for, what to type, and a part of what that prints."""

    heading: str
    commands: Sequence[str] = ()
    blocks: Sequence[Block] = ()


@dataclass(frozen=True, slots=True)
class Tour:
    """What the demo made."""

    folder: Path
    seed: int
    trials: Sequence[Trial]
    findings: Sequence[Findings]  # one for each trial

    @property
    def report(self) -> Path:
        """The HTML report."""
        return self.folder / "report.html"

    @property
    def resampling(self) -> list[object]:
        """The flags with which a command reaches the report's own verdicts."""
        return ["--resamples", RESAMPLES, *(["--seed", self.seed] if self.seed else [])]

    @property
    def script(self) -> Path:
        """The commands that do it all again."""
        return self.folder / "commands.sh"


def run_demo(names: Sequence[str], folder: Path, seed: int, progress: Progress) -> Tour:
    """Fill a folder from `choose_folder`, for these benchmarks or else for all."""
    found = map(find_benchmark, names) if names else installed_benchmarks()
    benchmarks = list({rules.name: rules for rules in found}.values())
    bootstrap = Bootstrap(RESAMPLES, seed)
    with filling(folder), progress("Running the demo", len(benchmarks) + 1) as advance:
        trials = []
        for rules in benchmarks:
            if trial := run_trial(rules, folder / rules.name, seed):
                trials.append(trial)
            elif names:
                fix = "leave out the name, to try the benchmarks that have one"
                raise InputError(rules.name, "", "has no demo", fix, code="no_demo")
            advance(1)
        results = [result for trial in trials for result in trial.results.values()]
        images = {one.rules.name: one.files.images for one in trials if one.files.images}
        path = folder / "report.html"
        options = ReportOptions(images, note=SYNTHETIC)
        findings = write_report(results, path, options, bootstrap, Context())
        demo = Tour(folder, seed, trials, findings)
        write_text(demo.script, "".join(f"{line}\n" for line in _script(demo)))
    return demo


def steps(demo: Tour) -> Iterator[Step]:
    """Walk through the first benchmark, then sum up all of them."""
    trial, comparison = demo.trials[0], demo.findings[0].comparison
    base, *others = trial.results
    result, options = trial.results[base], trial.rules.options.parse(trial.files.options)
    yield Step(
        f"Score a model on {trial.rules.title}",
        [trial.score(base)],
        _glimpse(trial.rules.describe(result, options)),
    )
    diagnosis = trial.rules.diagnose(result.evidence, options).blocks
    bars = [block for block in diagnosis if isinstance(block, Bars)]
    yield Step(
        "Ask why the score is not higher", [trial.diagnose(base)], _glimpse(bars or diagnosis)
    )
    if comparison:
        commands = [*map(trial.score, others), trial.compare(*demo.resampling)]
        yield Step(
            "Ask whether another is really better", commands, _glimpse(comparison.blocks()[1:])
        )
    if len(demo.trials) > 1:
        yield Step("Do the same on every benchmark", [], [_summary(demo)])
    closing = f"The demo has already written one for all of this. Open {demo.report} in a browser."
    own = report_command([trial], trial.folder / "report.html", *demo.resampling)
    yield Step("Open every failure in one offline report", [own], [closing])


def _glimpse(blocks: Sequence[Block]) -> Sequence[Block]:
    """The first block, and of a table only the first rows."""
    if blocks and isinstance(table := blocks[0], Table) and len(table.rows) > _ROWS:
        return [replace(table, rows=table.rows[:_ROWS], note="...")]
    return blocks[:1]


def _summary(demo: Tour) -> Table:
    rows: list[list[Cell]] = []
    for comparison in filter(None, (one.comparison for one in demo.findings)):
        rules, metric = comparison.base.rules, comparison.headline[0]
        change = comparison.comparisons[0].metrics[metric]
        difference = Estimate(change.delta, change.low, change.high)
        numbers = [format_cell(x, Column("", rules.digits)) for x in (change.base, change.new)]
        numbers.append(format_cell(difference, Column("", rules.digits, signed=True)))
        rows.append([rules.title, metric, *numbers, format_p(change.p)])
    titles = ("Benchmark", "Metric", "Baseline", "Improved", "Difference", "p")
    return Table("", list(map(Column, titles)), rows, f"The commands are in {demo.script}.")


def _script(demo: Tour) -> Iterator[str]:
    yield f"# {SYNTHETIC}"
    yield "# Run these from the folder in which you ran snellen demo."
    for trial in demo.trials:
        yield f"\n# {trial.rules.title}"
        yield from map(trial.score, trial.results)
        yield trial.diagnose(next(iter(trial.results)))
        yield trial.compare(*demo.resampling)
    yield "\n# One report of them all"
    yield report_command(demo.trials, demo.report, *demo.resampling, "--note", SYNTHETIC)
