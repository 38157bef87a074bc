"""Reading a split's categories, and telling which of them a model's file is for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec
import numpy as np

from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown, some
from snellen.core.options import option
from snellen.core.source import Source
from snellen.engines.retrieval.annotations import (
    QueryReader,
    SplitOptions,
    find_parts,
    read_gallery,
)
from snellen.engines.retrieval.embeddings import embedded_keys
from snellen.engines.retrieval.lists import read_lists
from snellen.engines.retrieval.records import Index, Queries, QuerySplit, Rankings, Search
from snellen.formats.ids import base_name, folded
from snellen.formats.json import read_records

CATEGORIES = ("dress", "shirt", "toptee")
KS = (10, 50)


@dataclass(frozen=True)
class FashionIqOptions(SplitOptions):
    """Which gallery to search."""

    protocol: Literal["original", "val"] = option(
        "original",
        "original ranks the whole split file; val only the images that the queries name.",
        signed="never",
    )


class _Garment(msgspec.Struct):
    candidate: str
    captions: list[str]


class _TargetGarment(msgspec.Struct):
    target: str


def read_split(source: Source, options: FashionIqOptions, *, labels: bool) -> QuerySplit:
    """Read each category that is there. A query's id is its place in the file."""
    files = find_parts(source, options.split, CATEGORIES)
    searches, queries = {}, {}
    for category, (captions, images) in files.parts.items():
        gallery, reader = read_gallery(images), QueryReader(captions, "FashionIQ")
        asked = reader.typed(_Garment)
        targets = reader.typed(_TargetGarment) if labels and reader.has("target") else []
        with reader.faults:
            reference = reader.images(gallery, [one.candidate for one in asked])[:, 0]
            target = reader.images(gallery, [one.target for one in targets])
        texts = [" / ".join(text.strip() for text in one.captions) for one in asked]
        queries[category] = own = Queries(texts, reference, target)
        wanted = own.named(len(gallery)) | (options.protocol == "original")
        ids, depth = Index((str(row), row) for row in range(len(asked))), min(50, int(wanted.sum()))
        search = Search(f"{category} {files.name}", files.others, ids, gallery, depth)
        needed = np.flatnonzero(wanted)
        searches[category] = replace(search, candidates=wanted, needed=needed, part=category)
    return QuerySplit(source.name, files.name, searches, queries)


def read_ranking_file(
    source: Source, split: QuerySplit, options: FashionIqOptions, context: Context
) -> Rankings:
    """Read the caption records of one category, in the truth's order, each with a `ranking`."""
    records = read_records(source)
    named = {str(row.get("candidate")) for row in records.rows}
    fits = {key: len(named & split.references(key)) for key in split.searches}
    best = [key for key in fits if 0 < fits[key] == max(fits.values())]
    category = _one_category(source, split, best, len(records.rows))
    search, queries = split.searches[category], split.queries[category]
    expected = list(zip(search.gallery.names(queries.reference), queries.captions, strict=True))
    asked = {_query_key(*query) for query in expected}
    given = [(label, row, _record_key(row)) for label, row in records.labelled()]
    gone = context.withdrawn_among([key for _, _, key in given if key not in asked], len(given))
    given = [record for record in given if record[2] not in gone]
    with Faults() as faults:
        for (label, _, key), (reference, text) in zip(given, expected, strict=False):
            if key != _query_key(reference, text):
                problem = f"should have the candidate {reference} and captions {shown(text)}"
                faults.add(source, label, problem, _keep_order(search), code="wrong_query")
        lists = {str(at): row.get("ranking") for at, (_, row, _) in enumerate(given)}
        return {category: read_lists(source, lists, search, context)}


def _query_key(reference: object, text: str) -> str:
    return f"{reference} {folded(text)}"


def _record_key(row: Mapping[str, object]) -> str:
    captions = row.get("captions")
    words = "".join(map(str, captions)) if isinstance(captions, list | tuple) else "?"
    return _query_key(row.get("candidate"), words)


def _keep_order(search: Search) -> str:
    return f"keep the records of {search.split} in order: a query's place is its id"


def embedded_categories(source: Source, split: QuerySplit) -> Mapping[str, Search]:
    """Embeddings are of one category, or of several if their ids are written as ``dress/0``."""
    ids, names = embedded_keys(source)
    if stated := [key for key in split.searches if any(one.startswith(f"{key}/") for one in ids)]:
        searches = {key: split.searches[key].qualified() for key in stated}
    else:
        held = [key for key in split.searches if split.references(key) <= names]
        category = _one_category(source, split, held, len(ids))
        searches = {category: split.searches[category]}
    if stated and (odd := sorted(one for one in ids if one.partition("/")[0] not in CATEGORIES)):
        problem = f"has {counted(len(odd), 'query', 'queries')} of no category: {some(odd, 3)}"
        fix = "start each of pair_ids with dress/, shirt/ or toptee/"
        raise InputError(source, "", problem, fix, code="unknown_category")
    for key, search in searches.items():
        # After one vector too many, each later one would be scored as the next query's.
        size = len(search.queries)
        if (f"{key}/{size}" if stated else str(size)) in ids:
            problem = f"has more queries than the {size:,} of {search.split}"
            fix = f"give one vector for each record of {search.split}, numbered in order from 0"
            raise InputError(source, "", problem, fix, code="wrong_query")
    return searches


def _one_category(source: Source, split: QuerySplit, fitting: Sequence[str], size: int) -> str:
    """Go by the images that a file names, then by its number of queries, then by its name."""
    left = fitting or list(split.searches)
    left = [key for key in left if len(split.searches[key].queries) == size] or left
    left = [key for key in left if key in base_name(source.name).lower()] or left
    if len(left) > 1:
        problem = f"fits no one category of {split.name}"
        fix = "check --split, and put dress, shirt or toptee in the file's name"
        raise InputError(source, "", problem, fix, code="unknown_category")
    return left[0]
