"""The upload format: one JSON object of `version`, `metric` and a list for each pair."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from snellen.benchmarks.cirr.annotations import (
    HEADER,
    KS,
    RECALL,
    SUBSET,
    CirrOptions,
    CirrSplit,
    read_split,
)
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, shown
from snellen.core.source import Source
from snellen.engines.retrieval.embeddings import rank_embeddings
from snellen.engines.retrieval.lists import check_ids, keyed_by_text, read_lists
from snellen.engines.retrieval.records import RankedLists, Rankings
from snellen.formats.atomic import check_output, write_bytes
from snellen.formats.files import iter_bytes, wide_encoding
from snellen.formats.json import encode_json, parse_json, paused_gc

_SHAPE = 'write one object: {"version": "rc2", "metric": "recall", "<pairid>": [names], ...}'
_BOM = "\ufeff".encode()


@paused_gc()
def read_submission(
    source: Source, split: CirrSplit, options: CirrOptions, context: Context
) -> Rankings:
    """Read one file, or the object that it would hold, and raise all of its faults."""
    given = source.value if source.is_loaded else _parse(source, options.max_bytes)
    document = keyed_by_text(source, given, _SHAPE)
    with Faults() as faults:
        _check_version(source, document, split, faults)
        metric = _metric(source, document, faults)
        lists = {key: value for key, value in document.items() if key not in HEADER}
        if metric is None:
            check_ids(source, lists, split.searches[RECALL], faults)
            return {}
        first, hint = next(iter(lists.values()), None), ""
        if metric == RECALL and isinstance(first, list) and len(first) == KS[SUBSET][-1]:
            hint = f'; if these rank the image sets, write "metric": "{SUBSET}"'
        return {metric: read_lists(source, lists, split.searches[metric], context, hint)}


def rank_both(source: Source, split: CirrSplit, context: Context) -> Rankings:
    """Make both kinds of list from embeddings."""
    ranker = rank_embeddings(source, split.searches[RECALL], context, split.subset)
    depth = split.searches[SUBSET].depth
    return {RECALL: ranker.nearest(), SUBSET: ranker.sorted_subsets(depth)}


def write_uploads(
    root: Source, embeddings: Source, folder: Path, options: CirrOptions, context: Context
) -> dict[str, Path]:
    """Rank embeddings, and write a file for each metric that is named after them."""
    stem = Path(embeddings.name).absolute().stem
    paths = {metric: folder / f"{stem}_{metric}.json" for metric in KS}
    for path in paths.values():
        check_output(path, [embeddings.name])
    split = read_split(root, options, labels=False)
    for metric, ranked in rank_both(embeddings, split, context).items():
        data = encode_json(submission(split, metric, ranked))
        write_bytes(paths[metric], data)
        if len(data) > options.max_bytes:
            sizes = f"{len(data):,} bytes, and CIRR's server takes at most {options.max_bytes:,}"
            context.warn("too_large", f"{paths[metric]} has {sizes}.")
    return paths


def submission(split: CirrSplit, metric: str, ranked: RankedLists) -> dict[str, object]:
    """What one upload file holds."""
    lists = dict(zip(split.pairs, split.gallery.names(ranked.images).tolist(), strict=True))
    return {"version": split.version, "metric": metric, **lists}


def _parse(source: Source, max_bytes: int) -> object:
    data = _read(source, max_bytes).removeprefix(_BOM)
    if encoding := wide_encoding(data):
        problem = f"is {encoding} text, but CIRR's upload rules allow only UTF-8"
        raise InputError(source, "", problem, "save it as UTF-8", code="not_json")
    try:
        documents, lines = parse_json(source, data)
    except InputError as error:
        code = "duplicate_key" if error.code == "duplicate_key" else "not_json"
        raise InputError.of(replace(fault, code=code) for fault in error.faults) from None
    if lines:
        problem = f"holds {len(lines):,} documents (JSON Lines), but CIRR's upload rules allow one"
        raise InputError(source, f"line {lines[1]}", problem, _SHAPE, code="not_json")
    try:
        msgspec.json.decode(data, type=msgspec.Raw)  # the shared parser forgives NaN
    except msgspec.DecodeError as error:
        problem, fix = f"is not strict JSON ({error})", "remove any NaN, Infinity or stray mark"
        raise InputError(source, "", problem, fix, code="not_json") from None
    return documents[0]


def _read(source: Source, max_bytes: int) -> bytes:
    blocks = []
    for block in iter_bytes(source):
        blocks.append(block)
        if sum(map(len, blocks)) > max_bytes:
            problem = f"is larger than the limit of {max_bytes:,} bytes"
            fix = 'write it compactly, as json.dump(..., separators=(",", ":")) does'
            fix += "" if source.upload else ", or raise --max-bytes if it is not for upload"
            raise InputError(source, "", problem, fix, code="too_large")
    return b"".join(blocks)


def _check_version(
    source: Source, document: Mapping[str, object], split: CirrSplit, faults: Faults
) -> None:
    entry = f'"version": "{split.version}"'
    if "version" not in document:
        faults.add(source, "", "has no version", f"add {entry}", code="missing_version")
    elif not isinstance(version := document["version"], str) or version != split.version:
        problem = f"has the version {shown(version)}, but the annotations are {split.version}"
        fix = f"rank against them, and write {entry}"
        faults.add(source, "", problem, fix, code="wrong_version")


def _metric(source: Source, document: Mapping[str, object], faults: Faults) -> str | None:
    entry = '"metric": "recall" or "metric": "recall_subset"'
    metric = document.get("metric")
    if isinstance(metric, str) and metric in KS:
        return metric
    if "metric" in document:
        problem = f"has the metric {shown(metric)}"
        faults.add(source, "", problem, f"write exactly {entry}", code="unknown_metric")
    else:
        faults.add(source, "", "has no metric", f"add {entry}", code="missing_metric")
    return None
