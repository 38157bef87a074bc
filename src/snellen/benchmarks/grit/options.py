"""The options of ``score``, ``check`` and ``diagnose``."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from snellen.core.errors import bad_option, shown
from snellen.core.options import SeenOnly, option
from snellen.core.source import Source

_SCORING = ("score", "diagnose")


@dataclass(frozen=True)
class GritOptions(SeenOnly):
    """What the options other than `protocol` and `seen_only` select enters the fingerprint."""

    protocol: Literal["official", "corrected"] = option(
        "official", "`corrected` mends two faults of the normals metric.", signed="never"
    )
    subset: Literal["ablation", "test"] | None = option(
        None, "Which subset to use, if TRUTH holds both.", signed="never"
    )
    normals: Source | None = option(
        None,
        "The true normal maps, if not normals/ in TRUTH.",
        signed="never",
        commands=_SCORING,
        metavar="FOLDER",
    )
    lemma_groups: Source | None = option(
        None,
        "Each lemma's concept groups, if not lemma2groups.json in TRUTH.",
        signed="never",
        commands=_SCORING,
    )
    metrics: str | None = option(
        None,
        "Print the metrics whose names match, in place of the usual tables.",
        signed="never",
        commands=("score",),
        metavar="REGEX",
    )
    metrics_file: Path | None = option(
        None,
        "Write the official metrics file here; in a folder, as SUBSET_metrics.json.",
        signed="never",
        commands=("score",),
    )

    def __post_init__(self) -> None:
        try:
            re.compile(self.metrics or "")
        except (re.error, OverflowError, RecursionError) as error:
            problem = f"{shown(self.metrics)} is not a regular expression ({error})"
            fix = r"write it as in Python, such as '^acc\.any\.agg'"
            raise bad_option("--metrics", problem, fix) from None

    def metrics_path(self, subset: str | None) -> Path | None:
        """Where the metrics file goes. A new name without a suffix is taken as a folder's."""
        path = self.metrics_file
        if path is not None and (path.is_dir() if path.exists() else not path.suffix):
            return path / f"{subset or 'grit'}_metrics.json"
        return path
