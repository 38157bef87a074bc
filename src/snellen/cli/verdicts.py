"""What ``gate`` and ``signoff`` share: a verdict as output, as files for CI and as exit status."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from snellen.cli.options import PATH
from snellen.cli.output import check_outputs, print_blocks, print_json, print_warnings
from snellen.cli.per_benchmark import ScoringCommand
from snellen.core.errors import SnellenError

if TYPE_CHECKING:
    from snellen.api.gate import Decision
    from snellen.api.stale import Form

_EXIT_STATUS = {"pass": 0, "fail": 1, "unsure": 3}
_FORMS: dict[Form, tuple[str, ...]] = {  # and the flags that name such a file
    "junit": ("--junit",),
    "markdown": ("--markdown",),
    "report": ("-o", "--output"),
}

junit_option = click.option(
    "--junit", type=PATH, metavar="FILE.xml", help="Write the checks as JUnit XML."
)
markdown_option = click.option(
    "--markdown", type=PATH, metavar="FILE.md", help="Write the tables as Markdown."
)
trust_base_option = click.option(
    "--trust-base",
    is_flag=True,
    help="BASE saw every sample, also those that it has no answer for.",
)


class VerdictCommand(ScoringCommand):
    """Withdraws earlier verdicts before anything can fail, even the reading of the flags."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from snellen.api.stale import withdraw

        if not ctx.resilient_parsing and not set(args) & set(ctx.help_option_names):
            own = {flag for param in self.params for flag in param.opts}
            named = {flag: value for flag, value in _flags_with_values(args) if flag in own}
            for form, flags in _FORMS.items():
                for flag in named.keys() & flags:
                    withdraw(Path(named[flag]), form)
        return super().parse_args(ctx, args)


def _flags_with_values(args: list[str]) -> Iterator[tuple[str, str]]:
    """Read each word as a flag with a value: ``--junit X``, ``--junit=X`` or ``-oX``."""
    for word, after in pairwise([*args, ""]):
        flag, value = word.partition("=")[::2] if word.startswith("--") else (word[:2], word[2:])
        yield flag, value or after


@dataclass(frozen=True, slots=True)
class Verdicts:
    """Where a verdict goes."""

    junit: Path | None
    markdown: Path | None
    as_json: bool
    per_class: bool

    @contextmanager
    def deciding(self, inputs: Iterable[str | None], report: Path | None = None) -> Iterator[None]:
        """Check the outputs. On a refusal, write its faults in place of the verdict."""
        from snellen.api.stale import withdraw

        try:
            check_outputs([self.junit, self.markdown, report], inputs)
            yield
        except SnellenError as error:
            for path, form in zip((self.junit, self.markdown, report), _FORMS, strict=True):
                if path:
                    withdraw(path, form, error.faults)
            raise

    def give(self, found: Decision) -> None:
        """Write the files, and print the verdict with its warnings."""
        from snellen.formats.atomic import write_text

        if self.junit:
            write_text(self.junit, found.to_junit())
        if self.markdown:
            write_text(self.markdown, found.to_markdown())
        if self.as_json:
            print_json(found.to_dict())
        else:
            print_blocks([*found.blocks(), found.base.signature], everything=self.per_class)
        print_warnings(found.warnings)

    def exit(self, found: Decision) -> NoReturn:
        """End the command with the verdict's status."""
        click.get_current_context().exit(_EXIT_STATUS[found.verdict])
