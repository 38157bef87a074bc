"""From a vector for each query and for each image to both kinds of list."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.cirr.lists import other_split_hint
from snellen.benchmarks.cirr.records import RECALL, SUBSET, Rankings, Split
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown, some
from snellen.core.source import Source
from snellen.formats.npy import StoredArray, open_npz
from snellen.formats.values import as_array, as_id
from snellen.metrics.retrieval import CosineRanker, Images

ARRAYS = ("pair_ids", "query", "image_names", "gallery")
_BLOCK_VALUES = 1 << 20
_BLOCK_ROWS = 4096
_MAX_WIDTH = 65_536

Matrix: TypeAlias = StoredArray | NDArray[Any]


def rank_embeddings(source: Source, split: Split, context: Context) -> Rankings:
    """Rank the gallery for each query, reading it once and holding one block of it at a time."""
    with _open(source, split, context) as embeddings:
        ranker = CosineRanker(
            embeddings.queries, split.depth(RECALL), split.reference, split.subset
        )
        with context.progress("Ranking images", len(split.gallery)) as advance:
            for images, vectors in embeddings.gallery:
                ranker.add(images, vectors)
                advance(len(images))
    return {RECALL: ranker.nearest(), SUBSET: ranker.sorted_subsets()[:, : split.depth(SUBSET)]}


def check_embeddings(source: Source, split: Split, context: Context) -> None:
    """Raise every fault that `rank_embeddings` would, without its arithmetic."""
    with _open(source, split, context) as embeddings:
        for _ in embeddings.gallery:
            pass


@dataclass(frozen=True, slots=True, eq=False)
class _Embeddings:
    queries: NDArray[Any]  # in the split's order
    gallery: Iterator[tuple[Images, NDArray[Any]]]  # raises its faults at its end


@contextmanager
def _open(source: Source, split: Split, context: Context) -> Iterator[_Embeddings]:
    with _arrays(source) as arrays:
        _check_shapes(source, arrays)
        faults = Faults()
        queries = _Vectors(source, "pair", split.pairs, faults)
        queries.match(arrays["pair_ids"])
        images = _Vectors(source, "image", split.gallery, faults)
        images.match(arrays["image_names"])
        _report_gaps(source, queries, images, split, faults)
        blocks = list(queries.blocks(arrays["query"]))
        if faults:
            for _ in images.blocks(arrays["gallery"]):
                pass
            faults.raise_any()
        _warn_of_extras(source, queries, images, split, context)
        rows, vectors = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        yield _Embeddings(vectors[np.argsort(rows)], images.blocks(arrays["gallery"]))
        faults.raise_any()


@contextmanager
def _arrays(source: Source) -> Iterator[Mapping[str, Matrix]]:
    if source.is_loaded:
        yield {name: loaded_array(source, source.value, name) for name in ARRAYS}
    else:
        with open_npz(source, ARRAYS) as arrays:
            yield arrays


def loaded_array(source: object, given: Mapping[str, object], name: str) -> NDArray[Any]:
    """Take one of the four arrays from a mapping."""
    if name not in given:
        fix = f"give all of {', '.join(ARRAYS)}"
        raise InputError(source, "", f"has no {name}", fix, code="missing_array")
    try:
        return as_array(given[name])
    except (ValueError, TypeError):
        problem, fix = "has rows of unequal widths", "give every vector the same width"
        raise InputError(source, name, problem, fix, code="bad_embedding") from None


def _check_shapes(source: Source, arrays: Mapping[str, Matrix]) -> None:
    def refuse(name: str, problem: str, fix: str) -> InputError:
        return InputError(source, name, problem, fix, code="bad_embedding")

    for keys, name in (ARRAYS[:2], ARRAYS[2:]):
        shape, dtype = arrays[name].shape, arrays[name].dtype
        if dtype.kind not in "iuf" or dtype.itemsize > 8:
            raise refuse(name, f"holds values of type {dtype}", "save it as float32")
        if len(shape) != 2 or not 0 < shape[1] <= _MAX_WIDTH or arrays[keys].shape != shape[:1]:
            problem = f"has the shape {shape}, and {keys} has {arrays[keys].shape}"
            fix = f"give one row of at most {_MAX_WIDTH:,} numbers for each entry of {keys}"
            raise refuse(name, problem, fix)
    query, gallery = arrays["query"].shape[1], arrays["gallery"].shape[1]
    if query != gallery:
        problem = f"has {query} numbers a row, but gallery has {gallery}"
        raise refuse("query", problem, "project both into the same space")


class _Vectors:
    """The rows of one matrix, matched to the split by their keys."""

    def __init__(self, source: Source, noun: str, known: Mapping[str, int], faults: Faults) -> None:
        self._source, self._noun, self._known, self._faults = source, noun, known, faults
        self._positions = np.zeros(0, np.int32)  # of each row in the split; -1 if it is not there
        self.strangers: list[object] = []  # the first few keys of such rows
        self.missing: list[str] = []

    @property
    def extra(self) -> int:
        return int(np.count_nonzero(self._positions < 0))

    def match(self, keys: Matrix) -> None:
        blocks = _blocks(keys, max(1, _BLOCK_VALUES // keys.dtype.itemsize))
        self._positions = np.concatenate([self._positions, *map(self._find, blocks)])
        counts = np.bincount(self._positions[self._positions >= 0], minlength=len(self._known))
        self.missing = self._keys(np.flatnonzero(counts == 0))
        fix = "keep one; a distributed sampler's padding leaves such repeats"
        self._refuse(np.flatnonzero(counts > 1), "has more than one vector", fix)

    def _find(self, block: NDArray[Any]) -> Images:
        keys = block.tolist()
        if block.dtype.kind == "S":
            keys = [key.decode(errors="replace") for key in keys]
        if self._noun == "pair" or block.dtype.kind not in "SU":
            keys = list(map(as_id, keys))
        found = np.fromiter(map(self._known.get, keys, repeat(-1)), np.int32, len(keys))
        self.strangers += [
            keys[row] for row in np.flatnonzero(found < 0)[: 3 - len(self.strangers)]
        ]
        return found

    def blocks(self, matrix: Matrix) -> Iterator[tuple[Images, NDArray[Any]]]:
        """Yield the sound rows that belong to the split, and at the end note the unsound ones."""
        size = min(_BLOCK_ROWS, _BLOCK_VALUES // matrix.shape[1])
        not_finite, zero = [self._positions[:0]], [self._positions[:0]]
        for number, block in enumerate(_blocks(matrix, size)):
            positions = self._positions[number * size :][:size]
            finite, filled = np.isfinite(block).all(axis=1), (block != 0).any(axis=1)
            not_finite.append(positions[(positions >= 0) & ~finite])
            zero.append(positions[(positions >= 0) & ~filled])
            sound = (positions >= 0) & finite & filled
            yield positions[sound], block[sound]
        fix = "look for an overflow in half precision, or a division by zero"
        self._refuse(np.concatenate(not_finite), "has NaN or infinity in its vector", fix)
        fix = "check that this row was filled in"
        self._refuse(np.concatenate(zero), "has a vector of zeros, which has no direction", fix)

    def _keys(self, positions: NDArray[Any]) -> list[str]:
        keys = list(self._known) if len(positions) else []
        return [keys[position] for position in positions.tolist()]

    def _refuse(self, positions: NDArray[Any], problem: str, fix: str) -> None:
        if keys := self._keys(positions):
            if len(keys) > 1:
                problem += f" ({counted(len(keys), self._noun)} in all: {some(keys)})"
            self._faults.add(
                self._source, f"{self._noun} {keys[0]}", problem, fix, code="bad_embedding"
            )


def _blocks(matrix: Matrix, rows: int) -> Iterator[NDArray[Any]]:
    if isinstance(matrix, StoredArray):
        return matrix.blocks(rows)
    return (matrix[start : start + rows] for start in range(0, len(matrix), rows))


def _report_gaps(
    source: Source, queries: _Vectors, images: _Vectors, split: Split, faults: Faults
) -> None:
    if queries.missing:
        count = f"{len(queries.missing):,} of the {len(split.pairs):,} pairs of {split.name}"
        strangers = queries.extra and 2 * len(queries.missing) > len(split.pairs)
        fix = "embed every query, also the last batch"
        fix = other_split_hint(source, split) if strangers else fix
        problem = f"has no vector for {count}: {some(queries.missing)}"
        faults.add(source, "", problem, fix, code="missing_pair")
    if images.missing:
        count = f"{len(images.missing):,} of the {len(split.gallery):,} images of {split.name}"
        fix = "embed every image in the split's file in image_splits/, not only the references"
        if images.strangers:
            fix += f", under the name that it has there (not {shown(images.strangers[0])})"
        problem = f"has no vector for {count}: {some(images.missing)}"
        faults.add(source, "", problem, fix, code="missing_image")


def _warn_of_extras(
    source: Source, queries: _Vectors, images: _Vectors, split: Split, context: Context
) -> None:
    for vectors, noun in ((queries, "pair"), (images, "image")):
        if vectors.extra:
            examples = some(vectors.strangers, total=vectors.extra)
            count = counted(vectors.extra, noun)
            context.warn(
                f"extra_{noun}s", f"{source}: ignored {count} outside {split.name}: {examples}."
            )
