"""What ``gate`` and ``signoff`` share: a verdict as output, as files for CI and as exit status."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from snellen.cli.options import PATH
from snellen.cli.output import check_outputs, print_blocks, print_json, print_warnings
from snellen.core.errors import SnellenError

if TYPE_CHECKING:
    from snellen.api.gate import Decision

_EXIT_STATUS = {"pass": 0, "fail": 1, "unsure": 3}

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


@dataclass(frozen=True, slots=True)
class Verdicts:
    """Where a verdict goes."""

    junit: Path | None
    markdown: Path | None
    as_json: bool
    per_class: bool

    @contextmanager
    def deciding(self, inputs: Iterable[str | None], *others: Path | None) -> Iterator[None]:
        """On a refusal, replace an earlier run's files, which CI would show as this verdict."""
        from snellen.formats.atomic import write_text
        from snellen.render.junit import JunitCase, to_junit
        from snellen.render.markdown import to_markdown

        check_outputs([self.junit, self.markdown, *others], inputs)
        try:
            yield
        except SnellenError as error:
            faults = error.faults
            if self.junit:
                cases = [
                    JunitCase("gate", one.code, str(one), "error", "refused") for one in faults
                ]
                write_text(self.junit, to_junit("snellen gate", cases, {}))
            if self.markdown:
                lines = ["The gate could not decide.", *map(str, faults)]
                write_text(self.markdown, to_markdown(lines))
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
