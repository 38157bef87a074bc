"""Telling submission files from embeddings, wherever they lie, and joining one model's lists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from snellen.benchmarks.cirr.batches import Collected
from snellen.benchmarks.cirr.embeddings import ARRAYS, check_embeddings, rank_embeddings
from snellen.benchmarks.cirr.lists import read_lists
from snellen.benchmarks.cirr.options import CirrOptions
from snellen.benchmarks.cirr.records import KS, Rankings, Split
from snellen.benchmarks.cirr.submission import read_submission
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, some
from snellen.core.source import Source
from snellen.formats.tree import is_tree, open_tree
from snellen.metrics.retrieval import Images

_SUFFIXES = (".json", ".json.gz", ".jsonl", ".npz")
_ONE_MODEL = "give one model: a recall file, a recall_subset file, both, or one .npz of embeddings"


def read_rankings(
    sources: Sequence[Source], split: Split, options: CirrOptions, context: Context
) -> Rankings:
    """Read one model's lists, with the faults of all its files at once."""
    rankings: dict[str, Images] = {}
    origins: dict[str, Source] = {}
    with Faults() as faults:
        for source in _parts(sources):
            with faults.catching():
                found = _read(source, split, options, context)
                for metric in found:
                    if (first := origins.setdefault(metric, source)) is not source:
                        problem = f"holds {metric} lists, and so does {first}"
                        faults.add(source, "", problem, _ONE_MODEL, code="ambiguous")
                rankings |= found
    return {metric: rankings[metric] for metric in KS if metric in rankings}


def check_files(
    sources: Sequence[Source], split: Split, options: CirrOptions, context: Context
) -> None:
    """Check each file by itself. They may be from several models, unless they are one upload."""
    parts = list(_parts(sources))
    if len(parts) > 1 and sources[0].upload:
        read_rankings(parts, split, options, context)
        return
    with Faults() as faults:
        for source in parts:
            with faults.catching():
                if _is_embeddings(source):
                    check_embeddings(source, split, context)
                else:
                    _read(source, split, options, context)


def _read(source: Source, split: Split, options: CirrOptions, context: Context) -> Rankings:
    if isinstance(source.value, Collected):
        return read_lists(source, source.value.lists, source.value.metric, split, context)
    if _is_embeddings(source):
        return rank_embeddings(source, split, context)
    return read_submission(source, split, options.max_bytes, context)


def _is_embeddings(source: Source) -> bool:
    if source.is_loaded:
        return isinstance(source.value, Mapping) and any(name in source.value for name in ARRAYS)
    if not is_tree(source):
        return False
    with open_tree(source) as tree:
        return any(name.endswith(".npy") for name in tree.list(1))


def _parts(sources: Sequence[Source]) -> Iterator[Source]:
    """Open up folders, zips, and a loaded list of the two submissions."""
    for source in sources:
        value = source.value
        if isinstance(value, list | tuple) and 0 < len(value) <= len(KS):
            yield from (Source.of(part, f"predictions {n}") for n, part in enumerate(value, 1))
        elif is_tree(source) and not _is_embeddings(source):
            yield from _members(source)
        else:
            yield source


def _members(source: Source) -> list[Source]:
    with open_tree(source) as tree:
        names = [name for name in tree.list(2) if name.lower().endswith(_SUFFIXES)]
        if len(names) > len(KS):
            problem = f"holds several files that could be predictions: {some(names, 8)}"
            raise InputError(source, "", problem, _ONE_MODEL, code="ambiguous")
        return [tree.file(name) for name in names] or [tree.only([], "a submission or embeddings")]
