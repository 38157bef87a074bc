"""Taking back an earlier run's verdict, so that CI cannot show it for a run that gave none."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeAlias

from snellen.core.errors import Fault, InputError
from snellen.formats.atomic import is_stream, write_text
from snellen.formats.earlier import NO_VERDICT, holds_verdict
from snellen.formats.guard import unguarded

Form: TypeAlias = Literal["junit", "markdown", "report"]
_UNFINISHED = Fault("unfinished", "", "", "the run ended without a verdict", "see the job's log")


@unguarded()  # the notice is not yet this job's output, which could still turn out to be an input
def withdraw(path: Path, form: Form, faults: Sequence[Fault] = ()) -> None:
    """Put a notice in place of an earlier verdict, or remove an earlier report.

    The `faults` of a refusal are also written where there is nothing yet. Any other file stays,
    since a run that ends early does not know all of its inputs.
    """
    with suppress(OSError, InputError):  # an output that cannot be written is refused elsewhere
        if is_stream(path) or not path.exists() or not path.stat().st_size:
            if faults and form != "report":
                write_text(path, _notice(form, faults))
        elif holds_verdict(path):
            if form == "report":
                path.resolve().unlink()
                return
            try:
                write_text(path, _notice(form, faults or [_UNFINISHED]))
            except InputError:  # as on a full disk
                path.unlink()


def _notice(form: Form, faults: Sequence[Fault]) -> str:
    from snellen.render.junit import JunitCase, to_junit
    from snellen.render.markdown import to_markdown

    if form == "markdown":
        return to_markdown([NO_VERDICT, *map(str, faults)])
    cases = [JunitCase("gate", one.code, str(one), "error", "refused") for one in faults]
    return to_junit("snellen gate", cases, {})
