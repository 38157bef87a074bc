"""Reading one split's captions and gallery."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

import msgspec
import numpy as np

from snellen.benchmarks.cirr.layout import find_split
from snellen.benchmarks.cirr.options import CirrOptions
from snellen.benchmarks.cirr.records import Labels, Split
from snellen.core.errors import Faults, InputError, shown
from snellen.core.source import Source
from snellen.formats.json import Records, paused_gc, read_json, read_records
from snellen.formats.values import as_finite, as_id
from snellen.metrics.retrieval import Images

_RESTORE = "use the annotations as CIRR publishes them"

Row = TypeVar("Row")


class _ImageSet(msgspec.Struct):
    id: int | float | str
    members: list[str]


class _Query(msgspec.Struct):
    pairid: int | float | str
    reference: str
    img_set: _ImageSet
    caption: str = ""


class _Answer(msgspec.Struct):
    target_hard: str
    target_soft: dict[str, float | str] | None = None


def read_split(source: Source, options: CirrOptions, *, labels: bool) -> Split:
    """Read a split. Without `labels`, nothing that a hidden split withholds is looked at."""
    files = find_split(source, options)
    with paused_gc():
        gallery = _read_gallery(files.images)
        reader = _Captions(files.captions, read_records(files.captions), gallery)
        queries = reader.typed(_Query)
        with reader.faults:
            pairs = reader.pairs(queries)
            reference, subset = reader.sets(queries)
            answers = reader.labels(subset) if labels else None
    numbers: dict[str | None, int] = {}
    sets = [numbers.setdefault(as_id(query.img_set.id), len(numbers)) for query in queries]
    return Split(
        files.captions.name,
        files.name,
        files.version,
        files.others,
        gallery,
        pairs,
        [query.caption for query in queries],
        np.array(sets, np.int32),
        reference,
        subset,
        answers,
    )


def _read_gallery(source: Source) -> dict[str, int]:
    listed = read_json(source)
    names: list[object] = list(listed) if isinstance(listed, Mapping | list | tuple) else []
    if all(isinstance(entry, Mapping) for entry in names):  # JSON Lines of {name: path}
        names = [name for entry in names if isinstance(entry, Mapping) for name in entry]
    gallery = {name: place for place, name in enumerate(names) if isinstance(name, str)}
    if not names or len(gallery) != len(names):
        problem = "is not an object from each image's name to its path"
        raise InputError(source, "", problem, _RESTORE, code="bad_truth")
    return gallery


class _Captions:
    """Turns the records of a captions file into columns, and gathers their faults."""

    def __init__(self, source: Source, records: Records, gallery: Mapping[str, int]) -> None:
        self._source, self._records, self._gallery = source, records, gallery
        self.faults = Faults()
        if not records.rows:
            raise InputError(source, "", "holds no queries", _RESTORE, code="bad_truth")

    def typed(self, kind: type[Row]) -> list[Row]:
        typed = []
        for row, record in enumerate(self._records.rows):
            try:
                typed.append(msgspec.convert(record, kind))
            except msgspec.ValidationError as error:
                self._fault(row, f"is not a CIRR query ({error})")
        self.faults.raise_any()
        return typed

    def pairs(self, queries: Sequence[_Query]) -> dict[str, int]:
        pairs: dict[str, int] = {}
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
        rows = []
        for row, query in enumerate(queries):
            members = query.img_set.members
            others = [name for name in members if name != query.reference]
            if not len(members) == len(set(members)) == len(others) + 1 == size:
                self._fault(row, f"needs {size} distinct members, among them its reference")
            rows.append(self._positions(row, [query.reference, *others]))
        self.faults.raise_any()
        table = np.array(rows, np.int32)
        return table[:, 0], table[:, 1:]

    def labels(self, subset: Images) -> Labels | None:
        if not any("target_hard" in record for record in self._records.rows):
            return None
        targets, soft = [], []
        for row, answer in enumerate(self.typed(_Answer)):
            targets += self._positions(row, [answer.target_hard])
            weights = (
                {answer.target_hard: 1.0} if answer.target_soft is None else answer.target_soft
            )
            for name, given in weights.items():
                weight = as_finite(given)
                if weight is None or weight > 1:
                    self._fault(row, f"gives {shown(name)} the weight {shown(given)}")
                elif weight > 0 and name in self._gallery:  # no other can earn anything
                    soft.append((row, self._gallery[name], weight))
        target = np.array(targets, np.int32)
        for row in np.flatnonzero((target >= 0) & (subset != target[:, None]).all(axis=1)).tolist():
            self._fault(row, "has a target_hard that is not another member of its set")
        query, image, worth = np.array(sorted(soft)).reshape(-1, 3).T
        return Labels(target, query.astype(np.int32), image.astype(np.int32), worth)

    def _positions(self, row: int, names: Sequence[str]) -> list[int]:
        positions = [self._gallery.get(name, -1) for name in names]
        if -1 in positions:
            unknown = shown(names[positions.index(-1)])
            self._fault(row, f"names {unknown}, which is not among the split's images")
        return positions

    def _fault(self, row: int, problem: str) -> None:
        self.faults.add(self._source, self._records.label(row), problem, _RESTORE, code="bad_truth")
