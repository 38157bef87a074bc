"""A detector over many images: prepared ahead or spread over workers, and resumable."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from snellen.core.context import Context
from snellen.core.errors import Fault, InputError, UnfinishedError
from snellen.core.workers import Workers, once_per_process
from snellen.formats.journal import Journal
from snellen.runners.detection.classes import Classes
from snellen.runners.detection.detector import Detector, Outcome, Prepared, Settings

_IMAGES_PER_TASK = 8
_PERCENTILES = (50, 90, 95, 99)


@dataclass(frozen=True, slots=True)
class Run:
    """What each image gave, by its name in the folder."""

    outcomes: Mapping[str, Outcome]
    unreadable: Mapping[str, Fault]


def run_images(
    detector: Detector,
    folder: Path,
    names: Sequence[str],
    classes: Classes,
    journal: Journal[Outcome],
    context: Context,
) -> Run:
    """Run the images that the journal lacks. A class that has no label stops the run at once."""
    keys = {name: _key(folder, name) for name in names}
    todo = [name for name in names if keys[name] not in journal.done]
    paths = [folder / name for name in todo]
    unreadable = {}
    with (
        context.progress("Running", len(names)) as advance,
        closing(_results(detector, paths, context.workers)) as results,
    ):
        advance(len(names) - len(todo))
        for name, result in zip(todo, results, strict=True):
            if isinstance(result, Fault):
                unreadable[name] = result
            else:
                classes.check(name, result.detections)
                journal.add(keys[name], result)
            advance(1)
    if len(unreadable) == len(names):
        first = unreadable[names[0]]
        raise InputError.of([replace(first, problem=f"{first.problem}, and no image can be read")])
    outcomes = {name: journal.done[keys[name]] for name in names if name not in unreadable}
    for name in outcomes.keys() - todo:  # the labels may have changed since
        classes.check(name, outcomes[name].detections)
    return Run(outcomes, unreadable)


def latency_ms(outcomes: Iterable[Outcome]) -> dict[str, dict[str, float]]:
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


def _results(
    detector: Detector, paths: Sequence[Path], workers: Workers
) -> Generator[Outcome | Fault]:
    if workers.remote:
        runtime = detector.settings.runtime
        settings = replace(
            detector.settings, runtime=replace(runtime, model=runtime.model.resolve())
        )
        task = partial(_run_task, settings, (detector.model.sha256, detector.model.version))
        paths = [path.absolute() for path in paths]
        starts = range(0, len(paths), _IMAGES_PER_TASK)
        tasks = [paths[start : start + _IMAGES_PER_TASK] for start in starts]
        yield from chain.from_iterable(workers.map(task, tasks))
    else:  # other threads prepare the next images while this one runs the model
        for image in workers.map(partial(_prepare, detector), paths):
            yield _detect(detector, image)


def _run_task(
    settings: Settings, identity: tuple[str, str], paths: Sequence[Path]
) -> list[Outcome | Fault]:
    """Run in a worker. `identity` is the hash of the model and the runtime that it must have."""
    detector = once_per_process((settings, identity), lambda: Detector(settings))
    if (found := (detector.model.sha256, detector.model.version)) != identity:
        what = "another file at this path" if found[0] != identity[0] else found[1]
        fix = f"give every worker the same model file and {identity[1]}"
        problem = f"a worker has {what}"
        raise UnfinishedError(settings.runtime.model, "", problem, fix, code="unlike_worker")
    return [_detect(detector, _prepare(detector, path)) for path in paths]


def _prepare(detector: Detector, path: Path) -> Prepared | Fault:
    try:
        return detector.prepare(path)
    except InputError as error:
        return error.faults[0]


def _detect(detector: Detector, image: Prepared | Fault) -> Outcome | Fault:
    return image if isinstance(image, Fault) else detector.detect(image)
