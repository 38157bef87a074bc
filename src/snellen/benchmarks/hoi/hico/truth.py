"""HICO-DET's labels: test_hico.json, Diag-HOI's pickles, fredzzhang's instances, CDN's gts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from snellen.benchmarks.hoi.hico import class_lists, classes
from snellen.benchmarks.hoi.hico.ids import described, fitting_numbering, usual_numbering
from snellen.benchmarks.hoi.hico.layouts import Listing, is_ppdm, read_indexed, read_parallel
from snellen.benchmarks.hoi.hico.options import HicoOptions
from snellen.benchmarks.hoi.hico.protocols import PROTOCOLS, HicoProtocol
from snellen.benchmarks.hoi.hico.zero_shot import unseen_classes
from snellen.benchmarks.hoi.images import image_names
from snellen.benchmarks.hoi.loading import beside, load, pick, records_of
from snellen.benchmarks.hoi.records import Boxes, TrueTriplets
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, some
from snellen.core.source import Source
from snellen.formats.ids import image_stem
from snellen.formats.json import paused_gc
from snellen.metrics.arrays import Flags, Index

_FIX = "give test_hico.json, instances_test2015.json or Diag-HOI's gt_wo_nointer.pkl"


@dataclass(frozen=True, slots=True, eq=False)
class HicoTruth:
    """All the labels in a file, and the protocols that are to be applied to them."""

    images: Sequence[str]
    triplets: TrueTriplets
    boxes: Boxes
    subsets: Mapping[str, Index]  # such as "rare", "unseen" or "subset.NAME", to their classes
    protocols: Sequence[HicoProtocol]  # the main one first

    @property
    def scored(self) -> Flags:
        """The images that any of the protocols scores."""
        each = [protocol.images(self.triplets, len(self.images)) for protocol in self.protocols]
        return np.asarray(np.any(each, axis=0))


def looks_like_truth(head: str) -> bool:
    """Whether a file's start is that of HICO-DET labels."""
    instances = re.search(r'"(annotation|filenames|correspondence)"\s*:\s*\[', head)
    parallel = "boxes_h" in head and "verb" in head and "score" not in head
    return "hoi_annotation" in head or bool(instances) or parallel


def read_truth(given: Source, options: HicoOptions, context: Context) -> HicoTruth:
    """Read the labels, with the companions that lie beside Diag-HOI's."""
    source = pick(given, looks_like_truth, "HICO-DET's labels")
    with paused_gc(), Faults() as faults:
        value = load(source)
        names, listing, ppdm = _listing(source, value, faults)
        triplets, boxes = _triplets(listing, ppdm)
        _refuse_repeated_names(source, names)
    full = classes.NO_INTERACTION in classes.VERB_OF[triplets.label]

    def companion(name: str) -> Source | None:
        return None if full or ppdm else beside(given, source, [name])

    counts = options.class_counts or companion("sum_gts_filtered.pkl")
    if counts is not None:
        _check_counts(counts, triplets, context)
    subsets = _rare_split(source, value, options.rare or companion("rare_triplets.pkl"), context)
    if options.rare is None and (others := companion("non_rare_triplets.pkl")):
        subsets["non_rare"] = class_lists.read_class_list(others, context)
    if options.zero_shot is not None:
        unseen = unseen_classes(options.zero_shot)
        subsets |= {"unseen": unseen, "seen": class_lists.complement(unseen)}
    if options.subsets is not None:
        own = class_lists.read_subsets(options.subsets)
        subsets |= {f"subset.{name}": own[name] for name in sorted(own)}
    truth = HicoTruth(names, triplets, boxes, subsets, _protocols(source, options, full))
    if not truth.protocols[0].images(triplets, len(names)).any():
        problem = "has only no_interaction, which the diag-hoi protocol leaves out"
        raise InputError(source, "", problem, "choose another --protocol", code="wrong_protocol")
    _warn(truth, context)
    return truth


def _listing(source: Source, value: object, faults: Faults) -> tuple[list[str], Listing, bool]:
    if isinstance(value, Mapping) and "gts" in value:
        value = value["gts"]
    if isinstance(value, Mapping) and "annotation" in value:
        value = _instance_records(source, value)
    records = records_of(source, value, "a list of images", faults)
    if not (records.has("hoi_annotation") or records.has("boxes_h")):
        raise InputError(source, "", "holds no HICO-DET labels", _FIX, code="bad_layout")
    names, records = image_names(records, required=True)
    if records.has("hoi_annotation"):
        listing = read_indexed(records, "annotations", "hoi_annotation", scored=False)
    else:
        listing = read_parallel(records, scored=False)
    if not len(listing.triplets):
        raise InputError(source, "", "holds no true triplet", _FIX, code="empty_truth")
    return names, listing, is_ppdm(records)


def _instance_records(source: Source, file: Mapping[str, object]) -> list[dict[str, object]]:
    names, entries = file.get("filenames"), file["annotation"]
    if not (isinstance(names, list) and isinstance(entries, list) and len(names) == len(entries)):
        problem = "needs the lists filenames and annotation, of one length"
        raise InputError(source, "", problem, _FIX, code="bad_layout")
    records = records_of(source, entries, "a list", Faults())
    keys = ("boxes_h", "boxes_o", "hoi")
    return [
        {"filename": name} | {key: entry.get(key) for key in keys}
        for name, entry in zip(names, records.rows, strict=True)
    ]


