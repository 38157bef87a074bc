"""What each query earns, and the recalls that follow from it.

The evidence has a row per query. Besides `id`, `position`, `cluster` (the image set) and `score`:

- one column per metric, such as `recall@5`: the query's credit, from 0 to 1;
- `recall.rank` and `recall_subset.rank`: where the target is, from 1, or 0 if it is not listed;
- `words` in the caption, and `positives`: how many images have a positive soft weight.

Detailed evidence adds `caption`, `reference`, `target` and `mates_ahead` (the members of the set
that are listed before the target), and the table `answers`: each query's first few images, with
`image`, `in_set`, `is_target` and the soft `weight`. They are from the recall list if there is one.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.cirr.annotations import KS, RECALL, SUBSET, CirrOptions, CirrSplit, Targets
from snellen.core.evidence import Columns, Evidence, text_column
from snellen.core.signature import TIE_ORDER, Setup, fingerprint
from snellen.engines.retrieval.evidence import first_answers, word_counts
from snellen.engines.retrieval.records import Images, Rankings
from snellen.engines.retrieval.scores import (
    AVERAGE,
    among,
    credit_at,
    credit_names,
    first_rank,
    gains_of,
)
from snellen.metrics.arrays import Doubles

_AVERAGED = (f"{RECALL}@5", f"{SUBSET}@1")


def match(split: CirrSplit, rankings: Rankings, options: CirrOptions, detailed: bool) -> Evidence:
    """Give every query its credit at each K."""
    labels = split.labels
    assert labels is not None  # reading the predictions refuses a split without them
    samples: dict[str, NDArray[Any]] = {
        "id": text_column(split.pairs),
        "position": np.arange(len(split.pairs), dtype=np.int32),
        "cluster": split.image_set,
        "words": word_counts(split.queries[RECALL].captions),
        "positives": np.bincount(labels.soft_query, minlength=len(split.pairs)).astype(np.int32),
    }
    signed = options.signed() | {"split": split.name, "gallery": str(len(split.gallery))}
    for metric, lists in rankings.items():
        ranked = lists.images
        hard = (ranked == labels.target[:, None]).astype(np.float64)
        gains = hard if options.protocol == "hard" else _soft(ranked, labels)
        credit = credit_at(gains, KS[metric])
        samples |= {f"{metric}@{k}": column for k, column in zip(KS[metric], credit.T, strict=True)}
        samples[f"{metric}.rank"] = first_rank(hard > 0)
        if lists.rest_on_order(gains):
            signed[TIE_ORDER] = fingerprint(list(split.gallery))
    if len(rankings) == len(KS):
        samples[AVERAGE] = (samples[_AVERAGED[0]] + samples[_AVERAGED[1]]) / 2
    samples["score"] = samples[headline(samples)[0]]
    tables = {}
    if detailed:
        ranked = rankings[RECALL if RECALL in rankings else SUBSET].images
        samples |= _details(split, labels, ranked)
        tables["answers"] = _answers(split, labels, ranked)
    constants = {
        "version": split.version,
        "images": len(split.gallery),
        "subset_size": split.subset.shape[1],
        "divisor_ratio": (len(split.pairs) + 2 * options.as_published) / len(split.pairs),
    }
    setup = Setup("cirr", options.protocol, signed, _fingerprint(split, labels))
    return Evidence(setup, samples, tables, constants)


def _soft(ranked: Images, labels: Targets) -> Doubles:
    return gains_of(ranked, labels.soft_query, labels.soft_image, labels.soft_weight)


def _details(split: CirrSplit, labels: Targets, ranked: Images) -> Columns:
    ahead = ~np.logical_or.accumulate(ranked == labels.target[:, None], axis=1)
    return {
        "caption": text_column(split.queries[RECALL].captions),
        "reference": split.gallery.names(split.queries[RECALL].reference),
        "target": split.gallery.names(labels.target),
        "mates_ahead": (ahead & among(ranked, split.subset)).sum(axis=1, dtype=np.int32),
    }


def _answers(split: CirrSplit, labels: Targets, ranked: Images) -> Columns:
    facts = {
        "in_set": among(ranked, split.subset),
        "is_target": ranked == labels.target[:, None],
        "weight": _soft(ranked, labels),
    }
    return first_answers(split.gallery, ranked, facts)


def _fingerprint(split: CirrSplit, labels: Targets) -> str:
    # Images go by the order of their names, as a tool that sorts keys changes no label.
    names = sorted(split.gallery)
    place = np.argsort(split.gallery.find(names))
    soft = np.lexsort((place[labels.soft_image], labels.soft_query))
    return fingerprint(
        names,
        list(split.pairs),
        split.image_set,
        place[split.queries[RECALL].reference],
        np.sort(place[split.subset]),
        place[labels.target],
        labels.soft_query[soft],
        place[labels.soft_image[soft]],
        labels.soft_weight[soft],
    )


def headline(samples: Mapping[str, object]) -> list[str]:
    """What papers print: the average first, and all recalls but Recall@2."""
    names = [name for name in credit_names(samples) if name != f"{RECALL}@2"]
    return sorted(names, key=lambda name: name != AVERAGE)
