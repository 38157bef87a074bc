"""Checking lists of image names, from public fields alone, and turning them into positions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import PurePosixPath
from typing import Any, cast

import numpy as np

from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown, some
from snellen.core.source import Source
from snellen.engines.retrieval.records import ABSENT, UNKNOWN, Images, RankedLists, Search
from snellen.engines.retrieval.scores import among, moved_forward
from snellen.formats.ids import composed
from snellen.formats.values import as_array, as_id, is_column
from snellen.metrics.arrays import Flags


def read_lists(
    source: Source, lists: Mapping[str, object], search: Search, context: Context, hint: str = ""
) -> RankedLists:
    """Check the ids and the lists. Each cause is one fault. `hint` is for lists that are short."""
    gone = context.withdrawn_among([key for key in lists if key not in search.queries], len(lists))
    with Faults() as faults:
        check_ids(source, {key: lists[key] for key in lists if key not in gone}, search, faults)
        checker = _ListChecker(source, search, faults)
        ranked = checker.without_withdrawn(checker.positions(lists, hint), context)
        checker.check_names(ranked)
        checker.check_images(ranked)
    if search.candidates is not None:
        counts = search.candidates[ranked.clip(0)] & (ranked >= 0)
        ranked = moved_forward(np.where(counts, ranked, ABSENT), counts)[:, : search.depth]
    elif checker.too_long:
        cut = f"only the first {search.depth} images of a list count"
        longer = counted(checker.too_long, "query", "queries")
        context.warn("extra_ranks", f"{source}: {cut}, and {longer} had more.")
    return RankedLists(ranked)


def keyed_by_text(source: Source, given: object, shape: str) -> Mapping[str, object]:
    """Take an object of lists by id. `shape` says what to write in place of anything else."""
    if not isinstance(given, Mapping):
        found = "a list" if isinstance(given, list) else shown(given)
        raise InputError(source, "", f"holds {found}, not an object", shape, code="not_object")
    document = {str(key): value for key, value in given.items()}
    if len(document) != len(given):
        problem = "has an id both as a number and as text"
        raise InputError(source, "", problem, "keep one of them", code="duplicate_key")
    return document


def check_ids(source: Source, lists: Mapping[str, object], search: Search, faults: Faults) -> None:
    """Note the keys that are not ids of the search's queries, and the queries that have no key."""
    known, (noun, plural) = search.queries, search.nouns
    unknown = [key for key in lists if key not in known]
    missing = [key for key in known if key not in lists]
    misspelt = [key for key in unknown[:1] if as_id(key) in known]
    # Two splits may both count from 0, so a file for the larger has every id of the smaller.
    unlike = 2 * len(missing) > len(known) or 2 * len(unknown) > len(lists)
    strangers = bool(unknown) and not misspelt and unlike
    if unknown:
        problem = f"has {counted(len(unknown), 'key')} that {search.split} has no {noun} for: "
        fix = search.other_split_hint(source) if strangers else "remove those keys"
        if misspelt:
            fix = f'write {noun} ids as plain whole numbers: "{as_id(misspelt[0])}"'
        faults.add(source, "", problem + some(map(shown, unknown)), fix, code="unknown_pair")
    if missing:
        problem = f"lacks {len(missing):,} of the {len(known):,} {plural} of {search.split}: "
        fix = "rank every query; check that the loader keeps its last batch (drop_last=False)"
        fix += ", and that the file is for this split" * unlike
        fix = "mend the keys, as above" if strangers or misspelt else fix
        faults.add(source, "", problem + some(missing), fix, code="missing_pair")


