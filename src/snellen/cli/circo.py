"""``snellen circo``."""

from __future__ import annotations

from pathlib import Path

import click

from snellen.cli.options import json_option
from snellen.cli.retrieval import folder_option, run_rank


@click.group("circo")
def command() -> None:
    """Turn embeddings into CIRCO's upload file."""


@command.command()
@click.argument("root")
@click.argument("embeddings")
@click.option("--split", metavar="NAME", help="val or test, if ROOT is a folder.  [default: val]")
@folder_option
@json_option
def rank(root: str, embeddings: str, split: str | None, output: Path, as_json: bool) -> None:
    """Rank by cosine similarity, and write the upload file.

    ROOT is annotations/test.json, or CIRCO's folder. EMBEDDINGS is an .npz of pair_ids, query,
    image_names and gallery. For model.npz, the file is model_ranking.json.
    """
    from snellen.benchmarks.circo.files import CircoOptions, write_upload

    run_rank("circo", write_upload, root, embeddings, output, CircoOptions(split=split), as_json)
