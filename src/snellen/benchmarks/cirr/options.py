"""CIRR's options."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from snellen.core.options import Options, option

UPLOAD_LIMIT = 5 * 2**20


@dataclass(frozen=True)
class CirrOptions(Options):
    """Which annotations to read, and how to count."""

    protocol: Literal["hard", "soft"] = option(
        "hard",
        "hard counts only the target; soft gives each image its weight in target_soft.",
        signed="never",
    )
    split: str | None = option(
        None,
        "val, test1 or train.  [default: val, or the only split in TRUTH]",
        signed="never",  # the split that was read is signed
        metavar="NAME",
    )
    dataset_version: str | None = option(
        None,
        "Such as rc2.  [default: the one in the names of TRUTH's files]",
        signed="never",
        metavar="NAME",
    )
    max_bytes: int = option(UPLOAD_LIMIT, "The largest submission file to take.", signed="never")
    as_published: bool = option(
        False,
        "Divide by two more than the number of queries, as the official server appears to.",
        commands=("score",),
    )
