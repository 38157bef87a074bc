"""Checking lists of image names, from public fields alone, and turning them into positions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, repeat
from pathlib import PurePosixPath
from typing import cast

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.cirr.records import RECALL, SUBSET, Rankings, Split
from snellen.core.context import Context
from snellen.core.errors import Faults, counted, shown, some
from snellen.core.source import Source
from snellen.formats.values import as_id
from snellen.metrics.retrieval import Images

_UNKNOWN, _ABSENT = -1, -2


def read_lists(
    source: Source, lists: Mapping[str, object], metric: str | None, split: Split, context: Context
) -> Rankings:
    """Check the pair ids and, if the metric is known, the lists. Each cause is one fault."""
    with Faults() as faults:
        _check_pairs(source, lists, split, faults)
        if metric is None:
            return {}
        checker = _Checker(source, metric, split, faults)
        ranked = checker.read({key: value for key, value in lists.items() if key in split.pairs})
    if checker.too_long:
        context.warn(
            "extra_ranks",
            f"{source}: only the first {ranked.shape[1]} images of a list count, and "
            f"{counted(checker.too_long, 'query', 'queries')} had more.",
        )
    return {metric: ranked}


def other_split_hint(source: Source, split: Split) -> str:
    """What to do when none of the pairs belongs to the split."""
    if source.upload:  # the host chose the split
        return f"send the predictions for {split.name}, under each query's pairid"
    choice = f" (--split {' or '.join(split.others)})" if split.others else ""
    return f"if it is for another split, name that one{choice}; else use each query's pairid"


def _check_pairs(source: Source, lists: Mapping[str, object], split: Split, faults: Faults) -> None:
    unknown = [key for key in lists if key not in split.pairs]
    missing = [pair for pair in split.pairs if pair not in lists]
    misspelt = [key for key in unknown[:1] if as_id(key) in split.pairs]
    strangers = bool(unknown) and not misspelt and 2 * len(missing) > len(split.pairs)
    if unknown:
        problem = f"has {counted(len(unknown), 'key')} that {split.name} has no pair for: "
        fix = "keep only version, metric and the split's pair ids"
        if misspelt:
            fix = f'write pair ids as plain whole numbers, as CIRR requires: "{as_id(misspelt[0])}"'
        fix = other_split_hint(source, split) if strangers else fix
        faults.add(source, "", problem + some(map(shown, unknown)), fix, code="unknown_pair")
    if missing:
        problem = f"lacks {len(missing):,} of the {len(split.pairs):,} pairs of {split.name}: "
        fix = "rank every query; check that the loader keeps its last batch (drop_last=False)"
        fix = "mend the keys, as above" if strangers or misspelt else fix
        faults.add(source, "", problem + some(missing), fix, code="missing_pair")


class _Checker:
    """The six checks of a list. Each runs on all lists at once."""

    def __init__(self, source: Source, metric: str, split: Split, faults: Faults) -> None:
        self._source, self._metric, self._split, self._faults = source, metric, split, faults
        self._depth = split.depth(metric)
        self._names: dict[int, Sequence[str]] = {}  # by row; only lists of text, cut to the depth
        self.too_long = 0

    def read(self, lists: Mapping[str, object]) -> Images:
        self._take(lists)
        ranked = self._positions()
        self._check_lengths()
        self._check_names(ranked)
        self._check_images(ranked)
        return ranked

    def _take(self, lists: Mapping[str, object]) -> None:
        bad = {}
        for pair, given in lists.items():
            value = given.tolist() if isinstance(given, np.ndarray) else given
            if isinstance(value, list | tuple) and _all_text(value):
                self._names[self._split.pairs[pair]] = value[: self._depth]
                self.too_long += len(value) > self._depth
            else:
                bad[self._split.pairs[pair]] = value
        fix = "list the images' names as text, best first, not their positions or scores"
        self._report(
            bad, "bad_ranking", lambda row: f"is {shown(bad[row])}, not a list of names", fix
        )

    def _positions(self) -> Images:
        lengths = np.fromiter(map(len, self._names.values()), np.intp, len(self._names))
        names = chain.from_iterable(self._names.values())
        listed = np.full((len(lengths), self._depth), _ABSENT, np.int32)
        listed[np.arange(self._depth) < lengths[:, None]] = np.fromiter(
            map(self._split.gallery.get, names, repeat(_UNKNOWN)), np.int32, lengths.sum()
        )
        ranked = np.full((len(self._split.pairs), self._depth), _ABSENT, np.int32)
        ranked[list(self._names)] = listed
        return ranked

    def _check_lengths(self) -> None:
        lengths = {row: len(one) for row, one in self._names.items() if len(one) < self._depth}
        fix = f"remove the reference image first, then keep the top {self._depth}"
        if self._metric == RECALL and set(lengths.values()) == {self._split.depth(SUBSET)}:
            fix += f'; if these rank the image sets, write "metric": "{SUBSET}"'
        needs = f"but {self._metric} needs {self._depth}"
        self._report(
            lengths,
            "too_short",
            lambda row: f"lists {counted(lengths[row], 'image')}, {needs}",
            fix,
        )

    def _check_names(self, ranked: Images) -> None:
        unknown = ranked == _UNKNOWN
        rows = np.flatnonzero(unknown.any(axis=1)).tolist()
        fix = f"use the keys of the {self._split.name} file in image_splits/"
        if rows:
            stem = PurePosixPath(self._names[rows[0]][unknown[rows[0]].argmax()].strip()).stem
            if stem in self._split.gallery:
                fix = f"write the bare name, without a folder or a suffix: {shown(stem)}"
        self._report_images(unknown, "unknown_image", "which is not in the gallery", fix)
        ordered = np.sort(ranked)
        repeats = ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any(axis=1)
        twice = {*np.flatnonzero(repeats).tolist(), *(r for r in rows if self._repeated(r))}
        self._report(
            sorted(twice),
            "duplicate_image",
            lambda row: f"lists {shown(self._repeated(row)[0])} more than once",
            "list each image once; look for repeats in the gallery that was ranked",
        )

    def _repeated(self, row: int) -> list[str]:
        names = self._names[row]
        return [] if len(set(names)) == len(names) else [n for n in names if names.count(n) > 1]

    def _check_images(self, ranked: Images) -> None:
        kept = ranked == self._split.reference[:, None]
        fix = f"remove the reference image first, then keep the top {self._depth}"
        self._report_images(kept, "reference_in_ranking", "its own reference image", fix)
        if self._metric == SUBSET:
            member = (ranked[:, :, None] == self._split.subset[:, None, :]).any(axis=2)
            outside = (ranked >= 0) & ~member & ~kept
            fix = "rank only the members of the query's img_set, without its reference"
            self._report_images(outside, "outside_subset", "which is not in its image set", fix)

    def _report_images(self, marked: NDArray[np.bool_], code: str, why: str, fix: str) -> None:
        def problem(row: int) -> str:
            return f"lists {shown(self._names[row][marked[row].argmax()])}, {why}"

        self._report(np.flatnonzero(marked.any(axis=1)).tolist(), code, problem, fix)

    def _report(
        self, found: Iterable[int], code: str, problem: Callable[[int], str], fix: str
    ) -> None:
        if rows := list(found):
            pairs = list(self._split.pairs)
            text = problem(rows[0])
            if len(rows) > 1:
                text += f" ({len(rows):,} queries in all: {some(pairs[row] for row in rows)})"
            self._faults.add(self._source, f"pair {pairs[rows[0]]}", text, fix, code=code)


def _all_text(values: Sequence[object]) -> bool:
    try:
        "".join(cast("Sequence[str]", values))  # many times faster than testing each
    except TypeError:
        return False
    return True
