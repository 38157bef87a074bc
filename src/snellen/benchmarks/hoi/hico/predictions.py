"""HICO-DET predictions: pickles, PPDM's JSON, CDN's results, MATLAB files, arrays, uploads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.hico import classes
from snellen.benchmarks.hoi.hico.ids import Numbering, check_numbering, usual_numbering
from snellen.benchmarks.hoi.hico.layouts import Listing, is_ppdm, read_indexed, read_parallel
from snellen.benchmarks.hoi.hico.matlab import read_cache
from snellen.benchmarks.hoi.hico.options import HicoOptions
from snellen.benchmarks.hoi.hico.protocols import PROTOCOLS
from snellen.benchmarks.hoi.hico.truth import HicoTruth
from snellen.benchmarks.hoi.images import find_images, image_names, warn_of_absent
from snellen.benchmarks.hoi.loading import UPLOAD_VERSION, load, pick, records_of, unwrap_upload
from snellen.benchmarks.hoi.pair_file import PairFile, read_pairs
from snellen.benchmarks.hoi.records import Guesses
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, some
from snellen.core.source import Source
from snellen.formats.json import encode_json, paused_gc
from snellen.metrics.greedy import first_to_choose
from snellen.metrics.grouping import place_in_run

UPLOAD_FORMAT = "snellen-hicodet"
_LAYOUTS = {  # what each is, and the protocols of the evaluators that its authors use
    "matlab": (
        "a MATLAB cache, as UPT, PViC and the official code use",
        ("upt", "official", "known-object"),
    ),
    "printed": ("a results file as CDN and GEN-VLKT write it", ("qpic",)),
}
_ENOUGH_TO_MISS = 1000  # predictions, among which a model that scores no_interaction has some


@dataclass(frozen=True, slots=True, eq=False)
class HicoPredictions:
    """One model's triplets, by image and in the file's order, and its pairs if given."""

    guesses: Guesses
    pairs: PairFile | None
    from_matlab: bool  # so that x2 and y2 count from 0


@dataclass(frozen=True, slots=True, eq=False)
class _PredictionFile:
    source: Source
    names: Sequence[str]  # empty if the records name no images
    records: int
    listing: Listing
    numbering: Numbering
    layout: str = ""  # a key of `_LAYOUTS`, if the layout shows which evaluator it was made for


def looks_like_predictions(head: str) -> bool:
    """Whether a file's start is that of HICO-DET predictions."""
    many_boxes = "predictions" in head and "bbox" in head and "annotations" not in head
    parallel = "boxes_h" in head and "score" in head
    return "hoi_prediction" in head or many_boxes or parallel or UPLOAD_FORMAT in head


def read_predictions(
    sources: Sequence[Source], truth: HicoTruth, options: HicoOptions, context: Context
) -> HicoPredictions:
    """Read a file, or several that each hold some of the images."""
    parts, layouts, seen = [], {}, np.zeros(len(truth.images), np.bool_)
    with Faults() as faults:
        for file in _read_all(sources, options, faults):
            with faults.catching():
                parts.append(_joined(file, truth, seen, context))
                layouts[file.layout] = file.source
    if "matlab" in layouts and len(layouts) > 1:
        problem = "counts its pixels as a MATLAB cache does, and the other files do not"
        raise InputError(
            layouts["matlab"], "", problem, "give the files of one run", code="bad_layout"
        )
    _warn_of_layout(layouts, truth, context)
    guesses = Guesses.join(parts).by_image()
    _warn(guesses, truth, context)
    pairs = None if options.pairs is None else _pairs(options.pairs, truth, options, context)
    return HicoPredictions(guesses, pairs, "matlab" in layouts)


def to_upload(sources: Sequence[Source], options: HicoOptions) -> bytes:
    """Write predictions in the JSON upload form: every triplet in its order, with our ids."""
    with Faults() as faults:
        files = list(_read_all(sources, options, faults))
    form = {"format": UPLOAD_FORMAT, "version": UPLOAD_VERSION}
    form |= {"layout": "matlab"} if any(file.layout == "matlab" for file in files) else {}
    return encode_json(form | {"images": [image for file in files for image in _uploaded(file)]})


