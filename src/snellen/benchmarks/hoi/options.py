"""The options that both data sets have."""

from __future__ import annotations

from dataclasses import dataclass

from snellen.core.options import Options, option
from snellen.core.source import Source


@dataclass(frozen=True)
class DiagnosisOptions(Options):
    """These change only the diagnosis. `score` takes them for the result that it saves."""

    as_published: bool = option(False, "Diagnose as Diag-HOI does, with its bugs.")
    pairs: Source | None = option(
        None, "The detector's box pairs, for pair recall and precision.", signed="never"
    )
