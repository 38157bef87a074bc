"""Samples on their way into an exam."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Photo:
    """An input image."""

    folder: Path
    name: str  # its path in that folder
    size: tuple[int, int] | None = None  # height and width, as its labels assume them

    @property
    def path(self) -> Path:
        """Where the file is."""
        return self.folder / self.name


@dataclass(frozen=True, slots=True)
class Item:
    """One sample with its answer."""

    task: str
    key: str  # unique within its source and task
    photo: Photo
    answer: object  # as JSON; for a normal sample, the path of the map
    query: str | None = None
    box: Sequence[float] | None = None
    lemmas: Sequence[str] = ()  # the concepts that the labels name
    text: str = ""  # free text in which to look for more


@dataclass(frozen=True, slots=True)
class Origin:
    """What one data set contributes."""

    name: str  # safe as a folder's name
    new: bool  # whether the model was trained on nothing from it
    items: Sequence[Item]
    categories: Sequence[str] = ()
