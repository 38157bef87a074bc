"""Lists of classes: a user's subsets, and Diag-HOI's rare lists and class counts."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sized
from pathlib import PurePath

import numpy as np

from snellen.benchmarks.hoi.fields import brief
from snellen.benchmarks.hoi.hico import classes
from snellen.benchmarks.hoi.loading import load
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted
from snellen.core.source import Source
from snellen.formats.files import read_head
from snellen.formats.pickle import is_pickle
from snellen.formats.text import head_text, read_text
from snellen.formats.values import as_int
from snellen.metrics.arrays import Index

_FORMS = 'give classes as ids from 0 to 599, as names like "ride bicycle", or as (0, object, verb)'
_BY_NAME = {name.replace("_", " "): label for label, name in enumerate(classes.NAMES)}


def read_subsets(source: Source) -> dict[str, Index]:
    """Read named lists of classes. A bare list is named for its file, and gives `rest` too."""
    value = _load(source)
    if isinstance(value, Mapping):
        return {
            brief(k) if not isinstance(k, str) else k: labels_of(source, v)
            for k, v in value.items()
        }
    listed = labels_of(source, value)
    name = "listed" if source.is_loaded else PurePath(source.name).name.partition(".")[0]
    return {"rest": complement(listed), name: listed}


def read_class_list(source: Source, context: Context) -> Index:
    """Read one list of classes. Tuples that are no class are passed over, as in Diag-HOI."""
    value = _load(source)
    labels = labels_of(source, value, extra_tuples=True)
    if isinstance(value, Sized) and 2 * len(labels) < len(value):
        named = counted(len(labels), "class", "classes")
        context.warn(
            "unknown_classes",
            f"{source}: its {len(value):,} items name only {named}. Tuples must be "
            "(0, object, verb), both from 0, with objects in COCO's order.",
        )
    return labels


def read_class_counts(source: Source) -> Index:
    """Read a dict from (0, object, verb) to the number of true pairs, as a count per class."""
    value = load(source)
    entries = value.items() if isinstance(value, Mapping) else [(None, None)]
    counts = np.zeros(len(classes.NAMES), np.intp)
    for key, count in entries:
        label, number = _label(key), as_int(count)
        if label is None or number is None:
            fix = "give a dict from (0, object, verb) to a count, like sum_gts_filtered.pkl"
            raise InputError(source, "", "is not a count of each class", fix, code="bad_class")
        counts[label] = number
    return counts


def labels_of(source: Source, value: object, *, extra_tuples: bool = False) -> Index:
    """The distinct classes of a list, in order."""
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(items, list | tuple | set | frozenset | range):
        problem = f"holds {brief(value)}, not a list of classes"
        raise InputError(source, "", problem, _FORMS, code="bad_class")
    labels = set()
    with Faults() as faults:
        for place, item in enumerate(items):
            if (label := _label(item)) is not None:
                labels.add(label)
            elif not (extra_tuples and isinstance(item, list | tuple)):
                problem = f"{brief(item)} is not a HICO-DET class"
                faults.add(source, f"item {place + 1}", problem, _FORMS, code="bad_class")
    return np.array(sorted(labels), np.intp)


def complement(labels: Index) -> Index:
    """All other classes."""
    return np.setdiff1d(np.arange(len(classes.NAMES)), labels)


def _load(source: Source) -> object:
    """As `load`, but text that is not JSON is a list, with commas or lines between its items."""
    if source.is_loaded or is_pickle(read_head(source)) or re.match(r"\s*[\[{]", head_text(source)):
        return load(source)
    items = re.findall(r"[ \t]*\(([^()\n]*)\)|([^,;\n]+)", read_text(source))
    return [ids.split(",") if ids else item for ids, item in items if (ids or item).strip()]


def _label(item: object) -> int | None:
    if isinstance(item, list | tuple) and len(item) == 3:
        subject, thing, verb = map(as_int, item)
        found = np.flatnonzero((thing == classes.OBJECT_OF) & (verb == classes.VERB_OF))
        return int(found[0]) if len(found) and subject == classes.PERSON else None
    if (number := as_int(item)) is not None:
        return number if 0 <= number < len(classes.NAMES) else None
    if isinstance(item, str):
        return _BY_NAME.get(" ".join(item.lower().replace("_", " ").split()))
    return None