def _read_all(
    sources: Sequence[Source], options: HicoOptions, faults: Faults
) -> Iterator[_PredictionFile]:
    if cache := read_cache(sources, looks_like_predictions):
        listing, images = cache
        yield _PredictionFile(sources[0], [], images, listing, Numbering(verbs="hoi"), "matlab")
        return
    for given in sources:
        file = None
        with faults.catching(), paused_gc():
            file = _parse(pick(given, looks_like_predictions, "HICO-DET predictions"), options)
        if file is not None:
            yield file


def _parse(source: Source, options: HicoOptions) -> _PredictionFile:
    with Faults() as faults:
        loaded = load(source, tables=True)
        value = unwrap_upload(source, loaded, UPLOAD_FORMAT, "images")
        printed = value if isinstance(value, Mapping) and "preds" in value else {"preds": value}
        records = records_of(source, printed["preds"], "a list of images", faults)
        names, records = image_names(records, required=False)
        if not names and "gts" in printed:
            truths = records_of(source, printed["gts"], "a list of images", faults)
            names = image_names(truths, required=False)[0] if len(truths) == len(records) else []
        if records.has("hoi_prediction"):
            listing = read_indexed(records, "predictions", "hoi_prediction", scored=True)
        elif records.has("boxes_h") or not len(records):
            listing = read_parallel(records, scored=True)
        else:
            problem = "has no record with hoi_prediction, or with boxes_h"
            fix = "give HICO-DET predictions; docs/hoi.md has the layouts"
            if records.has("box_pairs"):
                fix = "this is a pair file: give it with --pairs, and the triplets as PRED"
            raise InputError(source, "", problem, fix, code="bad_layout")
        numbering = usual_numbering(listing, ppdm=is_ppdm(records))
        if value is loaded:  # the upload form fixes its own ids
            if listing.objects is None and options.verb_ids == "1-based" and len(listing.triplets):
                problem = "gives classes, not verbs, so --verb-ids does not apply"
                fix = "number the classes from 0 to 599, and leave out --verb-ids"
                raise InputError(source, "", problem, fix, code="wrong_id_space")
            verbs = numbering.verbs if listing.objects is None else options.verb_ids
            numbering = Numbering(options.object_ids or numbering.objects, verbs or numbering.verbs)
        check_numbering(listing, numbering, stated=bool(options.object_ids and options.verb_ids))
    layout = "printed" if printed is value else ""
    if isinstance(loaded, Mapping) and value is not loaded and loaded.get("layout") == "matlab":
        layout = "matlab"
    listing = replace(listing, boxes=None, links=None)
    return _PredictionFile(source, names, len(records), listing, numbering, layout)


def _joined(
    file: _PredictionFile, truth: HicoTruth, seen: NDArray[np.bool_], context: Context
) -> Guesses:
    if file.names or not file.records:
        place = find_images(file.source, file.names, truth.images, context)
    else:
        place = _by_position(file, truth, context)
    repeated = place[(place >= 0) & (~first_to_choose(place) | seen[place])]
    if len(repeated):
        names = list(dict.fromkeys(truth.images[image] for image in repeated.tolist()))
        problem = f"has a second record for {counted(len(names), 'image')}: {some(names, 3)}"
        fix = "keep one record an image; a distributed sampler's padding repeats a few"
        raise InputError(file.source, "", problem, fix, code="duplicate_image")
    seen[place[place >= 0]] = True
    rows = file.listing.triplets
    labels, order = file.numbering.labels(file.listing), place_in_run(rows.image).astype(np.int32)
    image = place[rows.image]
    return Guesses(image, rows.human, rows.thing, labels, rows.score, rows.action_score, order)


def _by_position(file: _PredictionFile, truth: HicoTruth, context: Context) -> NDArray[np.int32]:
    if file.layout == "matlab" and file.records == len(truth.images):
        published = [name for name in truth.images if "HICO_test2015_" in name]
        if published != sorted(published):
            message = (
                f"{file.source} names no images, so its cells are taken in the truth's order, but "
                "that is not HICO-DET's own. Unless the cache was made from this truth, give "
                "instances_test2015.json as it is published."
            )
            context.warn("joined_by_position", message)
        return np.arange(file.records, dtype=np.int32)
    for protocol in PROTOCOLS.values():
        images = np.flatnonzero(protocol.images(truth.triplets, len(truth.images)))
        if len(images) == file.records:
            message = (
                f"{file.source} names no images, so its records are taken in the truth's order."
            )
            context.warn("joined_by_position", message)
            return images.astype(np.int32)
    problem = (
        f"names no images, and has {counted(file.records, 'record')} where the truth has "
        f"{counted(len(truth.images), 'image')}"
    )
    fix = "give each record a filename"
    if file.layout == "matlab":
        fix = "give instances_test2015.json as the truth: it lists all 9,658 images, in their order"
    raise InputError(file.source, "", problem, fix, code="missing_image_id")