def _triplets(listing: Listing, ppdm: bool) -> tuple[TrueTriplets, Boxes]:
    """In labels every triplet has a class, so the ids show how they are numbered."""
    numbering, _, _ = fitting_numbering(listing, usual_numbering(listing, ppdm=ppdm))
    labels, rows = numbering.labels(listing), listing.triplets
    listing.blame.add(
        labels < 0,
        lambda row: f"has {described(listing, row)}, which is no HICO-DET class",
        _FIX,
        "wrong_id_space",
    )
    listing.blame.faults.raise_any()
    if listing.boxes is not None and listing.links is not None:
        kinds = numbering.kinds(listing.boxes.kind)
        boxes = Boxes(listing.boxes.image, kinds, listing.boxes.box).take(kinds >= 0)
        pair = listing.links[0] * len(kinds) + listing.links[1]
    else:
        objects = classes.OBJECT_OF[labels]
        humans = Boxes(rows.image, np.full_like(objects, classes.PERSON), rows.human)
        boxes = Boxes.join([humans, Boxes(rows.image, objects, rows.thing)]).by_image()
        pair = _numbered(rows.image, objects, rows.human, rows.thing)
    return TrueTriplets(rows.image, rows.human, rows.thing, labels, pair), boxes


def _numbered(*columns: np.ndarray) -> Index:
    """A number for each row, equal where all columns are."""
    table = np.column_stack(columns) + 0.0
    order = np.lexsort(table.T)
    numbers = np.zeros(len(table), np.intp)
    numbers[order[1:]] = np.cumsum((table[order[1:]] != table[order[:-1]]).any(axis=1))
    return numbers


def _refuse_repeated_names(source: Source, names: Sequence[str]) -> None:
    repeated = [name for name, count in Counter(map(image_stem, names)).items() if count > 1]
    if repeated:
        problem = f"lists {counted(len(repeated), 'image')} more than once: {some(repeated, 3)}"
        raise InputError(source, "", problem, "keep one record an image", code="duplicate_image")


def _rare_split(
    source: Source, value: object, listed: Source | None, context: Context
) -> dict[str, Index]:
    if listed is not None:
        rare = class_lists.read_class_list(listed, context)
    elif isinstance(value, Mapping) and "rare" in value:
        rare = class_lists.labels_of(source, value["rare"])
    else:
        rare = np.flatnonzero(classes.RARE)
    return {"rare": rare, "non_rare": class_lists.complement(rare)}


def _check_counts(source: Source, triplets: TrueTriplets, context: Context) -> None:
    stated = class_lists.read_class_counts(source)
    actual = np.bincount(PROTOCOLS["diag-hoi"].truths(triplets).label, minlength=len(stated))
    differing = np.flatnonzero((stated != actual) & (classes.VERB_OF != classes.NO_INTERACTION))
    if len(differing):
        first = differing[0]
        context.warn(
            "class_counts_differ",
            f"{source} disagrees with the labels on {counted(len(differing), 'class', 'classes')} "
            f"({classes.NAMES[first]}: {stated[first]} against {actual[first]}). The labels' "
            "counts are used; Diag-HOI would use the file's.",
        )


def _protocols(source: Source, options: HicoOptions, full: bool) -> list[HicoProtocol]:
    name = options.protocol or ("qpic" if full and not options.as_published else "diag-hoi")
    if not full and (name != "diag-hoi" or options.all_protocols):
        problem = "has no no_interaction triplets, so only the diag-hoi protocol can be scored"
        fix = "for the other protocols give test_hico.json or instances_test2015.json"
        raise InputError(source, "", problem, fix, code="wrong_protocol")
    others = [one for one in PROTOCOLS.values() if options.all_protocols and one.name != name]
    return [PROTOCOLS[name], *others]


def _warn(truth: HicoTruth, context: Context) -> None:
    rows = truth.triplets
    if any(protocol.known_objects for protocol in truth.protocols):
        context.warn(
            "known_from_boxes",
            "Known-Object takes each image's known objects from the true boxes. The MATLAB "
            "evaluator takes them from the image-level labels in anno.mat, so it can differ.",
        )
    lacks_empty_images = len(np.unique(rows.image)) == len(truth.images)
    if lacks_empty_images and any(protocol.empty_images for protocol in truth.protocols):
        context.warn(
            "not_comparable",
            "The truth has no images without pairs, of which the test set has 112, so official "
            "and known-object are not comparable with published numbers. "
            "instances_test2015.json has them.",
        )
    distinct = int(_numbered(rows.image, rows.label, rows.human, rows.thing).max()) + 1
    if repeats := len(rows) - distinct:
        context.warn(
            "identical_truths",
            f"The truth repeats {counted(repeats, 'triplet')} exactly. A repeat counts, and no "
            "prediction can match it.",
        )
