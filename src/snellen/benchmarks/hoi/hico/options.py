"""HICO-DET's options."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from snellen.benchmarks.hoi.options import DiagnosisOptions
from snellen.core.errors import bad_option
from snellen.core.options import option
from snellen.core.source import Source

_CDN_THRESHOLD = 0.7


@dataclass(frozen=True)
class HicoOptions(DiagnosisOptions):
    """See docs/hoi.md."""

    protocol: Literal["qpic", "diag-hoi", "official", "known-object", "upt"] | None = option(
        None,
        "The scoring rules.  [default: qpic; diag-hoi with --as-published, or if the truth has "
        "no no_interaction]",
        signed="never",
    )
    all_protocols: bool = option(False, "Also give every other protocol, side by side.")
    ap: Literal["11-point", "exact-tenths", "all-points"] = option(
        "11-point", "The recall levels of AP. Published numbers use 11-point."
    )
    pair_nms: bool = option(False, "Suppress repeated pairs within each class, as CDN does.")
    pair_nms_threshold: float = option(
        _CDN_THRESHOLD, "The overlap above which --pair-nms suppresses."
    )
    zero_shot: Literal["rf-uc", "nf-uc", "uo", "uv"] | None = option(
        None, "Also give mAP over this split's unseen and seen classes."
    )
    subsets: Source | None = option(
        None, "Your own lists of classes to give mAP for.", signed="never"
    )
    rare: Source | None = option(
        None, "The rare classes, if not those of the truth or of HICO-DET.", signed="never"
    )
    class_counts: Source | None = option(
        None, "Diag-HOI's sum_gts_filtered.pkl, to check the truth against.", signed="never"
    )
    object_ids: Literal["coco80", "coco91", "alphabetical"] | None = option(
        None,
        "How the predictions number objects.  [default: coco91 if records have file_name, "
        "otherwise coco80]",
        signed="never",
    )
    verb_ids: Literal["0-based", "1-based", "hoi"] | None = option(
        None,
        "How the predictions number verbs; hoi means the classes 0 to 599.  [default: 1-based "
        "if records have file_name, otherwise 0-based]",
        signed="never",
    )

    def __post_init__(self) -> None:
        if not 0 <= self.pair_nms_threshold <= 1:
            problem, fix = f"cannot be {self.pair_nms_threshold}", "give an overlap from 0 to 1"
            raise bad_option("--pair-nms-threshold", problem, fix)
        if self.pair_nms_threshold != _CDN_THRESHOLD and not self.pair_nms:
            raise bad_option("--pair-nms-threshold", "has no effect alone", "also give --pair-nms")
