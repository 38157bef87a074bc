"""Masks in COCO's run-length strings: checked, measured and intersected without drawing them.

Runs go down the columns and alternate, background first. A string holds each run as a signed
number, five bits a character, low bits first; from the fourth on, as the change from two runs
before. All functions take many strings at once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Index
from snellen.metrics.grouping import is_first
from snellen.metrics.packed import PackedStrings

Counts: TypeAlias = NDArray[np.int64]
Strings: TypeAlias = Sequence[str] | NDArray[Any] | PackedStrings

_BATCH_CHARACTERS = 1 << 19  # small enough for the processor's cache
_MAX_CHARACTERS = 6  # of one number: 30 bits
_MAX_RUN = 1 << 29
_BIAS = 1 << 30  # more than any number is below 0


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


class _Pairs(NamedTuple):
    """Runs two by two: background, then foreground. A mask that ends on background gains a 0."""

    runs: NDArray[np.int32]  # (pairs, 2)
    bounds: Index  # (masks + 1,): mask i has runs[bounds[i]:bounds[i + 1]]
    padded: NDArray[np.bool_]  # (masks,), it gained that 0
    well_formed: NDArray[np.bool_]


def decode(strings: Strings) -> Runs:
    """Read run lengths. Any text is safe to pass."""
    runs, bounds, padded, well_formed = _decode(PackedStrings.of(strings))
    lengths = np.delete(runs.ravel(), 2 * bounds[1:][padded] - 1).astype(np.int64)
    return Runs(lengths, 2 * bounds - np.append(0, np.cumsum(padded)), well_formed)


def _decode(strings: PackedStrings) -> _Pairs:
    lengths = strings.lengths
    if lengths.min(initial=2) < 2:  # an empty string is as bad as a foreign character
        return _decode(PackedStrings.of([one or "~" for one in strings]))
    spare = lengths.cumsum() - 1
    codes = strings.characters()
    codes -= np.uint8(48)
    well_formed = codes[spare - 1] < 32
    if codes.max(initial=0) > 63:
        well_formed[np.searchsorted(spare, np.flatnonzero(codes > 63))] = False
    opens = codes >= 32  # the number goes on in the next character
    opens[spare - 1] = False
    opening = np.flatnonzero(opens)

    # The spare "0" is kept as a number of its own where that makes a mask's count even.
    before = np.searchsorted(opening, spare)
    counts = lengths - 1 - np.diff(before, prepend=0)
    padded = counts & 1 == 1
    kept = ~opens
    kept[spare] = padded
    bounds = np.append(0, np.cumsum((counts + 1) >> 1))

    # A number's last character has its five highest bits, of which the first is the sign.
    tops = codes[kept]
    tops *= np.uint8(8)
    numbers = (tops.view(np.int8) >> 3).astype("<i4")

    # The few longer numbers take in their other characters, from the back.
    longer = np.flatnonzero(kept[opening + 1])
    at, dropped = opening[longer], np.cumsum(~padded) - ~padded
    places = at - longer - dropped.repeat(np.diff(np.searchsorted(longer, before), prepend=0))
    values = numbers[places]
    for _ in range(_MAX_CHARACTERS - 1):
        numbers[places] = values = values << 5 | codes[at] & 31
        more = np.flatnonzero(opens[at - 1])
        if not len(more):
            break
        at, places, values = at[more] - 1, places[more], values[more]
    else:
        well_formed[np.searchsorted(spare, at)] = False

    runs = _undo_differences(numbers.reshape(-1, 2), bounds)
    runs[bounds[1:][padded] - 1, 1] = 0
    if runs.view("<u4").max(initial=0) >= _MAX_RUN:  # which a negative run is, too
        wrong = np.flatnonzero(runs.view("<u4") >= _MAX_RUN) >> 1
        well_formed[np.searchsorted(bounds, wrong, "right") - 1] = False
    return _Pairs(runs, bounds, padded, well_formed)


def _undo_differences(numbers: NDArray[np.int32], bounds: Index) -> NDArray[np.int32]:
    """Sum both columns in place, afresh for each mask. Its very first run stands alone.

    A pair (a, b) is taken as the one number a + b * 2**32, so that one pass sums both columns.
    In base 100, (5, 7) and then (-2, 1) are 705 and 98, and their sum 803 is (3, 8).
    """
    starts = bounds[:-1]
    first = numbers[starts, 0]
    numbers[starts, 0] = 0
    numbers += _BIAS  # the bits of a negative `a` would read as a + 2**32
    both = numbers.view("<i8")[:, 0]
    both -= _BIAS + (_BIAS << 32)
    both[starts[1:]] -= np.add.reduceat(both, starts)[:-1]
    np.cumsum(both, out=both)
    numbers[starts, 0] = first
    return numbers


def measure(strings: Strings, pixels: Counts) -> Measures:
    """Check each string against its mask's height times width, and find its area and extent."""
    valid = np.zeros(len(strings), np.bool_)
    area, start, stop = np.zeros((3, len(strings)), np.int64)
    for rows, batch in _batches(strings):
        runs, bounds, padded, well_formed = _decode(batch)
        background, area[rows] = _totals(runs, bounds)
        valid[rows] = well_formed & (background + area[rows] == pixels[rows])
        start[rows] = runs[bounds[:-1], 0]
        stop[rows] = pixels[rows] - runs[bounds[1:] - 1, 0] * padded
    return Measures(valid, area, start, stop)


