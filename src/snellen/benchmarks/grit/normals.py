"""Surface normals stored as colours, compared after the rotation that aligns them best."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Doubles, Index

Colours: TypeAlias = NDArray[np.uint8]
Reals: TypeAlias = NDArray[np.floating[Any]]

UNLABELLED_GREYS = (0, 128, 201)
_RIGHT = math.cos(math.radians(11.25))
_NEAR = math.cos(math.radians(30))
_SMOOTH = math.cos(math.radians(40))
_UNIT_SLACK = 0.15
_ROUNDS = 500  # of RANSAC
_PROBES = 500  # the pixels on which a round counts its inliers
_BATCH = 125  # probes at a time
_DOUBT = 1e-5  # far above the error of a cosine in single precision
_MIRROR_GAIN = 0.1  # of the pixels; over four standard errors on 500 probes
_FEWEST_FOR_MIRROR = 30  # pixels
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
    inliers: int = 0  # among that round's probes
    unstable: bool = False  # the winning pair was parallel, so rounding chose the spin about it
    mirrored: bool = False  # a reflection would align the maps far better than any rotation


def encode_normals(normals: Doubles) -> Colours:
    """Turn vectors of shape (..., 3) into colours. A zero vector becomes the unlabelled grey."""
    length = np.linalg.norm(normals, axis=-1, keepdims=True)
    unit = normals / np.where(length > 0, length, 1)
    return np.asarray(np.rint(unit * 127.5 + 127.5), np.uint8)


def are_unit(vectors: Reals) -> bool:
    """Whether nearly all of (n, 3) vectors have a length near 1, as decoded normals do."""
    near = np.abs(np.linalg.norm(vectors, axis=-1) - 1) < _UNIT_SLACK
    return bool(np.count_nonzero(near) > 0.8 * len(near))


def align_normals(predicted: Colours, true: Colours, rules: NormalRules = OFFICIAL) -> Alignment:
    """Score a map against another of the same (height, width, 3) shape.

    RANSAC finds the rotation: each round fits one to two pixels, and counts its inliers among 500
    random probes. The draws are seeded anew for every image. A truth with no valid pixel scores 1.
    """
    # A row for each channel, so that arithmetic runs along memory.
    ours, theirs = (np.ascontiguousarray(one.reshape(-1, 3).T) for one in (predicted, true))
    valid = _valid(theirs, true.shape[1], rules.centre)
    planes = np.stack([channel[valid] for channel in (*ours, *theirs)])
    count = planes.shape[1]
    if not count:
        return Alignment(1.0, 1.0, 0)
    pairs = scattered_pairs(count) if rules.pairs_anywhere else leading_pairs(min(count, len(true)))
    rotations, parallel = _rotations(planes[:, pairs], rules.centre)

    def outliers(rounds: Index, batch: slice) -> Index:
        counts = []
        for strip in _strips(len(rounds), _STRIP // _BATCH):
            colours = planes.take(probes[rounds[strip], batch], axis=1)
            counts.append(_outliers(colours, rotations[rounds[strip]], rules.centre))
        return np.concatenate(counts)

    probes = probe_pixels(count)
    best, inliers = _best_round(len(rotations), probes.shape[1], outliers)
    right, near = _count_close(planes, rotations[best], rules.centre)
    score = right / count
    mirrored = _is_mirrored(planes[:, probes[0]], rules.centre, score)
    return Alignment(score, near / count, count, best, inliers, best in parallel, mirrored)


@lru_cache(maxsize=64)
def leading_pairs(count: int) -> Index:
    """Two of the first `count` pixels for each round but the first, as published."""
    stream = np.random.RandomState(0)
    rounds = range(1, _ROUNDS if count > 1 else 1)
    return np.array([stream.permutation(count)[:2] for _ in rounds], np.int64).reshape(-1, 2)


def scattered_pairs(count: int) -> Index:
    """Two different pixels out of all, for each round but the first."""
    if count < 2:
        return np.zeros((0, 2), np.int64)
    stream = np.random.RandomState(0)
    first = stream.randint(0, count, _ROUNDS - 1, np.int64)
    return np.stack([first, (first + stream.randint(1, count, _ROUNDS - 1, np.int64)) % count], 1)


@lru_cache(maxsize=4)  # a distorted twin has its original's truth, and so its count
def probe_pixels(count: int) -> Index:
    """For each round, 500 different pixels out of `count`, or all if there are no more."""
    if count <= _PROBES:
        return np.tile(np.arange(count), (_ROUNDS, 1))
    stream = np.random.default_rng(0)
    return np.array([stream.choice(count, _PROBES, replace=False) for _ in range(_ROUNDS)])


def draws_as_published() -> bool:
    """Whether NumPy still draws the probes as it did for the published scores.

    NumPy promises a stable stream for `RandomState`, but not for `default_rng`.
    """
    return int(probe_pixels(307_200).sum()) == 38_423_147_240


def _strips(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))


def _valid(planes: Colours, width: int, centre: float) -> NDArray[np.bool_]:
    """Mark the pixels that have a label, and no neighbour more than 40 degrees away."""
    red, green, blue = planes
    dropped: NDArray[np.bool_] = (red == green) & (red == blue)
    dropped &= np.logical_or.reduce([red == grey for grey in UNLABELLED_GREYS])
    # Colours that far apart differ, in some channel, by over a sixth of the spread of either's
    # channels. That is quick to test on bytes, and leaves few pairs to measure.
    slight = (planes.max(axis=0) - planes.min(axis=0)) // 6
    for step in (1, width):
        changed = np.zeros(len(slight[:-step]), np.bool_)
        for first, second in zip(planes[:, :-step], planes[:, step:], strict=True):
            changed |= np.maximum(first, second) - np.minimum(first, second) > slight[:-step]
        places = np.flatnonzero(changed)
        if step != width:
            places = places[places % width != width - 1]  # the next pixel starts another row
        for strip in _strips(len(places), _STRIP):
            pixels = places[strip]
            pair = np.concatenate([planes.take(pixels, axis=1), planes.take(pixels + step, axis=1)])
            vectors = _vectors(pair, centre)
            apart = pixels[_cosines(vectors, np.eye(3)) < _SMOOTH]
            dropped[apart] = dropped[apart + step] = True
    return ~dropped


def _rotations(pairs: Colours, centre: float) -> tuple[Doubles, set[int]]:
    """From (6, rounds, 2) colours: each round's rotation, and the rounds that fix no spin."""
    vectors = (pairs.reshape(2, 3, -1, 2) - centre) / centre
    for _ in range(2):  # twice, as published: the last bit decides where a pair is parallel
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    predicted, true = vectors
    left, strengths, right = np.linalg.svd(np.einsum("irk,jrk->rij", true, predicted))
    left[np.linalg.det(left @ right) < 0, :, -1] *= -1
    parallel = np.flatnonzero(strengths[:, 1] < 1e-12) + 1
    return np.concatenate([np.eye(3)[None], left @ right]), set(parallel.tolist())


