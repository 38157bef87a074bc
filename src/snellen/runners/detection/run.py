"""A detector over many images: prepared ahead on threads, or spread over workers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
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
from snellen.runners.backends.registry import identify
from snellen.runners.detection.detector import Detector, Settings
from snellen.runners.detection.heads import ImageDetections
from snellen.runners.detection.outcome import AnyDetector, ImageOutcome, Prepared
from snellen.runners.loop import Deliver, Work, run_items

_Deliver: TypeAlias = Deliver[ImageOutcome | Fault]
_IMAGES_PER_TASK = 8
_BATCHES_HELD = 4  # so many batches' worth of images may wait for others of their shape
_PERCENTILES = (50, 90, 95, 99)


def run_images(
    detector: AnyDetector,
    folder: Path,
    names: Sequence[str],
    check: Callable[[str, ImageDetections], None],
    journal: Journal[ImageOutcome],
    context: Context,
) -> tuple[dict[str, ImageOutcome], dict[str, Fault]]:
    """Give each image's outcome, or else its fault. `check` may refuse an image's detections."""

    def is_final(name: str, result: ImageOutcome | Fault) -> bool:
        if isinstance(result, ImageOutcome):
            check(name, result.detections)
        return isinstance(result, ImageOutcome)

    entries = {name: stamp(folder, name) for name in names}
    batch_size = 1
    if isinstance(detector, Detector):
        batch_size = detector.settings.options.batch_size or 1
    else:
        _check_unchanged(detector, folder, {key: name for name, key in entries.items()}, journal)
    # LiteRT's CompiledModel holds Python's lock, so other threads' times would include its own.
    threads = Workers(1) if "fully_accelerated" in detector.describe() else context.workers
    do = partial(_run_here, detector, batch_size, threads, folder)
    if isinstance(detector, Detector) and context.workers.remote:
        runtime = detector.settings.runtime
        path = runtime.model.resolve() if runtime.model.exists() else runtime.model
        settings = replace(detector.settings, runtime=replace(runtime, model=path))
        do = partial(_run_on_worker, settings, identify(runtime), folder.absolute())
    work = Work("Running", do, max(_IMAGES_PER_TASK, _BATCHES_HELD * batch_size), is_final)
    results = run_items(work, {name: name for name in names}, entries, journal, context)
    # These are checked again, since the labels may have changed after the journal got them.
    done = [name for name in names if is_final(name, results[name])]
    unreadable = {name: one for name, one in results.items() if isinstance(one, Fault)}
    if not done:
        first = unreadable[names[0]]
        raise InputError.of([replace(first, problem=f"{first.problem}, and no image can be read")])
    return {name: journal.done[entries[name]] for name in done}, unreadable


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


def stamp(folder: Path, name: str) -> str:
    """Name an image in the journal, so that one that has changed since is run again."""
    with suppress(OSError):
        status = (folder / name).stat()
        return f"{name}|{status.st_size}|{status.st_mtime_ns}"
    return name


def _check_unchanged(
    function: AnyDetector, folder: Path, names: dict[str, str], journal: Journal[ImageOutcome]
) -> None:
    """A function has no hash. So the finished image with the most detections is run again."""
    if done := [key for key in journal.done if key in names]:
        key = max(done, key=lambda key: len(journal.done[key].rows))
        then = journal.done[key].detections
        now = function.detect([function.prepare(folder / names[key])])[0].detections
        if not np.array_equal(then.index, now.index) or not (
            np.allclose(then.corners, now.corners, atol=1e-5)
            and np.allclose(then.score, now.score, atol=1e-5)
        ):
            problem = "has other detections than in the unfinished run, so the model has changed"
            fix = "choose another output, or start afresh with restart=True"
            raise InputError(folder / names[key], "", problem, fix, code="journal_mismatch")


def _run_here(
    detector: AnyDetector,
    batch_size: int,
    threads: Workers,
    folder: Path,
    names: Sequence[str],
    deliver: _Deliver,
) -> None:
    """Other threads prepare the next images while this one runs the model.

    A batch holds images of one shape. None is padded for it, which would change its detections.
    """
    waiting: dict[object, dict[str, Prepared]] = defaultdict(dict)

    def run_fullest() -> None:
        batch = waiting.pop(max(waiting, key=lambda shape: len(waiting[shape])))
        for name, outcome in zip(batch, detector.detect(list(batch.values())), strict=True):
            deliver(name, outcome)

    images = threads.map(partial(_prepare, detector), (folder / name for name in names))
    for name, image in zip(names, images, strict=True):
        if isinstance(image, Fault):
            deliver(name, image)
            continue
        waiting[getattr(image.tensor, "shape", None)][name] = image
        held = list(map(len, waiting.values()))
        if max(held) == batch_size or sum(held) == _BATCHES_HELD * batch_size:
            run_fullest()
    while waiting:
        run_fullest()


def _run_on_worker(
    settings: Settings, identity: tuple[str, str], folder: Path, names: Sequence[str], to: _Deliver
) -> None:
    """`identity` is the hash of the model, and the runtime, that the worker must have."""

    def load() -> Detector:
        if (found := identify(settings.runtime)) != identity:
            what = "another file at this path" if found[0] != identity[0] else found[1]
            fix = f"give every worker the same model file and {identity[1]}"
            problem = f"a worker has {what}"
            raise UnfinishedError(settings.runtime.model, "", problem, fix, code="unlike_worker")
        return Detector(settings)

    detector = once_per_process((settings, identity), load)
    _run_here(detector, settings.options.batch_size or 1, Workers(1), folder, names, to)


def _prepare(detector: AnyDetector, path: Path) -> Prepared | Fault:
    try:
        return detector.prepare(path)
    except InputError as error:
        return error.faults[0]
