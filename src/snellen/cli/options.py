"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)
"""A path that click leaves unchecked: its reader, or `check_output`, says what is wrong with it."""

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object on standard output."
)
jobs_option = click.option(
    "--jobs", "-j", type=int, metavar="N", help="Share the work among N local processes."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run the work on this Dask cluster."
)
restart_option = click.option("--restart", is_flag=True, help="Do not resume an unfinished run.")
resamples_option = click.option(
    "--resamples", default=1000, show_default=True, metavar="N", help="Resamples for intervals."
)
seed_option = click.option(
    "--seed", default=0, show_default=True, metavar="N", help="The seed of the resamples."
)
slice_option = click.option(
    "--slice-by",
    multiple=True,
    metavar="NAME",
    help="Slice by this attribute of the samples, or by 'all'. May be repeated.",
)
pictures_option = click.option(
    "--pictures",
    metavar="N|all",
    help="Embed this many images, however large the report gets.  [default: up to 10 MB]",
)
link_images_option = click.option(
    "--link-images", is_flag=True, help="Link to every image in place of embedding some."
)
per_class_option = click.option(
    "--per-class", is_flag=True, help="Also print the long tables, such as per class."
)
common_option = click.option(
    "--common", is_flag=True, help="If the results' samples differ, use those that they share."
)
truth_option = click.option(
    "--truth", metavar="TRUTH", help="Score predictions files against this, in place of results."
)
threshold_option = click.option(
    "--score-threshold", type=float, metavar="X", help="Add precision, recall and F1 at this score."
)
