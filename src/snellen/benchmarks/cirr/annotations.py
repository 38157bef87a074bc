"""CIRR's options, and one split's captions and gallery, which they choose."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import shown
from snellen.core.options import option
from snellen.core.source import Source
from snellen.engines.retrieval.annotations import (
    DEFAULT_SPLIT,
    QueryReader,
    SplitFiles,
    SplitOptions,
    find_split,
    loaded_part,
    one_of,
    read_gallery,
)
from snellen.engines.retrieval.records import Images, Index, Queries, QuerySplit, Search
from snellen.formats.json import paused_gc
from snellen.formats.values import as_finite, as_id
from snellen.metrics.arrays import Doubles

RECALL, SUBSET = "recall", "recall_subset"
KS: Mapping[str, tuple[int, ...]] = {RECALL: (1, 2, 5, 10, 50), SUBSET: (1, 2, 3)}
"""The two kinds of list, by the name that a file's `metric` gives them, and where each is cut."""

HEADER = ("version", "metric")
"""The keys of a submission that are not pair ids."""


@dataclass(frozen=True)
class CirrOptions(SplitOptions):
    """Which annotations to read, and how to count."""

    protocol: Literal["hard", "soft"] = option(
        "hard",
        "hard counts only the target; soft gives each image its weight in target_soft.",
        signed="never",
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
    image_set: NDArray[np.int32]  # (queries,), numbered from 0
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
    files = _find(source, options)
    ((version, (captions, images)),) = files.parts.items()
    gallery, reader = read_gallery(images), QueryReader(captions, "CIRR")
    queries = reader.typed(_Query)
    with reader.faults:
        pairs = reader.ids((query.pairid for query in queries), "pairid", HEADER)
        reference, subset = _sets(reader, gallery, queries)
        answers = (
            _targets(reader, gallery, subset) if labels and reader.has("target_hard") else None
        )
    numbers: dict[str | None, int] = {}
    sets = [numbers.setdefault(as_id(query.img_set.id), len(numbers)) for query in queries]
    search = partial(Search, files.name, files.others, pairs, gallery, nouns=("pair", "pairs"))
    searches = {
        RECALL: search(min(KS[RECALL][-1], len(gallery) - 1), reference),
        SUBSET: search(min(KS[SUBSET][-1], subset.shape[1]), reference, subset),
    }
    right = subset[:, :0] if answers is None else answers.target[:, None]
    asked = dict.fromkeys(KS, Queries([query.caption for query in queries], reference, right))
    shared = captions.name, files.name, searches, asked
    return CirrSplit(*shared, version, gallery, pairs, np.array(sets, np.int32), subset, answers)


def _find(source: Source, options: CirrOptions) -> SplitFiles:
    if source.is_loaded:
        part = loaded_part(source, source.value, '{"captions": [...], "image_splits": {...}}')
        return SplitFiles(options.split or DEFAULT_SPLIT, {options.dataset_version or "rc2": part})

    def version(found: Sequence[str]) -> list[str]:
        return [one_of(source, found, options.dataset_version, "version", "--dataset-version")]

    return find_split(source, options.split, version, "captions/cap.rc2.val.json")


def _sets(reader: QueryReader, gallery: Index, queries: Sequence[_Query]) -> tuple[Images, Images]:
    """Give each query's reference, and the other members of its set."""
    size = max(2, len(queries[0].img_set.members))
    names: list[str] = []
    for row, query in enumerate(queries):
        members = query.img_set.members
        if not len(members) == len(set(members)) == size or query.reference not in members:
            reader.fault(row, f"needs {size} distinct members, among them its reference")
        names += members
    reader.faults.raise_any()
    table = reader.images(gallery, names)
    reader.faults.raise_any()
    reference = reader.images(gallery, [query.reference for query in queries])
    return reference[:, 0], table[table != reference].reshape(len(table), -1)


def _targets(reader: QueryReader, gallery: Index, subset: Images) -> Targets:
    answers, soft = reader.typed(_Labelled), []
    for row, answer in enumerate(answers):
        stated = answer.target_soft
        for name, given in ({answer.target_hard: 1.0} if stated is None else stated).items():
            weight = as_finite(given)
            if weight is None or weight > 1:
                reader.fault(row, f"gives {shown(name)} the weight {shown(given)}")
            elif weight > 0 and name in gallery:  # no other can earn anything
                soft.append((row, gallery[name], weight))
    target = reader.images(gallery, [answer.target_hard for answer in answers])[:, 0]
    for row in np.flatnonzero((target >= 0) & (subset != target[:, None]).all(axis=1)).tolist():
        reader.fault(row, "has a target_hard that is not another member of its set")
    query, image, worth = np.array(soft).reshape(-1, 3).T
    return Targets(target, query.astype(np.int32), image.astype(np.int32), worth)
