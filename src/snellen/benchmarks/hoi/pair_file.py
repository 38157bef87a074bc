"""Diag-HOI's pair files: each image's box pairs, before any verb is chosen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from snellen.benchmarks.hoi.fields import Fields
from snellen.benchmarks.hoi.images import FILE_KEYS, find_images, image_names, warn_of_absent
from snellen.benchmarks.hoi.loading import load, pick, records_of
from snellen.benchmarks.hoi.records import BoxPairs
from snellen.core.context import Context
from snellen.core.errors import Faults, counted
from snellen.core.source import Source
from snellen.formats.json import paused_gc
from snellen.metrics.arrays import Flags
from snellen.metrics.greedy import first_to_choose


@dataclass(frozen=True, slots=True, eq=False)
class PairFile:
    """The predicted pairs on the images where pairs are judged."""

    pairs: BoxPairs
    judged: Flags  # (images,)
    listed: Flags  # (images,), judged, and the file has a record for it

    @property
    def columns(self) -> dict[str, Flags]:
        """What the evidence keeps about each image."""
        return {"pairs_judged": self.judged, "pairs_listed": self.listed}


def read_pairs(
    given: Source, images: Sequence[str], judged: Flags, context: Context, *, labelled: bool
) -> PairFile:
    """Read a pair file. Only `labelled` pairs have `o_label` and may have `hoi_score_inter`."""
    source = pick(given, lambda head: "box_pairs" in head, "the box pairs")
    with paused_gc(), Faults() as faults:
        records = records_of(source, load(source), "a list of images with box_pairs", faults)
        names, records = image_names(
            records, FILE_KEYS if labelled else ["image_id"], required=True
        )
        pairs = _pairs(records, labelled)
        del records
    place = find_images(source, names, images, context)
    first = first_to_choose(place)
    if repeats := np.count_nonzero(~first & (place >= 0)):
        message = f"{source}: left out {counted(repeats, 'record')} of images that came before."
        context.warn("duplicate_image", message)
    listed = judged & np.isin(np.arange(len(images)), place)
    warn_of_absent(judged & ~listed, images, context, "missing_pairs", "record in the pair file")
    image = np.where(first & judged[place], place, -1)[pairs.image]
    return PairFile(replace(pairs, image=image).by_image(), judged, listed)


def _pairs(records: Fields, labelled: bool) -> BoxPairs:
    pairs, counts = records.nested("box_pairs")
    has_scores = labelled and pairs.has("hoi_score_inter")
    pairs = pairs.preloaded(
        ["o_label"] * labelled + ["hoi_score_inter"] * has_scores, ["h_box", "o_box"]
    )
    return BoxPairs(
        np.repeat(np.arange(len(records)), counts),
        pairs.numbers("h_box", 4),
        pairs.numbers("o_box", 4),
        pairs.integers("o_label") if labelled else np.zeros(len(pairs), np.int64),
        pairs.numbers("hoi_score_inter") if has_scores else np.full(len(pairs), np.nan),
    )