def _warn_of_layout(layouts: Mapping[str, Source], truth: HicoTruth, context: Context) -> None:
    running = truth.protocols[0].name
    for layout, (what, usual) in _LAYOUTS.items():
        if layout in layouts and not any(one.name in usual for one in truth.protocols):
            context.warn(
                "other_protocol",
                f"{layouts[layout]} is {what}, but it was scored under {running}, which gives "
                "another number. To compare with their papers, use --protocol "
                f"{' or '.join(usual[:2])}.",
            )


def _warn(guesses: Guesses, truth: HicoTruth, context: Context) -> None:
    per_image = np.bincount(guesses.image, minlength=len(truth.images))
    absent = truth.scored & (per_image == 0)
    warn_of_absent(absent, truth.images, context, "images_without_predictions", "predictions")
    if unlisted := np.count_nonzero(guesses.label < 0):
        context.warn(
            "unknown_category",
            f"Left out {unlisted:,} of {counted(len(guesses), 'prediction')}, which are not a "
            "person with one of the 600 classes.",
        )
    for protocol in truth.protocols:
        if protocol.limit and (crowded := np.count_nonzero(per_image > protocol.limit)):
            context.warn(
                "over_limit",
                f"{protocol.name} keeps the best {protocol.limit} predictions of an image, which "
                f"cuts some from {counted(crowded, 'image')}.",
            )
    _warn_of_no_interaction(guesses, truth, context)
    given = ~np.isnan(guesses.action_score)
    if given.any() and not given.all():
        context.warn(
            "partial_action_scores", "Only some files have action_score, so it is not used."
        )


def _warn_of_no_interaction(guesses: Guesses, truth: HicoTruth, context: Context) -> None:
    """Predictions that were filtered for Diag-HOI lose 80 classes under the other protocols."""
    protocol, labels = truth.protocols[0], guesses.label[guesses.label >= 0]
    idle = classes.VERB_OF == classes.NO_INTERACTION
    if protocol.no_interaction and len(labels) >= _ENOUGH_TO_MISS and not idle[labels].any():
        context.warn(
            "lacks_no_interaction",
            f"No prediction has the verb no_interaction, so {protocol.name} scores those classes "
            "0; --protocol diag-hoi leaves them out.",
        )


def _pairs(source: Source, truth: HicoTruth, options: HicoOptions, context: Context) -> PairFile:
    judged = PROTOCOLS["diag-hoi"].images(truth.triplets, len(truth.images))
    file = read_pairs(source, truth.images, judged, context, labelled=True)
    numbering = Numbering(options.object_ids or "coco80")
    kinds = numbering.kinds(file.pairs.kind)
    if (kinds < 0).any():
        row = int(kinds.argmin())
        problem = f"o_label is {file.pairs.kind[row]}, which is not a {numbering.objects} id"
        fix = "number the objects from 0 to 79 in COCO's order, or pass --object-ids"
        raise InputError(
            source, truth.images[file.pairs.image[row]], problem, fix, code="wrong_id_space"
        )
    return replace(file, pairs=replace(file.pairs, kind=kinds))


def _uploaded(file: _PredictionFile) -> list[dict[str, object]]:
    rows = file.listing.triplets
    subjects, objects, verbs = file.numbering.decode(file.listing)
    columns: dict[str, np.ndarray] = {
        "boxes_h": rows.human,
        "boxes_o": rows.thing,
        "subject": subjects,
        "object": objects,
        "verb": verbs,
        "score": rows.score,
    }
    if not np.isnan(rows.action_score).any():
        columns["action_score"] = rows.action_score
    bounds = np.searchsorted(rows.image, np.arange(file.records + 1)).tolist()
    return [
        ({"filename": file.names[record]} if file.names else {})
        | {key: column[start:stop] for key, column in columns.items()}
        for record, (start, stop) in enumerate(pairwise(bounds))
    ]
