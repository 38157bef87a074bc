"""From two models or predictions files, and perhaps a truth, to what a sign-off judges."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from snellen.analysis.pairing import align
from snellen.analysis.signoff import TwoRuns
from snellen.api.mixups import explaining_mixups
from snellen.api.pipeline import model_name, summarise
from snellen.api.run import Run
from snellen.api.run_detector import DetectorRun, run_detector
from snellen.core.benchmark import AnyBenchmark, Scorecard
from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option
from snellen.core.evidence import text_column
from snellen.core.options import Options
from snellen.core.source import Source
from snellen.datasets.options import FileOptions
from snellen.datasets.predictions import read_predictions
from snellen.datasets.records import Predictions
from snellen.datasets.unlabelled import read_alone, stand_in
from snellen.engines.detection.agreement import RunAgreement, Watched
from snellen.engines.detection.causes import causes_of
from snellen.engines.detection.pairs import RunPairs, in_common_terms, pair_runs
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.task import Truth
from snellen.formats.atomic import cache_folder
from snellen.formats.files import is_file
from snellen.formats.guard import will_read
from snellen.formats.text import head_text
from snellen.runners.backends.registry import OTHER_FORMATS, not_a_model
from snellen.runners.detection.catalogue import catalogue
from snellen.runners.detection.model import Model, idle_options, is_model, options_for
from snellen.runners.detection.options import DetectorOptions
from snellen.runners.detection.workload import as_data_set

_SHAPE_KEYS = {"segm": "segmentation", "keypoints": "keypoints"}  # in a record, by IoU type


@dataclass(frozen=True, slots=True)
class SignoffJob:
    """What a sign-off was given, apart from its two sides and its rules."""

    rules: AnyBenchmark
    options: FileOptions  # the benchmark's, for the truth and for a side that is a file
    running: Mapping[str, object]  # the options for a side that is a model
    truth: object
    images: Path | None
    runs: Path | None  # where the models' runs are kept
    thresholds: tuple[float, float]
    tell: Callable[[str], None] | None = None


@dataclass(frozen=True, slots=True)
class _Side:
    name: str
    source: Source
    options: FileOptions
    context: Context
    run: DetectorRun | None


def with_own_labels(job: SignoffJob) -> SignoffJob:
    """A labelled data set that is given for the images is the truth too, as it is for a run."""
    if job.truth is not None or job.images is None:
        return job
    dataset = as_data_set(job.images, job.options, Context())
    return replace(job, truth=job.images, images=None) if dataset and len(dataset.objects) else job


def prepare(
    base: object, new: object, job: SignoffJob, context: Context
) -> tuple[TwoRuns, Path | None]:
    """Run the models, score both sides and pair their detections. Also say where the images are."""
    _refuse_idle_options([one for one in (base, new) if is_model(one)], job)
    will_read(*(one for one in (base, new, job.truth) if isinstance(one, str | os.PathLike)))
    for one in (base, new):
        if isinstance(one, str | os.PathLike) and Path(one).suffix.lower() in OTHER_FORMATS:
            raise not_a_model(one)
    names = _names(base, new)
    first = _side(base, names[0], job, context, ())
    sides = first, _side(new, names[1], job, context, first.context.provenance.get("labels", ()))
    folder = job.images or next((side.run.folder for side in sides if side.run), None)
    judge = _without_labels if job.truth is None else _with_labels
    runs = judge(sides, job, folder)
    if job.options.iou_type is None:
        runs = replace(runs, unjudged=_other_shapes(first.source))
    return runs, folder if folder and folder.is_dir() else None


def _other_shapes(source: Source) -> str | None:
    """The IoU type of the masks or poses that a results list starts with, if it has any."""
    if source.is_loaded:
        record = source.value[0] if isinstance(source.value, list) and source.value else None
        record = record if isinstance(record, Mapping) else {}
        has = [key for key, value in record.items() if isinstance(value, Sized) and len(value)]
    else:
        head = head_text(source) if source.path and is_file(source.path) else ""
        has = re.findall(r'"(\w+)"\s*:\s*[\[{]\s*[^\]}\s]', head)
    return next((iou_type for iou_type, key in _SHAPE_KEYS.items() if key in has), None)


def _refuse_idle_options(models: Sequence[object], job: SignoffJob) -> None:
    """An option goes to each model that can take it, so one that none can take is a mistake."""
    own = job.running.keys() - {spec.name for spec in job.options.specs()}
    options = DetectorOptions.parse({name: job.running[name] for name in own})
    for name in options.given:
        if all(name in idle_options(cast(Model, model), options) for model in models):
            problem = "is for neither of these models" if models else "needs a model to run"
            raise bad_option("--" + name.replace("_", "-"), problem, "leave it out")


def _names(base: object, new: object) -> list[str]:
    """The files' names, or their folders' where those are equal, as two `model.onnx` are."""
    paths = [Path(one) for one in (base, new) if isinstance(one, str | os.PathLike)]
    own = [model_name([Source.of(path, "")]) for path in paths]
    for names in (own, [path.absolute().parent.name for path in paths]):
        if len(set(names)) == 2:
            return names
    return ["base", "new"]


def _side(
    given: object, name: str, job: SignoffJob, shared: Context, base_labels: Sequence[str]
) -> _Side:
    """Converters often drop a model's class names, so one that has none takes the base's."""
    context = replace(shared, warnings=[], provenance={})
    if isinstance(given, Run):
        context.provenance.update(given.provenance)
        return _Side(name, Source.of(given.predictions, name), _plainly(job.options), context, None)
    if not is_model(given):
        return _Side(name, Source.of(given, name), job.options, context, None)
    if job.images is None and job.truth is None:
        raise bad_option("--images", f"is needed to run {name}", "give the folder of images")
    model = cast(Model, given)
    options = options_for(model, DetectorOptions.parse(job.running))
    places = [
        Path(one).absolute() if isinstance(one, str | os.PathLike) else None
        for one in (model, job.images, job.truth)
    ]
    settings = (places, job.options.split, replace(options, labels=None))
    key = hashlib.sha256(ascii(settings).encode()).hexdigest()[:12]
    output = (job.runs or cache_folder() / "runs") / f"{name}-{key}.json"
    start = partial(
        run_detector,
        model,
        job.images,
        output,
        context,
        truth=job.truth,
        options=options,
        reading=job.options if job.truth is not None else FileOptions(),
        reuse=True,
        base_labels=base_labels,
        tell=job.tell,
    )
    try:
        run = start()
    except InputError as error:
        if error.faults[0].code not in ("journal_mismatch", "bad_journal"):
            raise
        context.warnings.clear()
        run = start(restart=True)  # what was interrupted is an earlier model's run
    if job.options.iou_type == "segm" and not run.masks and not callable(model):
        raise bad_option("--iou-type", f"cannot be segm, as {name} gives no masks", "leave it out")
    if job.tell:
        job.tell(f"{name}: {'reused' if run.reused else 'wrote'} {output}")
    return _Side(name, Source.of(output, name), _plainly(job.options), context, run)


def _plainly(options: FileOptions) -> FileOptions:
    """The same options for detections whose boxes and classes need no interpreting."""
    return replace(
        options, box_format=None, normalised=False, class_offset=None, class_ids=None, labels=None
    )


def _with_labels(sides: Sequence[_Side], job: SignoffJob, folder: Path | None) -> TwoRuns:
    rules, source = job.rules, Source.of(job.truth, "truth")
    given: dict[str, Any] = {"image_folder": job.options.image_folder or folder}
    for side in sides:  # a folder with part of the truth's images is judged on that part
        if side.run and any(one.code == "images_left_out" for one in side.context.warnings):
            ids = [str(image.id) for image in side.run.images.values()]
            given["image_ids"] = getattr(job.options, "image_ids", None) or Source.of(ids, "images")
    shared = Context()
    with explaining_mixups(rules, source, [side.source for side in sides]):
        truth: Truth = rules.read_truth(source, replace(job.options, **given), shared)
        cards: list[Scorecard] = []
        found = []
        for side, threshold in zip(sides, job.thresholds, strict=True):
            context = side.context
            context.warnings[:0] = [one for one in shared.warnings if one not in context.warnings]
            context.provenance.update(shared.provenance)
            found.append(rules.read_predictions([side.source], truth, side.options, context))
            evidence = rules.match(truth, found[-1], side.options, context)
            cut = replace(
                rules.at_threshold(evidence, job.thresholds[0]),
                constants={**evidence.constants, "score_threshold": threshold},
            )
            cards.append(summarise(rules, cut, side.name, context))
    if cards[0].evidence.ids != cards[1].evidence.ids:
        problem = (
            f"cover different images ({len(cards[0].evidence):,} and {len(cards[1].evidence):,})"
        )
        fix = "run both on the same images, or list those that both were run on with --image-ids"
        both = " and ".join(side.name for side in sides)
        raise InputError(both, "", problem, fix, code="different_samples")
    cards = align(cards, common=False)[0]
    before, after = (card.metrics[truth.protocol.main] for card in cards)
    if before is None or after is None:
        problem, fix = "has no object to find", "give labels of these images, or drop --truth"
        raise InputError(source, "", problem, fix, code="undefined_metric")
    runs, form = _paired(sides, found, truth.dataset.categories, truth.protocol, job)
    causes = causes_of(runs.pairs, truth, form, before, after)
    return replace(runs, scored=cards, causes=causes)


def _without_labels(sides: Sequence[_Side], job: SignoffJob, folder: Path | None) -> TwoRuns:
    options = job.options
    if options.split or getattr(options, "narrows", False) or options.protocol:
        fix = "give --truth, or leave out the options that choose rules, classes and images"
        raise bad_option("--truth", "is missing", fix)
    protocol = Protocol("", {}, (), iou_type=options.iou_type or "bbox")
    if sigmas := getattr(options, "sigmas", None):
        protocol = replace(protocol, sigmas=np.array(sigmas))
    points = len(protocol.sigmas)
    listed = ran = next((side.run.images for side in sides if side.run), None)
    if listed is None and folder is not None:
        will_read(folder)
        listed = catalogue(folder, None, Context())
    read = read_alone([(side.source, side.options, side.context) for side in sides], points)
    dataset, results = stand_in(
        {side.name: one for side, one in zip(sides, read, strict=True)},
        {str(image.id): file for file, image in (listed or {}).items()},
        folder,
        sides[0].context,
        only_listed=ran is not None,
    )
    scored = np.isin(dataset.image_ids, [str(one.id) for one in ran.values()]) if ran else None
    _warn_of_unlike_images(sides, len(dataset.image_ids) if scored is None else int(scored.sum()))
    if not dataset.image_ids:
        problem, fix = "have no detections", "give two runs of a detector"
        raise InputError(" and ".join(side.name for side in sides), "", problem, fix, code="empty")
    found = [
        read_predictions(
            [Source(side.source.name, value=one)],
            dataset,
            _plainly(options),
            side.context,
            scored=scored,
            keypoints=points,
        )
        for side, one in zip(sides, results, strict=True)
    ]
    return _paired(sides, found, dataset.categories, protocol, job)[0]


def _warn_of_unlike_images(sides: Sequence[_Side], compared: int) -> None:
    """A results list cannot tell an image that was not run from one where nothing was found."""
    counts = [side.context.provenance.get("images") for side in sides]
    for side, count in zip(sides, counts, strict=True):
        if isinstance(count, int) and count < compared and counts[0] != counts[1]:
            message = (
                f"{side.name} was run on only {count:,} of the {compared:,} images, so the other "
                "run's detections in the rest count as changes. Run both on the same images."
            )
            side.context.warn("unlike_images", message)


def _paired(
    sides: Sequence[_Side],
    found: Sequence[Predictions],
    categories: Mapping[int, str],
    protocol: Protocol,
    job: SignoffJob,
) -> tuple[TwoRuns, Predictions]:
    """Pair the two runs, and measure their agreement. Also give the form that both now have."""
    (base, new), names = in_common_terms(found, categories, fractions=protocol.single)
    pairs, images = pair_runs(base.found, new.found, protocol), base.images
    samples = {
        "id": text_column(images.ids),
        "position": np.arange(len(images.ids)),
        "file": text_column(images.files),
        "size": images.sizes,
    }
    watched = Watched(samples, images.scored, job.thresholds, protocol.iou_type)
    rows = np.arange(len(base.found))
    itself = RunPairs(base.found, base.found, rows, rows, np.ones(len(rows)))
    uncut = replace(watched, thresholds=(job.thresholds[0],) * 2)
    rules = RunAgreement()
    cards = [
        summarise(rules, rules.match(*inputs, Options(), Context()), side.name, side.context)
        for side, inputs in zip(sides, ((uncut, itself), (watched, pairs)), strict=True)
    ]
    return TwoRuns(pairs, names, watched, cards), base
