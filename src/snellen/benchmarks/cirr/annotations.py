"""CIRR's options, and one split's captions and gallery, which they choose."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.cirr.layout import find_split
from snellen.core.errors import Faults, InputError, shown
from snellen.core.options import Options, option
from snellen.core.source import Source
from snellen.engines.retrieval.records import Images, Index, QuerySplit, Search
from snellen.formats.json import Records, paused_gc, read_json, read_records
from snellen.formats.values import as_finite, as_id
from snellen.metrics.arrays import Doubles

RECALL, SUBSET = "recall", "recall_subset"
KS: Mapping[str, tuple[int, ...]] = {RECALL: (1, 2, 5, 10, 50), SUBSET: (1, 2, 3)}
"""The two kinds of list, by the name that a file's `metric` gives them, and where each is cut."""

_RESTORE = "use the annotations as CIRR publishes them"

Row = TypeVar("Row")


@dataclass(frozen=True)
class CirrOptions(Options):
    """Which annotations to read, and how to count."""

    protocol: Literal["hard", "soft"] = option(
        "hard",
        "hard counts only the target; soft gives each image its weight in target_soft.",
        signed="never",
    )
    split: str | None = option(
        None,
        "val, test1 or train.  [default: val, or the only split in TRUTH]",
        signed="never",  # the split that was read is signed
        metavar="NAME",
    )
    dataset_version: str | None = option(
        None,
        "Such as rc2.  [default: the one in the names of TRUTH's files]",
        signed="never",
        metavar="NAME",
    )
    max_bytes: int = option(5 * 2**20, "The largest submission file to take.", signed="never")
    as_published: bool = option(
        False,
        "Divide by two more than the number of queries, as the official server appears to.",
        commands=("score",),
    )


@dataclass(frozen=True, slots=True, eq=False)
class Targets:
    """The right answers. The soft ones are triples of query, image and weight."""

    target: Images  # (queries,)
    soft_query: NDArray[np.int32]
    soft_image: Images
    soft_weight: Doubles


@dataclass(frozen=True, slots=True, eq=False)
class CirrSplit(QuerySplit):
    """The queries of one split, in file order, and its gallery."""

    version: str  # "rc2"
    gallery: Index
    pairs: Index
    captions: Sequence[str]
    image_set: NDArray[np.int32]  # (queries,), numbered from 0
    reference: Images  # (queries,)
    subset: Images  # (queries, 5), the other members of the reference's set
    labels: Targets | None


class _ImageSet(msgspec.Struct):
    id: int | float | str
    members: list[str]


class _Query(msgspec.Struct):
    pairid: int | float | str
    reference: str
    img_set: _ImageSet
    caption: str = ""


class _Labelled(msgspec.Struct):
    target_hard: str
    target_soft: dict[str, float | str] | None = None


@paused_gc()
def read_split(source: Source, options: CirrOptions, *, labels: bool) -> CirrSplit:
    """Read a split. Without `labels`, nothing that a hidden split withholds is looked at."""
    files = find_split(source, options.split, options.dataset_version)
    gallery = _read_gallery(files.images)
    reader = _Captions(files.captions, read_records(files.captions), gallery)
    queries = reader.typed(_Query)
    with reader.faults:
        pairs = reader.pairs(queries)
        reference, subset = reader.sets(queries)
        answers = reader.labels(subset) if labels else None
    numbers: dict[str | None, int] = {}
    sets = [numbers.setdefault(as_id(query.img_set.id), len(numbers)) for query in queries]
    search = partial(Search, files.name, files.others, pairs, gallery, nouns=("pair", "pairs"))
    searches = {
        RECALL: search(min(KS[RECALL][-1], len(gallery) - 1), reference),
        SUBSET: search(min(KS[SUBSET][-1], subset.shape[1]), reference, subset),
    }
    shared = files.captions.name, files.name, searches, answers is not None
    per_query = [query.caption for query in queries], np.array(sets, np.int32), reference, subset
    return CirrSplit(*shared, files.version, gallery, pairs, *per_query, answers)


