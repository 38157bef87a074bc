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

from snellen.benchmarks.cirr.options import CirrOptions
from snellen.benchmarks.cirr.records import KS, RECALL, SUBSET, Labels, Rankings, Split
from snellen.core.errors import InputError
from snellen.core.evidence import Columns, Evidence, Summariser, Summary, Weights, text_column
from snellen.core.signature import Setup, fingerprint
from snellen.metrics.arrays import Doubles
from snellen.metrics.retrieval import Images, credit_at, gains_of, rank_of

AVERAGE = "average"
_AVERAGED = (f"{RECALL}@5", f"{SUBSET}@1")
_METRICS = (*(f"{metric}@{k}" for metric, ks in KS.items() for k in ks), AVERAGE)
_ANSWERS_KEPT = 5


def match(split: Split, rankings: Rankings, options: CirrOptions, *, detailed: bool) -> Evidence:
    """Give every query its credit at each K."""
    labels = split.labels
    if labels is None:
        problem = f"has no labels, so {split.name} cannot be scored here; the lists have no faults"
        fix = "upload them to a server that holds the labels, or score --split val"
        raise InputError(split.source, "", problem, fix, code="no_labels")
    samples: dict[str, NDArray[Any]] = {
        "id": text_column(split.pairs),
        "position": np.arange(len(split.pairs), dtype=np.int32),
        "cluster": split.image_set,
        "words": np.array([len(caption.split()) for caption in split.captions], np.int32),
        "positives": np.bincount(labels.soft_query, minlength=len(split.pairs)).astype(np.int32),
    }
    for metric, ranked in rankings.items():
        hard = (ranked == labels.target[:, None]).astype(np.float64)
        credit = credit_at(
            hard if options.protocol == "hard" else _soft(ranked, labels), KS[metric]
        )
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


def _soft(ranked: Images, labels: Labels) -> Doubles:
    return gains_of(ranked, labels.soft_query, labels.soft_image, labels.soft_weight)


def _in_set(split: Split, ranked: Images) -> NDArray[np.bool_]:
    return np.asarray((ranked[:, :, None] == split.subset[:, None, :]).any(axis=2))


def _details(split: Split, labels: Labels, ranked: Images) -> Columns:
    ahead = ~np.logical_or.accumulate(ranked == labels.target[:, None], axis=1)
    return {
        "caption": text_column(split.captions),
        "reference": split.names(split.reference),
        "target": split.names(labels.target),
        "mates_ahead": (ahead & _in_set(split, ranked)).sum(axis=1, dtype=np.int32),
    }


def _answers(split: Split, labels: Labels, first: Images) -> Columns:
    return {
        "sample": np.repeat(np.arange(len(first), dtype=np.int32), first.shape[1]),
        "image": split.names(first).ravel(),
        "in_set": _in_set(split, first).ravel(),
        "is_target": (first == labels.target[:, None]).ravel(),
        "weight": _soft(first, labels).ravel(),
    }


def _setup(split: Split, labels: Labels, options: CirrOptions) -> Setup:
    # Images go by the order of their names, as a tool that sorts keys changes no label.
    names = sorted(split.gallery)
    place = np.argsort(np.fromiter(map(split.gallery.get, names), np.int32, len(names)))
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


def summariser(evidence: Evidence) -> Summariser:
    """Each metric is the weighted mean of its column, as a percentage."""
    names = metric_names(evidence.samples)
    credit = np.stack([evidence.samples[name] for name in names])
    ratio = evidence.constants["divisor_ratio"]

    def summarise(weights: Weights) -> Summary:
        total = weights.sum() * ratio
        if not total:
            return Summary(dict.fromkeys(names))
        means = 100 * np.einsum("ij,j->i", credit, weights) / total
        return Summary(dict(zip(names, means.tolist(), strict=True)))

    return summarise
