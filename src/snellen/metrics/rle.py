"""Masks in COCO's run-length strings: checked, measured and intersected without drawing them.

Runs go down the columns and alternate, background first. A string holds each run as a signed
number, five bits a character, low bits first; from the fourth on, as the change from two runs
before. All functions take many strings at once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Index
from snellen.metrics.grouping import is_first, place_in_run

Counts: TypeAlias = NDArray[np.int64]
Strings: TypeAlias = Sequence[str] | NDArray[Any]

_BATCH_CHARACTERS = 1 << 19  # small enough for the processor's cache
_MAX_CHARACTERS = 6  # of one number: 30 bits
_MAX_RUN = 1 << 29


@dataclass(frozen=True, slots=True, eq=False)
class Runs:
    """The runs of several masks, one after another. Every mask has at least one."""

    lengths: Counts
    bounds: Index  # (masks + 1,): mask i has lengths[bounds[i]:bounds[i + 1]]
    well_formed: NDArray[np.bool_]  # (masks,); if not, its runs mean nothing


@dataclass(frozen=True, slots=True, eq=False)
class Measures:
    """What one pass over each mask tells."""

    valid: NDArray[np.bool_]  # well formed, with runs that sum to the number of pixels
    area: Counts
    start: Counts  # no pixel before this one is set, counting down the columns
    stop: Counts  # nor any from this one on


def decode(strings: Strings) -> Runs:
    """Read run lengths. Any text is safe to pass."""
    chains, bounds, well_formed = _decode(strings)
    lengths = np.empty(chains.size, np.int64)
    lengths[0::2], lengths[1::2] = chains
    return Runs(lengths[: bounds[-1]], bounds, well_formed)


def _decode(strings: Strings) -> tuple[NDArray[np.int32], Index, NDArray[np.bool_]]:
    """As `decode`, with run i at ``[i % 2, i // 2]``: each row then sums in one quick pass."""
    texts = strings.tolist() if isinstance(strings, np.ndarray) else strings
    if not all(texts):  # an empty string is as bad as a foreign character
        texts = [text or "~" for text in texts]
    ends = np.cumsum(np.fromiter(map(len, texts), np.intp, len(texts)))
    codes = np.frombuffer("".join(texts).encode("ascii", "replace"), np.uint8) - np.uint8(48)
    well_formed = codes[ends - 1] < 32
    if codes.max(initial=0) > 63:
        well_formed[np.searchsorted(ends, np.flatnonzero(codes > 63), "right")] = False
    closing = codes < 32
    closing[ends - 1] = True
    tops = codes[closing]
    padded = np.zeros(len(tops) + len(tops) % 2, np.uint8)
    np.multiply(tops, 8, out=padded[: len(tops)])  # five bits, with their sign at the top
    pairs = padded.view("<i2")
    chains = np.stack([pairs * np.int16(256) >> 11, pairs >> 11], dtype=np.int32)

    opening = np.flatnonzero(~closing)
    owner = opening - np.arange(len(opening))
    place = place_in_run(owner)
    well_formed[np.searchsorted(ends, opening[place >= _MAX_CHARACTERS - 1], "right")] = False
    cell = (owner & 1) * chains.shape[1] + (owner >> 1)
    numbers, digits = chains.reshape(-1), codes[opening] & 31
    for rank in range(min(int(place.max(initial=-1)), _MAX_CHARACTERS), -1, -1):
        rows = np.flatnonzero(place == rank)
        numbers[cell[rows]] = numbers[cell[rows]] << 5 | digits[rows]

    bounds = np.concatenate([[0], ends - np.searchsorted(opening, ends)])
    _undo_differences(chains, bounds)
    if chains.view(np.uint32).max(initial=0) >= _MAX_RUN:  # which a negative run is, too
        runs = np.flatnonzero(chains.view(np.uint32).T.ravel()[: bounds[-1]] >= _MAX_RUN)
        well_formed[np.searchsorted(bounds, runs, "right") - 1] = False
    return chains, bounds, well_formed


def _undo_differences(chains: NDArray[np.int32], bounds: Index) -> None:
    """Sum each row in place, starting afresh at each mask's first three runs and at the end."""
    fresh = bounds[:-1, None] + np.arange(3)
    fresh = np.append(fresh[fresh < bounds[1:, None]], np.arange(bounds[-1], chains.size))
    for parity, chain in enumerate(chains):
        starts = fresh[fresh & 1 == parity] >> 1
        chain[starts[1:]] -= np.add.reduceat(chain, starts, dtype=np.int32)[:-1]
        np.cumsum(chain, dtype=np.int32, out=chain)


def measure(strings: Strings, pixels: Counts) -> Measures:
    """Check each string against its mask's height times width, and find its area and extent."""
    valid = np.zeros(len(strings), np.bool_)
    area, start, stop = np.zeros((3, len(strings)), np.int64)
    for rows in _batches(strings):
        chains, bounds, well_formed = _decode(strings[rows])
        background, area[rows] = _alternating_sums(chains.astype(np.int64), bounds)
        valid[rows] = well_formed & (background + area[rows] == pixels[rows])
        first, last = bounds[:-1], bounds[1:] - 1
        start[rows] = chains[first & 1, first >> 1]
        stop[rows] = pixels[rows] - chains[last & 1, last >> 1] * (np.diff(bounds) & 1)
    return Measures(valid, area, start, stop)


def _alternating_sums(
    chains: Sequence[NDArray[Any]] | NDArray[Any], bounds: Index
) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each mask, the sums of its values at even places and at odd places."""
    sums = np.zeros((2, len(bounds) - 1), chains[0].dtype)
    for parity, chain in enumerate(chains):
        halved = (bounds + 1 - parity) >> 1
        some = np.flatnonzero(halved[1:] > halved[:-1])
        sums[parity, some] = np.add.reduceat(chain, halved[some])
    odd_start = bounds[:-1] & 1 == 1
    return np.where(odd_start, sums[1], sums[0]), np.where(odd_start, sums[0], sums[1])


def intersections(a: Strings, b: Strings) -> Counts:
    """Count the pixels that a[i] and b[i] share. Both must be valid, and of one size.

    A mask that `b` holds many times is read once.
    """
    shared = np.zeros(len(a), np.int64)
    for rows in _batches(a):
        numbers: dict[str, int] = {}
        partner = [numbers.setdefault(string, len(numbers)) for string in b[rows]]
        ours, theirs = decode(a[rows]), decode(list(numbers))
        # Laid end to end, b's masks form one long strip, and each of a's is moved onto its
        # partner. Given how many pixels are set before any point, a run holds the difference.
        ends = np.append(0, np.cumsum(theirs.lengths))
        place = np.arange(len(theirs.lengths)) - theirs.bounds[:-1].repeat(np.diff(theirs.bounds))
        filled = np.append(0, np.cumsum(theirs.lengths * (place & 1)))
        start, stop = ends[theirs.bounds[:-1]][partner], ends[theirs.bounds[1:]][partner]
        ours.lengths[ours.bounds[:-1]] += start - np.append(0, stop[:-1])
        covered = np.interp(np.cumsum(ours.lengths, out=ours.lengths), ends, filled)
        inside = np.diff(covered, prepend=0)
        shared[rows] = _alternating_sums([inside[0::2], inside[1::2]], ours.bounds)[1]
    return shared


def boxes(strings: Strings, sizes: Counts) -> NDArray[np.float64]:
    """The tight box of each valid mask, as x, y, width, height; zeros for an empty one."""
    from pycocotools import mask as codec

    pairs = zip(strings, sizes.tolist(), strict=True)
    return np.asarray(codec.toBbox([{"counts": runs, "size": size} for runs, size in pairs]))


def to_array(string: str, height: int, width: int) -> NDArray[np.bool_]:
    """Draw one valid mask, as (height, width)."""
    lengths = decode([string]).lengths
    return np.repeat(np.arange(len(lengths)) & 1 == 1, lengths).reshape(width, height).T


def _batches(strings: Strings) -> Iterator[slice]:
    filled = np.cumsum(np.fromiter(map(len, strings), np.intp, len(strings))) // _BATCH_CHARACTERS
    starts = np.flatnonzero(is_first(filled)).tolist()
    return map(slice, starts, [*starts[1:], len(strings)])
