"""Writing the two files that a CIRR server takes."""

from __future__ import annotations

from pathlib import Path

from snellen.benchmarks.cirr.annotations import read_split
from snellen.benchmarks.cirr.embeddings import rank_embeddings
from snellen.benchmarks.cirr.options import CirrOptions
from snellen.benchmarks.cirr.records import KS
from snellen.benchmarks.cirr.submission import encode_submission
from snellen.core.context import Context
from snellen.core.source import Source
from snellen.formats.atomic import check_output, write_bytes


def write_uploads(
    root: Source, embeddings: Source, folder: Path, options: CirrOptions, context: Context
) -> dict[str, Path]:
    """Rank embeddings, and write a file for each metric that is named after them."""
    stem = Path(embeddings.name).absolute().stem
    paths = {metric: folder / f"{stem}_{metric}.json" for metric in KS}
    for path in paths.values():
        check_output(path, [embeddings.name])
    split = read_split(root, options, labels=False)
    for metric, ranked in rank_embeddings(embeddings, split, context).items():
        data = encode_submission(split, metric, ranked)
        write_bytes(paths[metric], data)
        if len(data) > options.max_bytes:
            context.warn(
                "too_large",
                f"{paths[metric]} has {len(data):,} bytes, and CIRR's server takes at most "
                f"{options.max_bytes:,}.",
            )
    return paths
