"""A model as a user names it: which backend runs it, and what its classes are called."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from snellen.core.context import Context
from snellen.core.errors import InputError, Notice, bad_option
from snellen.core.workers import Workers, cores
from snellen.datasets.labels import LabelFile, read_labels
from snellen.runners.backends.base import Runtime
from snellen.runners.backends.delegates import parse_delegates, parse_pairs
from snellen.runners.backends.registry import BACKENDS, find_model, load, not_a_model
from snellen.runners.detection import function
from snellen.runners.detection.classes import (
    CategoryMap,
    by_given_labels,
    by_labels,
    count_classes,
    unnamed,
)
from snellen.runners.detection.detector import Detector, Settings
from snellen.runners.detection.options import DetectorOptions
from snellen.runners.detection.outcome import ImageOutcome

Function: TypeAlias = Callable[[Image.Image], Any]
Model: TypeAlias = str | os.PathLike[str] | Function


def is_model(given: object) -> bool:
    """Whether this is a function, a model's file or folder, or has the form of a hub's name."""
    return callable(given) or (isinstance(given, str | os.PathLike) and bool(find_model(given)))


def idle_options(model: Model, options: DetectorOptions) -> list[str]:
    """The options that were given but mean nothing to this kind of model."""
    if callable(model):
        return [name for name in options.given if name not in function.OPTIONS]
    backend, _ = find_model(model) or ("", None)
    others = {name for key, kind in BACKENDS.items() if key != backend for name in kind.options}
    return [name for name in options.given if name in others]


def options_for(model: Model, options: DetectorOptions) -> DetectorOptions:
    """Drop the `idle_options`, so that one set can serve two models of different kinds."""
    defaults = {name: getattr(DetectorOptions, name) for name in idle_options(model, options)}
    return replace(options, **defaults)


def resolve(model: Model, options: DetectorOptions, workers: Workers) -> Runtime | Function:
    """Say how a model will run, without loading it. Options that it cannot take are refused."""
    if callable(model):
        _refuse_idle(model, options, "a Python function")
        if workers.remote:
            raise bad_option("jobs", "a function runs in this process", "leave it out")
        return model
    if not isinstance(model, str | os.PathLike):
        raise bad_option("model", f"is a {type(model).__name__}", "give a path or a function")
    if (found := find_model(model)) is None:
        raise not_a_model(model)
    backend, path = found
    _refuse_idle(model, options, f"{BACKENDS[backend].title} model")
    threads = options.threads
    if backend != "litert" and workers.remote and not workers.scheduler:
        threads = threads or max(1, cores() // workers.count)
    return Runtime(
        path,
        threads,
        parse_delegates(options.delegate, options.delegate_options),
        options.size,
        options.provider or "cpu",
        parse_pairs("--provider-options", options.provider_options),
        options.device,
        options.dtype or "float32",
        backend,
    )


def _refuse_idle(model: Model, options: DetectorOptions, kind: str) -> None:
    if idle := idle_options(model, options):
        raise bad_option("--" + idle[0].replace("_", "-"), f"is not for {kind}", "leave it out")


@dataclass(frozen=True, slots=True, eq=False)
class LoadedModel:
    """A detector with its labels."""

    name: str
    detector: Detector | function.FunctionDetector
    labels: LabelFile | None
    offset: int | None
    own_labels: bool = False  # they came with the model, and so are numbered as it counts

    @classmethod
    def of(
        cls, model: Runtime | Function, options: DetectorOptions, base_labels: Sequence[str] = ()
    ) -> LoadedModel:
        """Load the model and read its labels: those given, else its own, else `base_labels`."""
        labels = read_labels(options.labels) if options.labels else None
        if not isinstance(model, Runtime):
            called = function.FunctionDetector(model, options)
            return cls(called.name, called, labels, options.class_offset)
        backend = load(model)
        if labels is None and backend.card.labels:
            with suppress(InputError):  # it then counts as a model without labels
                labels = replace(read_labels(backend.card.labels), source=str(model.model))
        if labels is None and base_labels and options.class_offset is None:
            labels = LabelFile("the base model", base_labels)
            message = f"{model.model} has no names for its classes, so it was given the base's."
            backend.notices.append(Notice("labels_of_base", message))
        counts = labels.class_counts if labels else frozenset()
        detector = Detector(Settings(model, replace(options, labels=None), counts), backend)
        return cls(str(model.model), detector, labels, options.class_offset, not options.labels)

    def classes_before(self, categories: Mapping[int, str], context: Context) -> CategoryMap | None:
        """The id of each class, unless the model gives labels outright: see `classes_after`."""
        if not isinstance(self.detector, Detector) or self.detector.head.name == "boxes":
            return None
        head = self.detector.head
        if self.labels is None:
            return unnamed(self.name, head.classes, self.offset, categories, context)
        count = count_classes(head, self.labels, self.offset)
        return by_labels(self.labels, count, self.offset, categories, context)

    def classes_after(
        self, outcomes: Mapping[str, ImageOutcome], categories: Mapping[int, str], context: Context
    ) -> CategoryMap:
        """The id of each label that the run gave. Without names, a label is its own id."""
        classes = CategoryMap(self.name, None, offset=self.offset or 0)
        if self.labels:
            seen = np.unique(np.concatenate([one.detections.index for one in outcomes.values()]))
            from_zero = self.own_labels and seen.max(initial=0) < len(self.labels.lines)
            offset = 0 if self.offset is None and from_zero else self.offset
            classes = by_given_labels(self.labels, offset, seen, categories, context)
        for name, outcome in outcomes.items():
            classes.check(name, outcome.detections)
        return classes
