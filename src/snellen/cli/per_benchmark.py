"""Commands of the form ``VERB BENCHMARK TRUTH PRED...``, with each benchmark's own options."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from snellen.api.registry import BUILT_IN, benchmark_names, find_benchmark
from snellen.core.source import Source

if TYPE_CHECKING:
    from snellen.core.benchmark import AnyBenchmark
    from snellen.core.options import Options, OptionSpec


@dataclass(frozen=True, slots=True)
class Inputs:
    """What such a command was given, besides its own options."""

    rules: AnyBenchmark
    truth: Source
    predictions: Sequence[Source]
    options: Options


def per_benchmark(verb: str) -> Callable[[Callable[..., None]], click.Group]:
    """Make a group from a function that takes `Inputs` and then its own click options."""
    return lambda function: _PerBenchmark(verb, click.command(verb)(function))


class _PerBenchmark(click.Group):
    def __init__(self, verb: str, template: click.Command) -> None:
        metavar = "BENCHMARK TRUTH PRED..."
        epilog = f"For the options, run: snellen {verb} BENCHMARK --help"
        super().__init__(verb, help=template.help, subcommand_metavar=metavar, epilog=epilog)
        self._verb, self._template = verb, template

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = next((word for word in args if word in BUILT_IN), None)
        if named and args[0].startswith("-"):  # options may stand before the benchmark's name
            args.remove(named)
            args.insert(0, named)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return benchmark_names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        rules = find_benchmark(cmd_name)
        specs = [spec for spec in rules.options.specs() if self._verb in spec.commands]

        def call(truth: str, pred: Sequence[str], **given: Any) -> None:
            options = rules.options.parse({spec.name: given.pop(spec.name) for spec in specs})
            sources = [Source.of(path, "predictions") for path in pred]
            inputs = Inputs(rules, Source.of(truth, "truth"), sources, options)
            ctx.invoke(self._template, inputs=inputs, **given)

        pred = click.Argument(["pred"], nargs=-1, required=self._verb != "check")
        arguments = [click.Argument(["truth"]), pred]
        return click.Command(
            cmd_name,
            callback=call,
            params=[*arguments, *map(click_option, specs), *self._template.params],
            help=f"{self._template.help}\n\n{rules.usage}",
            short_help=rules.title,
        )


class ScoringCommand(click.Command):
    """A command with ``--benchmark``, which also takes the flags that `score` has for that one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = [part for word in args for part in word.split("=", 1)]
        named = [after for word, after in pairwise(words) if word == "--benchmark"]
        own = {param.name for param in self.params}
        specs = find_benchmark(named[-1] if named else "coco").options.specs()
        choice = click.Option(
            ["--benchmark"], default="coco", show_default=True, help="The rules for --truth."
        )
        flags = [click_option(s) for s in specs if "score" in s.commands and s.name not in own]
        ctx.meta[__name__] = [choice, *flags]
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        *own, helping = super().get_params(ctx)
        return [*own, *ctx.meta.get(__name__, ()), helping]


def click_option(spec: OptionSpec) -> click.Option:
    """The flag of a benchmark's option. Its value stays text, or None, for `Options.parse`."""
    if spec.type is bool:
        flags = f"{spec.flag}/--no-{spec.flag[2:]}" if spec.default is True else spec.flag
        return click.Option([flags, spec.name], is_flag=True, default=None, help=spec.help)
    default = ",".join(map(str, spec.default)) if isinstance(spec.default, tuple) else spec.default
    kinds = {int: "N", float: "X", Source: "FILE", Path: "PATH"}
    metavar = f"[{'|'.join(spec.choices)}]" if spec.choices else kinds.get(spec.type, "TEXT")
    described = spec.help if default in (None, "") else f"{spec.help}  [default: {default}]"
    return click.Option([spec.flag, spec.name], metavar=spec.metavar or metavar, help=described)
