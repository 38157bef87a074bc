"""The seeded draws of the search for the rotation that aligns two normal maps."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Index

ROUNDS = 500
VOTERS = 500
_SHUFFLED_COUNTS = range(10_001, 50 * VOTERS)  # where NumPy's `choice` works another way
_BLOCK = 100  # rounds
_TURN_BITS = VOTERS.bit_length()


@lru_cache(maxsize=64)
def leading_pairs(count: int) -> Index:
    """Two of the first `count` pixels for each round but the first, as the official draw."""
    stream = np.random.RandomState(0)
    rounds = range(1, ROUNDS if count > 1 else 1)
    return np.array([stream.permutation(count)[:2] for _ in rounds], np.int64).reshape(-1, 2)


def scattered_pairs(count: int) -> Index:
    """Two different pixels out of all, for each round but the first."""
    if count < 2:
        return np.zeros((0, 2), np.int64)
    stream = np.random.RandomState(0)
    first = stream.randint(0, count, ROUNDS - 1, np.int64)
    return np.stack([first, (first + stream.randint(1, count, ROUNDS - 1, np.int64)) % count], 1)


@lru_cache(maxsize=4)  # a distorted twin has its original's truth, and so its count
def voters(count: int) -> Index:
    """For each round, the pixels of ``default_rng(0).choice(count, 500, replace=False)``.

    Their order within a round is another. If there are no more than 500, all vote.
    """
    if count <= VOTERS:
        return np.tile(np.arange(count), (ROUNDS, 1))
    stream = np.random.default_rng(0)
    if count in _SHUFFLED_COUNTS:
        return np.array([stream.choice(count, VOTERS, replace=False) for _ in range(ROUNDS)])
    # `choice` runs Floyd's algorithm and then shuffles, which here only moves the stream on.
    # Doing that for many rounds at once is faster, and leaves the interpreter to other threads.
    tops = np.arange(count - VOTERS, count, dtype=np.uint32)
    sizes = np.concatenate([tops + 1, np.arange(VOTERS, 1, -1, dtype=np.uint32)])
    blocks = (_fair_words(stream, sizes)[:, :VOTERS] for _ in range(ROUNDS // _BLOCK))
    draws = (words.astype(np.int64) * sizes[:VOTERS].astype(np.int64) >> 32 for words in blocks)
    return np.concatenate([_floyd(block, count) for block in draws])


def _fair_words(stream: np.random.Generator, sizes: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Random words for a block of rounds, without those that Lemire's method finds biased."""
    least = -sizes % sizes
    words = stream.integers(2**32, size=(_BLOCK, len(sizes)), dtype=np.uint32)
    flat = words.reshape(-1)
    while (biased := words * sizes < least).any():
        place = biased.argmax()
        flat[place:-1] = flat[place + 1 :]
        flat[-1] = stream.integers(2**32, dtype=np.uint32)
    return words


def _floyd(draws: Index, count: int) -> Index:
    """In each row, a draw that is taken already gives way to the top of its own range."""
    lowest_top, flat = count - VOTERS, draws.reshape(-1)
    keys = (draws << _TURN_BITS | np.arange(VOTERS)).astype(np.min_scalar_type(count << _TURN_BITS))
    keys.sort(axis=1)
    ordered = keys.reshape(-1)
    repeats = np.flatnonzero((ordered[1:] ^ ordered[:-1]) < 1 << _TURN_BITS) + 1
    repeats = repeats[repeats % VOTERS > 0]
    taken = np.zeros(len(flat), np.bool_)
    taken[repeats - repeats % VOTERS + ordered[repeats].astype(np.int64) % (1 << _TURN_BITS)] = True
    # A draw is also taken if it is the top that an earlier draw gave way to.
    late = np.flatnonzero(flat >= lowest_top)
    earlier = late - late % VOTERS + flat[late] - lowest_top
    while (more := taken[earlier] & ~taken[late]).any():
        taken[late[more]] = True
    places = np.flatnonzero(taken)
    flat[places] = lowest_top + places % VOTERS
    return draws


def draws_as_published() -> bool:
    """Whether NumPy still draws the voters as it did for the published scores.

    It promises that for the pairs' generator, but not for this one.
    """
    return int(voters(307_200).sum()) == 38_423_147_240
