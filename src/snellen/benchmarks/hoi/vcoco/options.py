"""V-COCO's options."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from snellen.benchmarks.hoi.options import DiagnosisOptions
from snellen.core.errors import bad_option
from snellen.core.options import option
from snellen.core.source import Source


@dataclass(frozen=True)
class VCocoOptions(DiagnosisOptions):
    """See docs/hoi.md."""

    protocol: Literal["official"] = option("official", "The scoring rules.", signed="never")
    split: Literal["test", "val", "train", "trainval"] = option(
        "test", "Which labels to take from a folder that holds several splits.", signed="never"
    )
    instances: Source | None = option(
        None, "instances_vcoco_all_2014.json, if it is not near the labels.", signed="never"
    )
    ids: Source | None = option(
        None, "The split's .ids file, to check the labels against.", signed="never"
    )
    ap: Literal["all-points", "11-point"] = option(
        "all-points", "The recall levels of AP. 11-point is Diag-HOI's standard script."
    )
    action_scores: Source | None = option(
        None, "Detections whose scores are verb scores, for action mAP.", signed="never"
    )
    candidate_limit: int = option(
        100, "How many of an image's best predictions a fix may mend; 0 for all."
    )

    def __post_init__(self) -> None:
        if self.candidate_limit < 0:
            problem, fix = f"cannot be {self.candidate_limit}", "give a count, or 0 for all"
            raise bad_option("--candidate-limit", problem, fix)
