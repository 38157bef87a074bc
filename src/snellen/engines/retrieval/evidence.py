"""Evidence for searches in which the reference image stays in the gallery.

Beside a column for each metric's credit, such as `recall@10`, a query has the `words` in its
caption, its number of right answers in `positives`, and two ranks, which count from 1 and are 0
for what is not listed: `recall.rank` of its target, and `answer.rank` of its first right answer.
Detailed evidence adds what `diagnosis` reads, and the score that each fix would give.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns, Evidence, text_column
from snellen.core.options import Options
from snellen.core.signature import TIE_ORDER, Setup, fingerprint
from snellen.engines.retrieval.records import (
    ABSENT,
    Images,
    Index,
    Queries,
    QuerySplit,
    Rankings,
    Search,
)
from snellen.engines.retrieval.scores import among, first_rank, moved_forward
from snellen.metrics.arrays import Doubles, Flags

Credit: TypeAlias = Callable[[Flags, Flags, NDArray[Any]], Mapping[str, Doubles]]
"""Gives each metric's credits and `score`, from where the lists hold a right answer, where they
hold the target, and how many right answers each query has."""

_ANSWERS_KEPT = 5


def query_evidence(
    benchmark: str,
    split: QuerySplit,
    rankings: Rankings,
    options: Options,
    credit: Credit,
    detailed: bool,
    more_labels: object = None,
) -> Evidence:
    """Give every query of the ranked searches its credits.

    Queries with one reference image are a cluster. If there can be several searches, each is a
    stratum, and ids are written as ``search/id``. `more_labels` enter the truth's fingerprint.
    """
    setup = _setup(benchmark, split, rankings, options, more_labels)
    sizes = {key: split.searches[key].size for key in rankings}
    parts, start = [], 0
    for key, search in split.searches.items():
        queries, count = split.queries[key], len(search.queries)
        if key in rankings:
            own, tables = _columns(search, queries, rankings[key].images, credit, detailed)
            _, first, group = np.unique(queries.reference, return_index=True, return_inverse=True)
            samples = {
                "id": text_column(search.queries),
                "position": np.arange(start, start + count, dtype=np.int32),
                "cluster": (start + first[group]).astype(np.int32),
            }
            if search.part:
                samples["id"] = text_column(search.qualified().queries)
                samples["stratum"] = np.full(count, key, np.object_)
            parts.append(Evidence(setup, samples | own, tables))
        start += count
    return replace(Evidence.merge(parts), constants={"images": sizes})


def word_counts(captions: Iterable[str]) -> NDArray[np.int32]:
    """The length of each caption."""
    return np.array([len(caption.split()) for caption in captions], np.int32)


def first_answers(gallery: Index, ranked: Images, facts: Columns) -> Columns:
    """A row for each query's first few images, with these facts. An empty list gets a blank."""
    first = ranked[:, :_ANSWERS_KEPT]
    rows, places = np.nonzero((first >= 0) | (np.arange(first.shape[1]) == 0))
    images = first[rows, places]
    return {
        "sample": rows.astype(np.int32),
        "image": np.where(images >= 0, gallery.names(images.clip(0)), ""),
        **{name: column[rows, places] for name, column in facts.items()},
    }


def _columns(
    search: Search, queries: Queries, ranked: Images, credit: Credit, detailed: bool
) -> tuple[dict[str, NDArray[Any]], dict[str, Columns]]:
    target, right = queries.answers[:, :1], among(ranked, queries.answers)
    positives = 1 + np.count_nonzero(queries.answers != target, axis=1).astype(np.int32)

    def credits(images: Images) -> Mapping[str, Doubles]:
        return credit(among(images, queries.answers), images == target, positives)

    samples: dict[str, NDArray[Any]] = {
        "words": word_counts(text.replace(" / ", " ") for text in queries.captions),
        "positives": positives,
        **credits(ranked),
        "recall.rank": first_rank(ranked == target),
        "answer.rank": first_rank(right),
    }
    if not detailed:
        return samples, {}
    unchanged = (ranked == queries.reference[:, None]) & ~right
    without = moved_forward(np.where(unchanged, ABSENT, ranked), ~unchanged)
    samples |= {
        "caption": text_column(queries.captions),
        "reference": search.gallery.names(queries.reference),
        "target": search.gallery.names(target[:, 0]),
        "fix.reference": credits(without)["score"],
        "fix.order": credits(moved_forward(ranked, right))["score"],
    }
    flags = {"is_target": ranked == target, "is_answer": right, "is_reference": unchanged}
    return samples, {"answers": first_answers(search.gallery, ranked, flags)}


def _setup(
    benchmark: str, split: QuerySplit, rankings: Rankings, options: Options, more_labels: object
) -> Setup:
    labels: list[object] = [more_labels]
    for key, search in split.searches.items():
        queries, names = split.queries[key], search.gallery.names
        answers = [sorted(set(row)) for row in names(queries.answers).tolist()]
        labels += [key, sorted(search.gallery), list(search.queries), names(queries.reference)]
        labels += [names(queries.answers[:, 0]), answers]
    signed = options.signed()
    for key, lists in rankings.items():
        gains = among(lists.images, split.queries[key].answers)
        if split.searches[key].gallery.is_listed and lists.rest_on_order(gains):
            signed[TIE_ORDER] = fingerprint([list(one.gallery) for one in split.searches.values()])
    return Setup(benchmark, str(options.protocol), signed, fingerprint(*labels))