def _is_mirrored(colours: Colours, centre: float, score: float) -> bool:
    """Whether the least-squares fit to (6, pixels) colours is a reflection, and clearly better.

    On a scene of one or two planes a rotation does as well as a mirror, and nothing is lost.
    """
    vectors = _vectors(colours, centre)
    left, _, right = np.linalg.svd(vectors[3:] @ vectors[:3].T)
    mirror = left @ right
    if np.linalg.det(mirror) > 0 or colours.shape[1] < _FEWEST_FOR_MIRROR:
        return False
    rotation = (left * [1, 1, -1]) @ right
    gained, plain = (float(np.mean(_cosines(vectors, one) > _RIGHT)) for one in (mirror, rotation))
    return gained > max(plain, score) + _MIRROR_GAIN


def _best_round(
    rounds: int, size: int, outliers: Callable[[Index, slice], Index]
) -> tuple[int, int]:
    """The earliest round with the most inliers among its `size` probes, and their number.

    The probes are tested in batches. After each, the leading round is tested on all its probes,
    and any round that already has more outliers than that is dropped, since it cannot win.
    """
    alive, missed, fewest = np.arange(rounds), np.zeros(rounds, np.int64), size
    for batch in _strips(size, _BATCH):
        missed += outliers(alive, batch)
        fewest = min(fewest, int(outliers(alive[[missed.argmin()]], slice(None))[0]))
        alive, missed = alive[missed <= fewest], missed[missed <= fewest]
    return int(alive[missed.argmin()]), size - fewest


def _outliers(colours: Colours, rotations: Doubles, centre: float) -> Index:
    """Count, for each round, the wrong ones among (6, rounds, probes) colours.

    Single precision is twice as fast. Close calls are measured again in double.
    """
    vectors = _vectors(colours, centre, np.float32).transpose(1, 0, 2)
    rough = _cosines(vectors, rotations.astype(np.float32))
    wrong = rough <= _RIGHT + _DOUBT
    rounds, probes = np.divmod(np.flatnonzero(wrong & (rough > _RIGHT - _DOUBT)), rough.shape[1])
    exact = _cosines((colours[:, rounds, probes].T - centre)[..., None], rotations[rounds])
    wrong[rounds, probes] = exact[:, 0] <= _RIGHT
    return np.asarray(wrong.sum(axis=1, dtype=np.uint16), np.int64)


def _count_close(planes: Colours, rotation: Doubles, centre: float) -> tuple[int, int]:
    """How many pixels are right, and how many near. Close calls get double precision."""
    rough, single = np.empty(planes.shape[1], np.float32), rotation.astype(np.float32)
    for strip in _strips(len(rough), _STRIP):
        rough[strip] = _cosines(_vectors(planes[:, strip], centre, np.float32), single)
    counts = []
    for limit in (_RIGHT, _NEAR):
        sure = rough > limit + _DOUBT
        unsure = planes[:, np.flatnonzero((rough > limit - _DOUBT) ^ sure)] - centre
        counts.append(np.count_nonzero(sure) + np.count_nonzero(_cosines(unsure, rotation) > limit))
    return int(counts[0]), int(counts[1])


def _vectors(colours: Colours, centre: float, kind: type[np.floating[Any]] = np.float64) -> Reals:
    vectors = colours.astype(kind)  # converting first is faster than a mixed subtraction
    vectors -= centre
    return vectors


def _cosines(vectors: Reals, rotation: Reals) -> Reals:
    """Compare (..., 6, pixels) vectors of any length: three rows to rotate, then three others."""
    predicted, true = vectors[..., :3, :], vectors[..., 3:, :]
    dot = "...ij,...ij->...j"
    lengths = np.einsum(dot, predicted, predicted)
    lengths *= np.einsum(dot, true, true)
    cosines: Reals = np.einsum(dot, rotation @ predicted, true)
    cosines /= np.sqrt(lengths, out=lengths)
    return cosines