def _totals(runs: NDArray[np.int32], bounds: Index) -> Sequence[Counts]:
    """Each mask's background and foreground: in one pass, if neither can outgrow its 32 bits."""
    if int(runs.view("<u4").max()) * int(np.diff(bounds).max()) >= 1 << 31:
        return [np.add.reduceat(column, bounds[:-1], dtype=np.int64) for column in runs.T]
    both = np.add.reduceat(runs.view("<i8")[:, 0], bounds[:-1])
    return both & 0xFFFFFFFF, both >> 32


def intersections(a: Strings, b: Strings, partners: Index | None = None) -> Counts:
    """Count the pixels that a[i] shares with b[partners[i]], or else with b[i].

    Both must be valid, and of one size.
    """
    partners = np.arange(len(a)) if partners is None else partners
    shared = np.zeros(len(a), np.int64)
    for rows, batch in _batches(a):
        used, partner = np.unique(partners[rows], return_inverse=True)
        ours = _decode(batch)
        theirs = _decode(PackedStrings.of([b[place] for place in used.tolist()]))
        # Laid end to end, b's masks form one long strip, and each of a's is moved onto its
        # partner. Given how many pixels are set before any point, a run holds the difference.
        ends = np.append(0, theirs.runs.cumsum(dtype=np.int64))
        filled = np.append(0, theirs.runs[:, 1].cumsum(dtype=np.int64)).repeat(2)[:-1]
        start, stop = ends[2 * theirs.bounds[partner]], ends[2 * theirs.bounds[partner + 1]]
        points = ours.runs.astype(np.int64).ravel()
        points[2 * ours.bounds[:-1]] += start - np.append(0, stop[:-1])
        covered = np.interp(np.cumsum(points, out=points), ends, filled)
        shared[rows] = np.add.reduceat(covered[1::2] - covered[::2], ours.bounds[:-1])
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


def _batches(strings: Strings) -> Iterator[tuple[slice, PackedStrings]]:
    packed = strings if isinstance(strings, PackedStrings) else None
    lengths = packed.lengths if packed else np.fromiter(map(len, strings), np.intp, len(strings))
    starts = np.flatnonzero(is_first(lengths.cumsum() // _BATCH_CHARACTERS)).tolist()
    for rows in map(slice, starts, [*starts[1:], len(strings)]):
        yield rows, packed.take(rows) if packed else PackedStrings.of(strings[rows])
