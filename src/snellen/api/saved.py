"""Arguments that are either results or the paths of saved ones."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from snellen.api.result import Result, load
from snellen.core.benchmark import Scorecard
from snellen.core.errors import InputError, shown
from snellen.formats.guard import has_read

ResultOrPath: TypeAlias = Scorecard | str | os.PathLike[str]


def open_results(given: Iterable[object]) -> list[Scorecard]:
    """Open saved results. Where two models share a name, their files' names tell them apart."""
    opened = [(one, open_result(one)) for one in given]
    names = [(card.benchmark, card.name) for _, card in opened]
    return [
        replace(card, name=Path(one).stem)
        if isinstance(one, str | os.PathLike) and names.count((card.benchmark, card.name)) > 1
        else card
        for one, card in opened
    ]


def open_result(given: object) -> Scorecard:
    """Open one result, under the name that it was scored with."""
    if isinstance(given, Scorecard):
        has_read(given._inputs if isinstance(given, Result) else ())
        return given
    if not isinstance(given, str | os.PathLike):
        fix = "give what snellen.score returns, or the path of a saved result"
        raise InputError("", "", f"{shown(given)} is not a result", fix, code="not_a_result")
    return load(given)
