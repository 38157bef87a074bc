"""Scoring each benchmark's synthetic files, and the command lines that do the same."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from snellen.api.pipeline import evaluate
from snellen.api.result import Result
from snellen.core.benchmark import AnyBenchmark
from snellen.core.context import Context
from snellen.core.hooks import DemoFiles
from snellen.core.source import Source
from snellen.demo.painter import paint_scenes


@dataclass(frozen=True, slots=True)
class Trial:
    """One benchmark's synthetic files in `folder`, and each model's result."""

    rules: AnyBenchmark
    folder: Path
    files: DemoFiles
    results: Mapping[str, Result]  # the baseline first

    @property
    def saved(self) -> list[Path]:
        """Where the results are."""
        return [_result_path(self.folder, model) for model in self.results]

    def score(self, model: str) -> str:
        """The command that makes a model's result."""
        return self._command(
            "score", model, "--name", model, "-o", _result_path(self.folder, model)
        )

    def diagnose(self, model: str) -> str:
        """The command that says why a model's score is not higher."""
        return self._command("diagnose", model)

    def compare(self, *options: object) -> str:
        """The command that compares the models."""
        return command_line("compare", *self.saved, *options)

    def _command(self, verb: str, model: str, *more: object) -> str:
        inputs = (self.files.truth, *self.files.models[model])
        return command_line(verb, self.rules.name, *inputs, *self._flags(verb), *more)

    def _flags(self, verb: str) -> Iterator[object]:
        for spec in self.rules.options.specs():
            value = self.files.options.get(spec.name)
            if value is None or value == spec.default or verb not in spec.commands:
                continue
            if isinstance(value, bool):
                yield spec.flag if value else f"--no-{spec.flag[2:]}"
            else:
                yield spec.flag
                yield ",".join(map(str, value)) if isinstance(value, tuple | list) else value


def run_trial(rules: AnyBenchmark, folder: Path, seed: int) -> Trial | None:
    """Write a benchmark's synthetic files, score its models and save their results."""
    folder.mkdir()
    files = rules.demo(folder, seed)
    if files is None:
        return None
    paint_scenes(files.scenes)
    options = rules.options.parse(files.options)
    results = {}
    for model, paths in files.models.items():
        sources = [Source.of(path, "predictions") for path in paths]
        truth = Source.of(files.truth, "truth")
        results[model] = evaluate(rules, truth, sources, options, Context(detailed=True), model)
        results[model].save(_result_path(folder, model))
    return Trial(rules, folder, files, results)


def report_command(trials: Sequence[Trial], output: Path, *options: object) -> str:
    """The command that writes a report of these trials."""
    words: list[object] = [path for trial in trials for path in trial.saved]
    for trial in trials:
        if trial.files.images:
            owner = f"{trial.rules.name}=" if len(trials) > 1 else ""
            words += ["--images", f"{owner}{trial.files.images}"]
    return command_line("report", *words, *options, "-o", output)


def command_line(*words: object) -> str:
    """A snellen command, quoted for a shell."""
    return shlex.join(["snellen", *map(str, words)])


def _result_path(folder: Path, model: str) -> Path:
    return folder / f"{model}.result"
