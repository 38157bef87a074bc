"""A detector over many images: prepared ahead on threads, or spread over workers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from snellen.core.context import Context
from snellen.core.errors import Fault, InputError, UnfinishedError
from snellen.core.workers import Workers, once_per_process
from snellen.formats.journal import Journal
from snellen.runners.detection.classes import CategoryMap
from snellen.runners.detection.detector import Detector, ImageOutcome, Prepared, Settings
from snellen.runners.loop import Deliver, Work, run_items

_Deliver: TypeAlias = Deliver[ImageOutcome | Fault]
_IMAGES_PER_TASK = 8
_PERCENTILES = (50, 90, 95, 99)


def run_images(
    detector: Detector,
    folder: Path,
    names: Sequence[str],
    classes: CategoryMap,
    journal: Journal[ImageOutcome],
    context: Context,
) -> tuple[dict[str, ImageOutcome], dict[str, Fault]]:
    """Give each image's outcome, or else its fault. A class without a label stops the run."""

    def is_final(name: str, result: ImageOutcome | Fault) -> bool:
        if isinstance(result, ImageOutcome):
            classes.check(name, result.detections)
        return isinstance(result, ImageOutcome)

    do = partial(_run_here, detector, context.workers, folder)
    if context.workers.remote:
        runtime = replace(detector.settings.runtime, model=detector.model.runtime.model.resolve())
        identity = detector.model.sha256, detector.model.version
        settings = replace(detector.settings, runtime=runtime)
        do = partial(_run_on_worker, settings, identity, folder.absolute())
    work = Work("Running", do, _IMAGES_PER_TASK, is_final)
    entries = {name: _key(folder, name) for name in names}
    results = run_items(work, {name: name for name in names}, entries, journal, context)
    # Checked again, since the labels may have changed after the journal got these.
    outcomes = {
        name: journal.done[entries[name]] for name in names if is_final(name, results[name])
    }
    unreadable = {name: one for name, one in results.items() if isinstance(one, Fault)}
    if not outcomes:
        first = unreadable[names[0]]
        raise InputError.of([replace(first, problem=f"{first.problem}, and no image can be read")])
    return outcomes, unreadable


def latency_ms(outcomes: Iterable[ImageOutcome]) -> dict[str, dict[str, float]]:
    """The statistics of each stage, over the images."""
    rows = [(one.preprocessing_us, one.inference_us, one.postprocessing_us) for one in outcomes]
    stages = zip(("preprocessing", "inference", "postprocessing"), np.array(rows).T, strict=True)
    return {
        stage: {
            name: round(float(microseconds)) / 1000
            for name, microseconds in {
                "mean": times.mean(),
                "std": times.std(),
                "min": times.min(),
                **{f"p{rank}": np.percentile(times, rank) for rank in _PERCENTILES},
                "max": times.max(),
            }.items()
        }
        for stage, times in stages
    }


def _key(folder: Path, name: str) -> str:
    """Name an image in the journal, so that one that has changed since is run again."""
    with suppress(OSError):
        status = (folder / name).stat()
        return f"{name}|{status.st_size}|{status.st_mtime_ns}"
    return name


def _run_here(
    detector: Detector, threads: Workers, folder: Path, names: Sequence[str], deliver: _Deliver
) -> None:
    """Other threads prepare the next images while this one runs the model."""
    images = threads.map(partial(_prepare, detector), (folder / name for name in names))
    for name, image in zip(names, images, strict=True):
        deliver(name, image if isinstance(image, Fault) else detector.detect(image))


def _run_on_worker(
    settings: Settings, identity: tuple[str, str], folder: Path, names: Sequence[str], to: _Deliver
) -> None:
    """`identity` is the hash of the model, and the runtime, that the worker must have."""
    detector = once_per_process((settings, identity), lambda: Detector(settings))
    if (found := (detector.model.sha256, detector.model.version)) != identity:
        what = "another file at this path" if found[0] != identity[0] else found[1]
        fix = f"give every worker the same model file and {identity[1]}"
        problem = f"a worker has {what}"
        raise UnfinishedError(settings.runtime.model, "", problem, fix, code="unlike_worker")
    _run_here(detector, Workers(1), folder, names, to)


def _prepare(detector: Detector, path: Path) -> Prepared | Fault:
    try:
        return detector.prepare(path)
    except InputError as error:
        return error.faults[0]
