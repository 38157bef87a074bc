"""``snellen cirr``."""

from __future__ import annotations

from pathlib import Path

import click

from snellen.cli.options import json_option
from snellen.cli.retrieval import folder_option, run_rank


@click.group("cirr")
def command() -> None:
    """Turn embeddings into CIRR's upload files."""


@command.command()
@click.argument("root")
@click.argument("embeddings")
@click.option("--split", metavar="NAME", help="val, test1 or train.  [default: val]")
@click.option("--dataset-version", metavar="NAME", help="Needed if ROOT holds several.")
@folder_option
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

    options = CirrOptions(split=split, dataset_version=dataset_version)
    run_rank("cirr", write_uploads, root, embeddings, output, options, as_json)
