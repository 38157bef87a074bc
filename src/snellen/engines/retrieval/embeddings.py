"""From a vector for each query and for each image to ranked lists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown, some
from snellen.core.source import Source
from snellen.engines.retrieval.cosine import CosineRanker
from snellen.engines.retrieval.records import UNKNOWN, Images, Index, Search
from snellen.formats.npy import StoredArray, open_npz
from snellen.formats.tree import is_tree, open_tree
from snellen.formats.values import as_array, as_id
from snellen.metrics.arrays import Flags

ARRAYS = ("pair_ids", "query", "image_names", "gallery")
_IMAGE = ("image", "images")
_BLOCK_VALUES = 1 << 20
_BLOCK_ROWS = 4096
_MAX_WIDTH = 65_536

Matrix: TypeAlias = StoredArray | NDArray[Any]


def is_embeddings(source: Source) -> bool:
    """Whether a source holds arrays, as an .npz file, a folder of .npy files or a mapping does."""
    if source.is_loaded:
        return isinstance(source.value, Mapping) and any(name in source.value for name in ARRAYS)
    if not is_tree(source):
        return False
    with open_tree(source) as tree:
        return any(name.endswith(".npy") for name in tree.list(1))


def rank_embeddings(
    source: Source, search: Search, context: Context, subsets: Images | None = None
) -> CosineRanker:
    """Rank the gallery for each query, reading it once and holding one block of it at a time."""
    with _open(source, search, context) as (queries, size, gallery):
        ranker = CosineRanker(queries, search.depth, search.banned, subsets)
        with context.progress("Ranking images", size) as advance:
            for images, vectors in gallery:
                ranker.add(images, vectors)
                advance(len(images))
    return ranker


def embedded_keys(source: Source) -> tuple[set[str], set[str]]:
    """The ids of the queries and the names of the images that have a vector."""
    with _arrays(source) as arrays:
        _check_shapes(source, arrays)
        ids, names = (
            {as_id(key) or "" for block in _blocks(keys, _BLOCK_ROWS) for key in block.tolist()}
            for keys in (arrays["pair_ids"], arrays["image_names"])
        )
    return ids, names


def check_embeddings(source: Source, search: Search, context: Context) -> None:
    """Raise every fault that `rank_embeddings` would, without its arithmetic."""
    with _open(source, search, context) as (_, _, gallery):
        for _block in gallery:
            pass


@contextmanager
def _open(
    source: Source, search: Search, context: Context
) -> Iterator[tuple[NDArray[Any], int, Iterator[tuple[Images, NDArray[Any]]]]]:
    """Give the queries in the search's order, and the gallery's size and blocks."""
    with _arrays(source) as arrays:
        _check_shapes(source, arrays)
        faults = Faults()
        queries = _Vectors(source, search.nouns, search.queries, arrays["pair_ids"], faults)
        images = _Vectors(source, _IMAGE, search.gallery, arrays["image_names"], faults)
        if search.needed is not None and not source.upload:  # a refusal would reveal labels
            images.needed = search.needed
        if search.candidates is not None:
            images.keep_only(search.candidates)
        fix = "embed every query, also the last batch"
        if queries.extra and 2 * queries.size < len(search.queries):
            fix = search.other_split_hint(source)
        queries.refuse_missing(search.split, fix, "missing_pair")
        fix = "embed the whole gallery, not only the references"
        if images.strangers:
            fix += f", under {search.gallery.naming} (not {shown(images.strangers[0])})"
        images.refuse_missing(search.split, fix, "missing_image")
        blocks = list(queries.blocks(arrays["query"]))
        if faults:
            for _ in images.blocks(arrays["gallery"]):
                pass
            faults.raise_any()
        for code, part in (("extra_pairs", queries), ("extra_images", images)):
            if part.extra:
                which = f"{counted(part.extra, *part.nouns)} outside {search.split}"
                context.warn(code, f"{source}: ignored {which}: {some(part.strangers, 3)}.")
        rows, vectors = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        yield vectors[np.argsort(rows)], images.size, images.blocks(arrays["gallery"])
        faults.raise_any()


def _arrays(source: Source) -> AbstractContextManager[Mapping[str, Matrix]]:
    if source.is_loaded:
        return nullcontext({name: loaded_array(source, source.value, name) for name in ARRAYS})
    return open_npz(source, ARRAYS)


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

    def __init__(
        self, source: Source, nouns: tuple[str, str], known: Index, keys: Matrix, faults: Faults
    ) -> None:
        self._source, self.nouns, self._known, self._faults = source, nouns, known, faults
        self.strangers: list[object] = []  # the first few keys that are not in the split
        blocks = _blocks(keys, max(1, _BLOCK_VALUES // keys.dtype.itemsize))
        self._positions = np.concatenate([np.zeros(0, np.int32), *map(self._find, blocks)])
        self.extra = int(np.count_nonzero(self._positions < 0))
        self.needed = np.fromiter(known.values(), np.int32, len(known))
        self._held = held = np.sort(self._positions[self._positions >= 0])
        fix = "keep one; a distributed sampler's padding leaves such repeats"
        self._refuse(held[1:][held[1:] == held[:-1]], "has more than one vector", fix)

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self._positions >= 0))

    def keep_only(self, wanted: Flags) -> None:
        self._positions[~wanted[self._positions]] = UNKNOWN

    def _find(self, block: NDArray[Any]) -> Images:
        keys = block.tolist()
        if block.dtype.kind == "S":
            keys = [key.decode(errors="replace") for key in keys]
        if self.nouns != _IMAGE or block.dtype.kind not in "SU":
            keys = list(map(as_id, keys))
        found = self._known.find(keys)
        self.strangers += [keys[at] for at in np.flatnonzero(found < 0)[: 4 - len(self.strangers)]]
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

    def refuse_missing(self, split: str, fix: str, code: str) -> None:
        if len(missing := self.needed[~np.isin(self.needed, self._held)]):
            count = f"{len(missing):,} of the {len(self.needed):,} {self.nouns[1]} of {split}"
            problem = f"has no vector for {count}: {some(self._known.names(missing))}"
            self._faults.add(self._source, "", problem, fix, code=code)

    def _refuse(self, positions: NDArray[Any], problem: str, fix: str) -> None:
        for key in self._known.names(positions) if len(positions) else ():
            record = f"{self.nouns[0]} {key}"
            self._faults.add(self._source, record, problem, fix, code="bad_embedding")


def _blocks(matrix: Matrix, rows: int) -> Iterator[NDArray[Any]]:
    if isinstance(matrix, StoredArray):
        return matrix.blocks(rows)
    return (matrix[start : start + rows] for start in range(0, len(matrix), rows))
