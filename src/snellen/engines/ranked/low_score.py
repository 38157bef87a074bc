"""A low score is often a file read in the wrong convention. This names the reading that fits."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from snellen.core.context import Context

ReadingT = TypeVar("ReadingT")
NEAR_ZERO = 0.02
_CLEAR_FACTOR = 1.5


def better_reading(
    readings: Iterable[ReadingT],
    given: float,
    trial: Callable[[ReadingT], float],
    confirm: Callable[[ReadingT], float] | None = None,
) -> tuple[ReadingT, float] | None:
    """The reading that scores clearly more than `given`, with its score.

    `trial` scores each on a few images. Of equals the first wins, so list the simplest first.
    `confirm` then scores the winner on all images.
    """
    best = max(readings, key=trial)
    mended = (confirm or trial)(best)
    return (best, mended) if is_far_better(mended, given) else None


def is_far_better(mended: float, given: float) -> bool:
    """Whether another reading's score shows that the file was misread."""
    return mended >= max(_CLEAR_FACTOR * given, given + NEAR_ZERO)


def warn_of_low_score(
    score: float, misread: str | None, otherwise: Callable[[], str], context: Context
) -> None:
    """Say how the file was `misread`, or failing that what to check if the score is near zero."""
    if misread:
        context.warn("likely_misread", misread)
    elif score < NEAR_ZERO:
        context.warn("near_zero", otherwise())