def _read_gallery(source: Source) -> Index:
    listed = read_json(source)
    names: list[object] = list(listed) if isinstance(listed, Mapping | list | tuple) else []
    if all(isinstance(entry, Mapping) for entry in names):  # JSON Lines of {name: path}
        names = [name for entry in names if isinstance(entry, Mapping) for name in entry]
    gallery = Index((name, place) for place, name in enumerate(names) if isinstance(name, str))
    if not names or len(gallery) != len(names):
        problem = "is not an object from each image's name to its path"
        raise InputError(source, "", problem, _RESTORE, code="bad_truth")
    return gallery


class _Captions:
    """Turns the records of a captions file into columns, and gathers their faults."""

    def __init__(self, source: Source, records: Records, gallery: Index) -> None:
        self._source, self._records, self._gallery = source, records, gallery
        self.faults = Faults()
        if not records.rows:
            raise InputError(source, "", "holds no queries", _RESTORE, code="bad_truth")

    def typed(self, kind: type[Row]) -> list[Row]:
        with suppress(msgspec.ValidationError):  # else go record by record, to name each fault
            return msgspec.convert(self._records.rows, list[kind])  # type: ignore[valid-type]
        typed = []
        for row, record in enumerate(self._records.rows):
            try:
                typed.append(msgspec.convert(record, kind))
            except msgspec.ValidationError as error:
                self._fault(row, f"is not a CIRR query ({error})")
        self.faults.raise_any()
        return typed

    def pairs(self, queries: Sequence[_Query]) -> Index:
        pairs = Index()
        for row, query in enumerate(queries):
            pair = as_id(query.pairid)
            if pair is None or pair in ("version", "metric"):
                self._fault(row, f"has the pairid {shown(query.pairid)}, which is not an id")
            elif pairs.setdefault(pair, row) != row:
                self._fault(row, f"repeats the pairid {shown(query.pairid)}")
        return pairs

    def sets(self, queries: Sequence[_Query]) -> tuple[Images, Images]:
        """Give each query's reference, and the other members of its set."""
        size = max(2, len(queries[0].img_set.members))
        names: list[str] = []
        for row, query in enumerate(queries):
            members = query.img_set.members
            if not len(members) == len(set(members)) == size or query.reference not in members:
                self._fault(row, f"needs {size} distinct members, among them its reference")
            names += members
        self.faults.raise_any()
        table = self._positions(names)
        self.faults.raise_any()
        reference = self._positions([query.reference for query in queries])
        return reference[:, 0], table[table != reference].reshape(len(table), -1)

    def labels(self, subset: Images) -> Targets | None:
        if not any("target_hard" in record for record in self._records.rows):
            return None
        answers, soft = self.typed(_Labelled), []
        for row, answer in enumerate(answers):
            stated = answer.target_soft
            for name, given in ({answer.target_hard: 1.0} if stated is None else stated).items():
                weight = as_finite(given)
                if weight is None or weight > 1:
                    self._fault(row, f"gives {shown(name)} the weight {shown(given)}")
                elif weight > 0 and name in self._gallery:  # no other can earn anything
                    soft.append((row, self._gallery[name], weight))
        target = self._positions([answer.target_hard for answer in answers])[:, 0]
        for row in np.flatnonzero((target >= 0) & (subset != target[:, None]).all(axis=1)).tolist():
            self._fault(row, "has a target_hard that is not another member of its set")
        query, image, worth = np.array(soft).reshape(-1, 3).T
        return Targets(target, query.astype(np.int32), image.astype(np.int32), worth)

    def _positions(self, names: Sequence[str]) -> Images:
        """Look up the same number of names for every record: (records, names)."""
        found = self._gallery.find(names)
        each = len(names) // len(self._records.rows)
        for at in np.flatnonzero(found < 0).tolist():
            self._fault(at // each, f"names {shown(names[at])}, which the split does not list")
        return found.reshape(-1, each)

    def _fault(self, row: int, problem: str) -> None:
        self.faults.add(self._source, self._records.label(row), problem, _RESTORE, code="bad_truth")
