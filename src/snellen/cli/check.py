"""``snellen check``."""

from __future__ import annotations

from snellen.cli.options import json_option
from snellen.cli.output import print_blocks, print_json, print_warnings, progress
from snellen.cli.per_benchmark import Inputs, per_benchmark


@per_benchmark("check")
@json_option
def command(inputs: Inputs, as_json: bool) -> None:
    """List every fault of the predictions at once, from public data alone."""
    from snellen.api.pipeline import validate
    from snellen.core.context import Context

    context = Context(progress=progress)
    validate(inputs.rules, inputs.truth, inputs.predictions, inputs.options, context)
    if as_json:
        unscored: dict[str, object] = {
            "protocol": None,
            "signature": None,
            "metrics": {},
            "intervals": {},
        }
        name, warnings = inputs.rules.name, context.warnings
        print_json({"benchmark": name, **unscored, "warnings": warnings, "ok": True})
    else:
        print_blocks(f"{source}: no faults found" for source in inputs.predictions)
    print_warnings(context.warnings)
