"""The ways in which files number objects and verbs, and how to tell when one is wrong."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.hico import classes
from snellen.benchmarks.hoi.hico.layouts import Listing
from snellen.core.errors import InputError
from snellen.datasets.coco_classes import COCO_IDS
from snellen.metrics.arrays import Integers

Small = NDArray[np.int16]
_OBJECT_IDS = {  # the id of each object, in COCO's order
    "coco80": range(len(classes.OBJECTS)),
    "coco91": COCO_IDS,
    "alphabetical": [sorted(classes.OBJECTS).index(name) for name in classes.OBJECTS],
}
_VERB_IDS = {
    "0-based": range(len(classes.VERBS)),
    "1-based": range(1, len(classes.VERBS) + 1),
    "hoi": range(len(classes.NAMES)),
}
_SAMPLED = 20_000
_ENOUGH_TO_TELL = 5


@dataclass(frozen=True, slots=True)
class Numbering:
    """How a file numbers its objects and its verbs."""

    objects: str = "coco80"
    verbs: str = "0-based"

    def __str__(self) -> str:
        return f"--object-ids {self.objects} --verb-ids {self.verbs}"

    def kinds(self, ids: Integers) -> Small:
        """Objects in COCO's order, from 0 to 79; -1 for an id that is none."""
        return _places(ids, list(_OBJECT_IDS[self.objects]))

    def decode(self, listing: Listing, rows: slice = slice(None)) -> tuple[Small, Small, Small]:
        """Each triplet's subject, object and verb in our numbering; -1 for an id that is none."""
        verbs = _places(listing.triplets.verb[rows], list(_VERB_IDS[self.verbs]))
        subjects = np.full(len(verbs), classes.PERSON, np.int16)
        if listing.subjects is not None:
            subjects = self.kinds(listing.subjects[rows])
        if self.verbs == "hoi" or listing.objects is None:
            objects, verbs = (np.where(verbs < 0, -1, one[verbs]) for one in _CLASS_PARTS)
            return subjects, objects, verbs
        return subjects, self.kinds(listing.objects[rows]), verbs

    def labels(self, listing: Listing, rows: slice = slice(None)) -> Small:
        """Each triplet's class; -1 if its subject is no person, or its verb and object no class."""
        subjects, objects, verbs = self.decode(listing, rows)
        return np.where(subjects == classes.PERSON, classes.class_of(objects, verbs), np.int16(-1))


_CLASS_PARTS = (classes.OBJECT_OF, classes.VERB_OF)
_ALL = [Numbering(*pair) for pair in product(_OBJECT_IDS, _VERB_IDS)]


def usual_numbering(listing: Listing, *, ppdm: bool) -> Numbering:
    """What files of this layout use."""
    if listing.objects is None:
        return Numbering(verbs="hoi")
    return Numbering("coco91", "1-based") if ppdm else Numbering()


def fitting_numbering(listing: Listing, first: Numbering) -> tuple[Numbering, float, float]:
    """The numbering under which most triplets have a class, that share, and `first`'s share."""
    rows = slice(None, None, len(listing.triplets) // _SAMPLED + 1)
    possible = [first] + [
        one
        for one in _ALL
        if (one.verbs == "hoi" and _names_its_object(one, listing, rows))
        or (one.verbs != "hoi" and listing.objects is not None)
    ]
    shares = [np.count_nonzero(one.labels(listing, rows) >= 0) for one in possible]
    total = max(len(listing.triplets.verb[rows]), 1)
    return possible[int(np.argmax(shares))], max(shares) / total, shares[0] / total


def check_numbering(listing: Listing, numbering: Numbering, *, stated: bool) -> None:
    """Refuse ids that are out of range or, unless the user `stated` it, fit another numbering."""
    subjects, objects, verbs = numbering.decode(listing)
    unknown = (subjects < 0) | (objects < 0) | (verbs < 0)
    best, best_share, own_share = fitting_numbering(listing, numbering)
    telling = (len(verbs) >= _ENOUGH_TO_TELL and not stated) or unknown.any()
    if telling and own_share < 0.75 * best_share and best_share > 0.5:
        _refuse(listing, numbering, own_share, f"they fit {best}: pass that, or renumber them")
    fix = "number objects and verbs as docs/hoi.md says, or pass --object-ids and --verb-ids"
    if best_share > own_share and best_share > 0.9:
        fix = f"the ids fit {best}: pass that, or renumber them"
    listing.blame.add(
        unknown,
        lambda row: f"has {described(listing, row)}, which is out of range for {numbering}",
        fix,
        "wrong_id_space",
    )
    listing.blame.faults.raise_any()
    if (telling and own_share == 0) or 2 * np.sum(subjects == classes.PERSON) < len(subjects):
        _refuse(listing, numbering, own_share, f"subject_id must point at a person; {fix}")


def described(listing: Listing, row: int) -> str:
    """A triplet's ids as the file has them."""
    columns = {"subject": listing.subjects, "object": listing.objects}
    ids = [f"{name} {column[row]}" for name, column in columns.items() if column is not None]
    return ", ".join([*ids, f"{'verb' if ids else 'class'} {listing.triplets.verb[row]}"])


def _names_its_object(numbering: Numbering, listing: Listing, rows: slice) -> bool:
    """Any small number is a class, so take verbs for classes only if the boxes agree."""
    if listing.objects is None:
        return True
    objects = numbering.decode(listing, rows)[1]
    return bool(np.array_equal(objects, numbering.kinds(listing.objects[rows])))


def _refuse(listing: Listing, numbering: Numbering, share: float, fix: str) -> NoReturn:
    problem = (
        f"uses other ids: read with {numbering}, only {share:.0%} of its triplets are a person "
        f"with a HICO-DET class (the first has {described(listing, 0)})"
    )
    raise InputError(listing.blame.source, "", problem, fix, code="wrong_id_space")


def _places(ids: Integers, known: list[int]) -> Small:
    table = np.full(max(known) + 2, -1, np.int16)
    table[known] = np.arange(len(known))
    return table[np.clip(ids, -1, len(table) - 1)]
