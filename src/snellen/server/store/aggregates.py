"""What is stored of one scoring."""

from __future__ import annotations

from msgspec import Struct


class Aggregates(Struct, frozen=True):
    """The numbers of a result, without its evidence. This is stored: add fields with defaults."""

    signature: str
    samples: int
    headline: list[str]
    metrics: dict[str, int | float | None]
    intervals: dict[str, tuple[float, float]]
    support: dict[str, int]
    facts: dict[str, str | float]
    cautions: list[str] = []  # the codes of warnings that were raised with the labels at hand
    held_out: Aggregates | None = None  # if there is such a part; the rest is then of the other
