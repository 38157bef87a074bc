"""``snellen cirr``."""

from __future__ import annotations

from pathlib import Path

import click

from snellen.cli.options import PATH, json_option
from snellen.cli.output import note, print_json, print_warnings, progress


@click.group("cirr")
def command() -> None:
    """Turn embeddings into CIRR's upload files."""


@command.command()
@click.argument("root")
@click.argument("embeddings")
@click.option("--split", metavar="NAME", help="val, test1 or train.  [default: val]")
@click.option("--dataset-version", metavar="NAME", help="Needed if ROOT holds several.")
@click.option(
    "-o",
    "--output",
    "--out",
    type=PATH,
    default=".",
    metavar="FOLDER",
    help="Where to write.  [default: the current folder]",
)
@json_option
def rank(
    root: str,
    embeddings: str,
    split: str | None,
    dataset_version: str | None,
    output: Path,
    as_json: bool,
) -> None:
    """Rank by cosine similarity, and write both upload files.

    ROOT holds captions/ and image_splits/. EMBEDDINGS is an .npz of pair_ids, query, image_names
    and gallery. For model.npz, the files are model_recall.json and model_recall_subset.json.
    """
    from snellen.benchmarks.cirr.annotations import CirrOptions
    from snellen.benchmarks.cirr.submission import write_uploads
    from snellen.core.context import Context
    from snellen.core.source import Source

    options = CirrOptions(split=split, dataset_version=dataset_version)
    context = Context(progress=progress)
    sources = Source.of(root, "truth"), Source.of(embeddings, "embeddings")
    paths = write_uploads(*sources, output, options, context)
    if as_json:
        print_json({"benchmark": "cirr", "files": paths, "warnings": context.warnings})
    else:
        for path in paths.values():
            note(f"Wrote {path} ({path.stat().st_size:,} bytes).")
    print_warnings(context.warnings)
