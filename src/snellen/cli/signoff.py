"""``snellen signoff``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from snellen.cli.model_options import model_flags
from snellen.cli.options import (
    PATH,
    jobs_option,
    json_option,
    link_images_option,
    per_class_option,
    pictures_option,
    resamples_option,
    scheduler_option,
    seed_option,
)
from snellen.cli.output import note, print_warnings, progress
from snellen.cli.verdicts import (
    VerdictCommand,
    Verdicts,
    junit_option,
    markdown_option,
    trust_base_option,
)


@click.command("signoff", cls=VerdictCommand)
@click.argument("base")
@click.argument("new")
@click.option(
    "--images", type=PATH, metavar="DIR", help="The images to run models on, and to show."
)
@click.option("--truth", metavar="TRUTH", help="Labels in any layout, if you have them.")
@click.option("--rules", metavar="FILE", help="A gate's rules, in place of the default ones.")
@click.option("-o", "--output", type=PATH, metavar="REPORT.html", help="Write a report.")
@pictures_option
@link_images_option
@click.option(
    "--score-threshold",
    default=0.5,
    show_default=True,
    metavar="X",
    help="The score at which your application cuts.",
)
@click.option("--new-threshold", type=float, metavar="X", help="Cut NEW at this score instead.")
@click.option(
    "--runs", type=PATH, metavar="DIR", help="Keep the runs here.  [default: ~/.cache/snellen/runs]"
)
@trust_base_option
@junit_option
@markdown_option
@resamples_option
@seed_option
@per_class_option
@json_option
@jobs_option
@scheduler_option
@model_flags
def command(base: str, new: str, output: Path | None, benchmark: str, **given: Any) -> None:
    """Say whether a converted detector may ship, and if not, what broke.

    BASE and NEW are each a model, as `run detector` takes one, or a predictions file. Runs are
    kept, so a second call is quick. Exit status: 0 pass, 1 fail, 3 unsure.

    With --truth, AP may drop 0.01, and precision and recall at the threshold 0.02. Without it,
    NEW must keep 90% of BASE's detections at the threshold, and may gain 10%.
    """
    from snellen.analysis.resampling import Bootstrap
    from snellen.api.report import ReportOptions
    from snellen.api.signoff import make_job, run_signoff
    from snellen.core.context import Context
    from snellen.core.workers import Workers

    take, rules, trust_base = given.pop, given.pop("rules"), given.pop("trust_base")
    verdicts = Verdicts(take("junit"), take("markdown"), take("as_json"), take("per_class"))
    with verdicts.deciding([base, new, rules, given["truth"]], output):
        bootstrap = Bootstrap(take("resamples"), take("seed"), progress=progress)
        context = Context(workers=Workers(take("jobs"), take("scheduler")), progress=progress)
        shows = ReportOptions(pictures=take("pictures"), link_images=take("link_images"))
        inputs = take("truth"), take("images"), take("runs")
        job = make_job(
            benchmark, given, *inputs, take("score_threshold"), take("new_threshold"), note
        )
        found = run_signoff(base, new, job, rules, output, shows, bootstrap, context, trust_base)
        verdicts.give(found)
    print_warnings(context.warnings)
    if output:
        note(f"Wrote {output}.")
    verdicts.exit(found)
