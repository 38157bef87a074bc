"""Finding the samples that a user's table means, however it spells their ids."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from snellen.core.errors import InputError, some
from snellen.core.evidence import Evidence

Places: TypeAlias = list[int | None]  # each row's sample, if it has one

_IMAGE_SUFFIX = re.compile(r"\.(jpe?g|png|bmp|webp)$", re.IGNORECASE)
_SEVERAL = -1
_UNPLACED = frozenset({None, _SEVERAL})


def find_samples(
    evidence: Evidence, source: str, columns: Mapping[str, Sequence[str]]
) -> tuple[str, Places]:
    """Give the one of these columns that holds the samples' ids, and each row's sample."""
    found = {name: _places(evidence, keys) for name, keys in columns.items()}
    fits = {name: sum(place not in _UNPLACED for place in found[name]) for name in found}
    fitting = [name for name in found if fits[name]]
    if any(len(set(row) - _UNPLACED) > 1 for row in zip(*found.values(), strict=True)):
        problem = f"has several columns that could hold the samples' ids ({some(fitting)})"
        fix = "rename or remove those that do not"
        raise InputError(source, "", problem, fix, code="ambiguous_id")
    name = max(fits, key=fits.__getitem__)
    keys, places = columns[name], found[name]
    fix = f"write ids as `snellen score --samples` does: {some(evidence.ids, 3)}"
    if ambiguous := [key for key, place in zip(keys, places, strict=True) if place == _SEVERAL]:
        problem = f"has ids that fit several samples ({some(ambiguous)})"
        raise InputError(source, "", problem, fix, code="ambiguous_id")
    if not fitting:
        problem = f"names none of the scored samples (it has {some(keys, 3) or 'no rows'})"
        raise InputError(source, "", problem, fix, code="unknown_id")
    return name, places


def _places(evidence: Evidence, keys: Sequence[str]) -> Places:
    """Go by id, or else by a short form: of the images' files if those are named, else of ids."""
    exact = {key: place for place, key in enumerate(evidence.ids)}
    files = evidence.samples.get("file", ())
    loose = _by_short_form(files)
    if any(_IMAGE_SUFFIX.search(key) and _short(_base(key)) in loose for key in keys):
        exact = {file: place for place, file in enumerate(files) if file} | exact
        return [exact.get(key, loose.get(_short(_base(key)))) for key in keys]
    loose = _by_short_form(evidence.ids)
    return [exact.get(key, loose.get(_short(key))) for key in keys]


def _by_short_form(names: Iterable[str]) -> dict[str, int]:
    short = [_short(_base(name)) for name in names]
    counts = Counter(short)
    return {key: place if counts[key] == 1 else _SEVERAL for place, key in enumerate(short) if key}


def _base(name: str) -> str:
    return name.rpartition("/")[2]


def _short(key: str) -> str:
    """Give ``139`` for ``000000000139.jpg``."""
    stem = _IMAGE_SUFFIX.sub("", key)
    return (stem.lstrip("0") or "0") if stem.isdecimal() else stem
