"""``snellen check``."""

from __future__ import annotations

from snellen.cli.options import json_option
from snellen.cli.output import print_outcome, progress
from snellen.cli.per_benchmark import Inputs, per_benchmark


@per_benchmark("check")
@json_option
def command(inputs: Inputs, as_json: bool) -> None:
    """List every fault of the predictions at once, from public data alone.

    Without PRED, audit the labels of a detection data set.
    """
    from snellen.api.pipeline import validate
    from snellen.core.context import Context

    context = Context(progress=progress)
    validate(inputs.rules, inputs.truth, inputs.predictions, inputs.options, context)
    unscored: dict[str, object] = {
        "protocol": None,
        "signature": None,
        "metrics": {},
        "intervals": {},
    }
    but = ", but see the warnings" if context.warnings else ""
    lines = (f"{source}: no faults found{but}" for source in inputs.predictions or [inputs.truth])
    summary = {"benchmark": inputs.rules.name, **unscored, "ok": True}
    print_outcome(summary, lines, context.warnings, as_json)
