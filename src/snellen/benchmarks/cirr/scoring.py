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
from snellen.core.signature import Setup, fingerprint
from snellen.engines.retrieval.records import Images, Rankings
from snellen.engines.retrieval.scores import among, credit_at, gains_of, rank_of
from snellen.metrics.arrays import Doubles

AVERAGE = "average"
_AVERAGED = (f"{RECALL}@5", f"{SUBSET}@1")
_METRICS = (*(f"{metric}@{k}" for metric, ks in KS.items() for k in ks), AVERAGE)
_ANSWERS_KEPT = 5


def match(split: CirrSplit, rankings: Rankings, options: CirrOptions, detailed: bool) -> Evidence:
    """Give every query its credit at each K."""
    labels = split.labels
    assert labels is not None  # reading the predictions refuses a split without them
    samples: dict[str, NDArray[Any]] = {
        "id": text_column(split.pairs),
        "position": np.arange(len(split.pairs), dtype=np.int32),
        "cluster": split.image_set,
        "words": np.array([len(caption.split()) for caption in split.captions], np.int32),
        "positives": np.bincount(labels.soft_query, minlength=len(split.pairs)).astype(np.int32),
    }
    for metric, ranked in rankings.items():
        hard = (ranked == labels.target[:, None]).astype(np.float64)
        gains = hard if options.protocol == "hard" else _soft(ranked, labels)
        credit = credit_at(gains, KS[metric])
        samples |= {f"{metric}@{k}": column for k, column in zip(KS[metric], credit.T, strict=True)}
        samples[f"{metric}.rank"] = rank_of(ranked, labels.target)
    if len(rankings) == len(KS):
        samples[AVERAGE] = (samples[_AVERAGED[0]] + samples[_AVERAGED[1]]) / 2
    samples["score"] = samples[headline(samples)[0]]
    tables = {}
    if detailed:
        ranked = rankings[RECALL if RECALL in rankings else SUBSET]
        samples |= _details(split, labels, ranked)
        tables["answers"] = _answers(split, labels, ranked[:, :_ANSWERS_KEPT])
    constants = {
        "version": split.version,
        "images": len(split.gallery),
        "subset_size": split.subset.shape[1],
        "divisor_ratio": (len(split.pairs) + 2 * options.as_published) / len(split.pairs),
    }
    return Evidence(_setup(split, labels, options), samples, tables, constants)


def _soft(ranked: Images, labels: Targets) -> Doubles:
    return gains_of(ranked, labels.soft_query, labels.soft_image, labels.soft_weight)


def _details(split: CirrSplit, labels: Targets, ranked: Images) -> Columns:
    ahead = ~np.logical_or.accumulate(ranked == labels.target[:, None], axis=1)
    return {
        "caption": text_column(split.captions),
        "reference": split.gallery.names(split.reference),
        "target": split.gallery.names(labels.target),
        "mates_ahead": (ahead & among(ranked, split.subset)).sum(axis=1, dtype=np.int32),
    }


def _answers(split: CirrSplit, labels: Targets, first: Images) -> Columns:
    return {
        "sample": np.repeat(np.arange(len(first), dtype=np.int32), first.shape[1]),
        "image": split.gallery.names(first).ravel(),
        "in_set": among(first, split.subset).ravel(),
        "is_target": (first == labels.target[:, None]).ravel(),
        "weight": _soft(first, labels).ravel(),
    }


def _setup(split: CirrSplit, labels: Targets, options: CirrOptions) -> Setup:
    # Images go by the order of their names, as a tool that sorts keys changes no label.
    names = sorted(split.gallery)
    place = np.argsort(split.gallery.find(names))
    soft = np.lexsort((place[labels.soft_image], labels.soft_query))
    truth = fingerprint(
        names,
        list(split.pairs),
        split.image_set,
        place[split.reference],
        np.sort(place[split.subset]),
        place[labels.target],
        labels.soft_query[soft],
        place[labels.soft_image[soft]],
        labels.soft_weight[soft],
    )
    signed = options.signed() | {"split": split.name, "gallery": str(len(split.gallery))}
    return Setup("cirr", options.protocol, signed, truth)


def metric_names(samples: Mapping[str, object]) -> list[str]:
    """The metrics that the given lists allow."""
    return [name for name in _METRICS if name in samples]


def headline(samples: Mapping[str, object]) -> list[str]:
    """What papers print: the average first, and all recalls but Recall@2."""
    names = [name for name in metric_names(samples) if name != f"{RECALL}@2"]
    return sorted(names, key=lambda name: name != AVERAGE)