class _ListChecker:
    """The six checks of a list."""

    def __init__(self, source: Source, search: Search, faults: Faults) -> None:
        self._source, self._search, self._faults = source, search, faults
        self._ids = list(search.queries)
        self._names: dict[int, Sequence[str]] = {}  # by row; only lists of text, cut to what counts
        first = "" if search.banned is None else "remove the reference image first, then "
        self._how_to_cut = f"{first}keep the top {search.depth}"
        self.too_long = 0

    def positions(self, lists: Mapping[str, object], hint: str) -> Images:
        queries, gallery, depth = self._search.queries, self._search.gallery, self._search.depth
        cut = depth if self._search.candidates is None else len(gallery)
        for key in filter(queries.__contains__, lists):
            row, given = queries[key], lists[key]
            names = as_list(given)
            if names is None or not _all_text(names := gallery.spelt(names)):
                fix = f"list {gallery.naming}, best first, not positions or scores"
                self._fault(row, f"is {shown(given)}, not a list of images", fix, "bad_ranking")
                continue
            if len(names) < depth:
                problem = f"lists {counted(len(names), 'image')}, but needs {depth}"
                self._fault(row, problem, self._how_to_cut + hint, "too_short")
            self._names[row] = names[:cut]
            self.too_long += len(names) > depth
        return self._placed()

    def without_withdrawn(self, ranked: Images, context: Context) -> Images:
        """An image that has left the gallery takes no rank, so those after it move up."""
        cells = np.argwhere(ranked == UNKNOWN).tolist()
        unknown = [self._names[row][place] for row, place in cells]
        if gone := context.withdrawn_among(unknown, int(np.count_nonzero(ranked != ABSENT))):
            for row in {row for row, _ in cells}:
                self._names[row] = [name for name in self._names[row] if name not in gone]
            return self._placed()
        return ranked

    def _placed(self) -> Images:
        queries, gallery, depth = self._search.queries, self._search.gallery, self._search.depth
        rows, lengths = sorted(self._names), np.zeros(len(queries), np.intp)
        lengths[rows] = [len(self._names[row]) for row in rows]
        ranked = np.full((len(queries), max(depth, lengths.max())), ABSENT, np.int32)
        listed = chain.from_iterable(map(self._names.__getitem__, rows))
        ranked[np.arange(ranked.shape[1]) < lengths[:, None]] = gallery.find(listed)
        return ranked

    def check_names(self, ranked: Images) -> None:
        unknown, fix = ranked == UNKNOWN, f"use {self._search.gallery.naming}"
        if unknown.any():
            row, place = divmod(int(unknown.argmax()), ranked.shape[1])
            stem = PurePosixPath(self._names[row][place].strip()).stem
            if stem in self._search.gallery:
                fix = f"write the bare name, without a folder or a suffix: {shown(stem)}"
        self._refuse(unknown, self._search.gallery.unknown, fix, "unknown_image")
        ordered = np.sort(ranked)
        repeats = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != ABSENT)
        for row in np.flatnonzero(repeats.any(axis=1)).tolist():
            ((name, count),) = Counter(map(composed, self._names[row])).most_common(1)
            if count > 1:  # or else they are different unknown names
                fix = "list each image once; look for repeats in the gallery that was ranked"
                self._fault(row, f"lists {shown(name)} more than once", fix, "duplicate_image")

    def check_images(self, ranked: Images) -> None:
        banned, subset = self._search.banned, self._search.subset
        kept = ranked == banned[:, None] if banned is not None else np.zeros(ranked.shape, bool)
        self._refuse(kept, "its own reference image", self._how_to_cut, "reference_in_ranking")
        if subset is not None:
            outside = (ranked >= 0) & ~among(ranked, subset) & ~kept
            fix = "rank only the members of the query's img_set, without its reference"
            self._refuse(outside, "which is not in its image set", fix, "outside_subset")

    def _refuse(self, marked: Flags, why: str, fix: str, code: str) -> None:
        for row in np.flatnonzero(marked.any(axis=1)).tolist():
            name = self._names[row][marked[row].argmax()]
            self._fault(row, f"lists {shown(name)}, {why}", fix, code)

    def _fault(self, row: int, problem: str, fix: str, code: str) -> None:
        record = f"{self._search.nouns[0]} {self._ids[row]}"
        self._faults.add(self._source, record, problem, fix, code=code)


def as_list(given: object) -> Sequence[Any] | None:
    """A list, a tuple, or the items of an array or a tensor; else None."""
    if isinstance(given, list | tuple):
        return given
    return as_array(given).tolist() if is_column(given) else None


def _all_text(values: Sequence[object]) -> bool:
    try:
        "".join(cast("Sequence[str]", values))  # many times faster than testing each
    except TypeError:
        return False
    return True
