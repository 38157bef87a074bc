"""Surface normals stored as colours, compared after the rotation that aligns them best."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Colours: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float64]
Index: TypeAlias = NDArray[np.int64]

UNLABELLED_GREYS = (0, 128, 201)
ROUNDS = 500
_VOTERS = 500
_RIGHT = math.cos(math.radians(11.25))
_NEAR = math.cos(math.radians(30))
_SMOOTH = math.cos(math.radians(40))
_STRIP = 25_000  # pixels at a time: they stay in cache, and BLAS starts no threads for them


@dataclass(frozen=True, slots=True)
class NormalRules:
    """The two choices in which protocols differ."""

    centre: float  # the channel value that stands for 0
    pairs_anywhere: bool  # if not, from only as many leading pixels as the image has rows


OFFICIAL = NormalRules(122.5, pairs_anywhere=False)
CORRECTED = NormalRules(127.5, pairs_anywhere=True)


@dataclass(frozen=True, slots=True)
class Alignment:
    """How well a predicted map agrees with the true one."""

    score: float  # the share of valid pixels within 11.25 degrees
    near: float  # the share within 30 degrees
    valid: int  # how many pixels count
    round: int = 0  # the round that won; 0 is no rotation
    votes: int = 0
    unstable: bool = False  # the winning pair was parallel, so rounding chose the spin about it


def encode_normals(normals: Floats) -> Colours:
    """Turn vectors of shape (..., 3) into colours. A zero vector becomes the unlabelled grey."""
    length = np.linalg.norm(normals, axis=-1, keepdims=True)
    unit = normals / np.where(length > 0, length, 1)
    return np.asarray(np.rint(unit * 127.5 + 127.5), np.uint8)


def align_normals(predicted: Colours, true: Colours, rules: NormalRules = OFFICIAL) -> Alignment:
    """Score a map against another of the same (height, width, 3) shape.

    Each round proposes the rotation that aligns two pixels, and 500 other pixels vote on it. The
    draws are seeded anew for every image. A truth without a valid pixel scores 1.
    """
    true_planes = _planes(true)
    valid = _valid(true_planes, true.shape[1], rules.centre)
    places = np.flatnonzero(valid)
    count = len(places)
    if not count:
        return Alignment(1.0, 1.0, 0)
    planes = np.concatenate([_planes(predicted), true_planes])
    pairs = scattered_pairs(count) if rules.pairs_anywhere else leading_pairs(min(count, len(true)))
    rotations, parallel = _rotations(planes[:, places[pairs]], rules.centre)
    votes = _votes(planes, places[voters(count)[: len(rotations)]], rotations, rules.centre)
    best = int(votes.argmax())
    right = near = 0
    for strip in _strips(len(valid), _STRIP):
        cosines = _rotated_cosines(planes[:, strip] - rules.centre, rotations[best])
        right += int(np.count_nonzero((cosines > _RIGHT) & valid[strip]))
        near += int(np.count_nonzero((cosines > _NEAR) & valid[strip]))
    return Alignment(right / count, near / count, count, best, int(votes[best]), best in parallel)


def _planes(image: Colours) -> Colours:
    """(height, width, 3) as (3, pixels), so that arithmetic runs along memory."""
    return np.ascontiguousarray(image.reshape(-1, 3).T)


def _strips(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))


def _valid(planes: Colours, width: int, centre: float) -> NDArray[np.bool_]:
    """Mark the pixels that have a label, and no neighbour more than 40 degrees away."""
    red, green, blue = planes
    dropped: NDArray[np.bool_] = (red == green) & (red == blue)
    dropped[dropped] = np.isin(red[dropped], UNLABELLED_GREYS)
    for strip in _strips(len(red), max(_STRIP // width, 1) * width):
        rows = slice(strip.start, strip.stop + width)  # and one more, for the pairs below
        vectors, marks = planes[:, rows] - centre, dropped[rows]
        length = np.sqrt(np.einsum("ij,ij->j", vectors, vectors))
        for step in (1, width):
            dot = np.einsum("ij,ij->j", vectors[:, :-step], vectors[:, step:])
            apart = dot < _SMOOTH * length[:-step] * length[step:]
            if step != width:
                apart[width - 1 :: width] = False  # a row's end is not beside the next row's start
            marks[:-step] |= apart
            marks[step:] |= apart
    return ~dropped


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
    """The pixels that vote in each round, as (rounds, voters)."""
    stream = np.random.default_rng(0)
    return np.array([stream.choice(count, min(count, _VOTERS), False) for _ in range(ROUNDS)])


def draws_as_published() -> bool:
    """Whether NumPy still draws the voters as it did for the published scores.

    It promises that for the pairs' generator, but not for this one.
    """
    return voters(307_200)[0, :3].tolist() == [305_898, 264_766, 45_837]


def _rotations(pairs: Colours, centre: float) -> tuple[Floats, set[int]]:
    """From (6, rounds, 2) colours: each round's rotation, and the rounds that fix no spin."""
    vectors = (pairs.reshape(2, 3, -1, 2) - centre) / centre
    for _ in range(2):  # twice, as published: the last bit decides where a pair is parallel
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    predicted, true = vectors
    left, strengths, right = np.linalg.svd(np.einsum("irk,jrk->rij", true, predicted))
    left[np.linalg.det(left @ right) < 0, :, -1] *= -1
    parallel = np.flatnonzero(strengths[:, 1] < 1e-12) + 1
    return np.concatenate([np.eye(3)[None], left @ right]), set(parallel.tolist())


def _votes(planes: Colours, pixels: Index, rotations: Floats, centre: float) -> Index:
    votes = []
    for rounds in _strips(len(rotations), _STRIP // _VOTERS):
        vectors = (planes.take(pixels[rounds], axis=1) - centre).transpose(1, 0, 2)
        votes.append((_rotated_cosines(vectors, rotations[rounds]) > _RIGHT).sum(axis=1))
    return np.concatenate(votes)


def _rotated_cosines(vectors: Floats, rotation: Floats) -> Floats:
    """Compare (..., 6, pixels) vectors of any length: three predicted rows, then three true."""
    predicted, true = vectors[..., :3, :], vectors[..., 3:, :]
    dot = "...ij,...ij->...j"
    lengths = np.einsum(dot, predicted, predicted)
    lengths *= np.einsum(dot, true, true)
    cosines: Floats = np.einsum(dot, rotation @ predicted, true)
    cosines /= np.sqrt(lengths, out=lengths)
    return cosines
