"""Finding the samples that a user's table means, however it spells their ids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from snellen.core.errors import InputError, some
from snellen.core.evidence import Evidence
from snellen.formats.ids import AMBIGUOUS, UNKNOWN, NameIndex, composed, has_image_suffix


def find_samples(
    evidence: Evidence, source: str, columns: Mapping[str, Sequence[str]]
) -> tuple[str, list[int | None]]:
    """Give the one of these columns that holds the samples' ids, and each row's sample."""
    found = {name: _places(evidence, keys) for name, keys in columns.items()}
    fits = {name: sum(place >= 0 for place in found[name]) for name in found}
    fitting = [name for name in found if fits[name]]
    if any(len(set(row) - {UNKNOWN, AMBIGUOUS}) > 1 for row in zip(*found.values(), strict=True)):
        problem = f"has several columns that could hold the samples' ids ({some(fitting)})"
        fix = "rename or remove those that do not"
        raise InputError(source, "", problem, fix, code="ambiguous_id")
    name = max(fits, key=fits.__getitem__)
    keys, places = columns[name], found[name]
    fix = f"write ids as `snellen score --samples` does: {some(evidence.ids, 3)}"
    if ambiguous := [key for key, place in zip(keys, places, strict=True) if place == AMBIGUOUS]:
        problem = f"has ids that fit several samples ({some(ambiguous)})"
        raise InputError(source, "", problem, fix, code="ambiguous_id")
    if not fitting:
        problem = f"names none of the scored samples (it has {some(keys, 3) or 'no rows'})"
        raise InputError(source, "", problem, fix, code="unknown_id")
    return name, [None if place == UNKNOWN else place for place in places]


def _places(evidence: Evidence, keys: Sequence[str]) -> list[int]:
    """Go by id, or else by a name's other spellings: of the images' files if those are named."""
    exact = {composed(key): place for place, key in enumerate(evidence.ids)}
    keys = list(map(composed, keys))
    files = NameIndex(list(evidence.samples.get("file", ())))
    if any(has_image_suffix(key) and files.find(key) != UNKNOWN for key in keys):
        return [exact[key] if key in exact else files.find(key) for key in keys]
    ids = NameIndex(evidence.ids)  # a qualified id, such as shirt/7, must not find dress/7
    return [exact.get(key, UNKNOWN) if "/" in key else ids.find(key) for key in keys]
