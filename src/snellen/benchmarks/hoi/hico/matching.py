"""Matching HICO-DET predictions, and giving each wrong one its type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from snellen.benchmarks.hoi.hico import classes
from snellen.benchmarks.hoi.hico.protocols import HicoProtocol
from snellen.benchmarks.hoi.job import HoiJob
from snellen.benchmarks.hoi.outcomes import Outcomes, Type, on_right_boxes, ranked_table, settle
from snellen.benchmarks.hoi.pairs import pair_tables
from snellen.benchmarks.hoi.records import (
    MATCH,
    Boxes,
    BoxPairs,
    Guesses,
    Overlap,
    TrueTriplets,
    keyed,
    matches_any,
    overlaps,
)
from snellen.core.evidence import Columns, take
from snellen.metrics.arrays import Flags, Index
from snellen.metrics.greedy import best_partner
from snellen.metrics.grouping import order_by_falling, pairs_with_equal_keys, stable_order


@dataclass(frozen=True, eq=False)
class HicoJob(HoiJob):
    """HICO-DET's labels and predictions, to be matched under one or more protocols."""

    truths: TrueTriplets
    boxes: Boxes
    guesses: Guesses
    pairs: BoxPairs | None
    protocols: Sequence[HicoProtocol]  # only the first is diagnosed
    nms: float | None
    detailed: bool
    as_published: bool
    has_action_scores: bool

    def triplets(self) -> tuple[TrueTriplets, Guesses]:
        return self.truths, self.guesses.take(
            order_by_falling(self.guesses.image, self.guesses.score)
        )

    def tables(self) -> dict[str, Columns]:
        _, ranked = self.triplets()
        main, *others = self.protocols
        outcomes = self._match(ranked, main)
        tables = self._diagnosed(outcomes, main.overlap) if self.detailed else outcomes.tables()
        if self.detailed and self.pairs is not None:
            tables |= self._pair_tables(self.pairs, main)
        for protocol in others:
            plain = self._match(ranked, protocol).tables()
            tables |= {f"{name}.{protocol.name}": table for name, table in plain.items()}
        return tables

    def _match(self, ranked: Guesses, protocol: HicoProtocol) -> Outcomes:
        truths = protocol.truths(self.truths)
        guesses = protocol.guesses(ranked, truths, self.nms)
        return settle(truths, guesses, choose(truths, guesses, protocol.overlap))

    def _diagnosed(self, matched: Outcomes, overlap: Overlap) -> dict[str, Columns]:
        truths, guesses = matched.truths, matched.guesses
        true_kinds, kinds = classes.OBJECT_OF[truths.label], classes.OBJECT_OF[guesses.label]
        people = np.full_like(kinds, classes.PERSON)
        good_human = matches_any(overlap, Boxes(guesses.image, people, guesses.human), self.boxes)
        good_thing = matches_any(overlap, Boxes(guesses.image, kinds, guesses.thing), self.boxes)
        on_pair, located = np.zeros(len(guesses), np.bool_), np.zeros(len(truths), np.bool_)
        wrong_verb = matched.types == Type.FALSE
        walked, confusions = [], []
        good = np.flatnonzero(good_human | good_thing)  # the rest can match nothing
        for truth, rows in pairs_with_equal_keys(truths.image, guesses.image[good]):
            guess = good[rows]
            human = overlaps(overlap, truths.human, truth, guesses.human, guess) >= MATCH
            thing = overlaps(overlap, truths.thing, truth, guesses.thing, guess) >= MATCH
            thing &= true_kinds[truth] == kinds[guess]
            both = human & thing
            on_pair[guess[both]] = located[truth[both]] = True
            near = np.where(good_human[guess], human, thing)
            walked.append((truth[near], guess[near]))
            confused = both & wrong_verb[guess]
            confusions.append((truth[confused], guess[confused]))
        types = np.select(
            [~wrong_verb, on_pair, good_human & good_thing, good_human, good_thing],
            [matched.types, Type.ACTION, Type.ASSOCIATION, Type.OBJECT, Type.HUMAN],
            Type.BOTH,
        ).astype(np.int8)
        # Diag-HOI never looks at an image without predictions, so it finds nothing missed there.
        examined = np.isin(truths.image, guesses.image) | (not self.as_published)
        typed = replace(matched, types=types)
        tables = typed.detailed_tables(walked, confusions, examined)
        if self.has_action_scores:
            tables |= _verb_tables(typed, tables["truths"], located | ~examined)
        return tables

    def _pair_tables(self, pairs: BoxPairs, protocol: HicoProtocol) -> dict[str, Columns]:
        """Pairs are judged against real interactions, whatever the protocol."""
        truths = self.truths.take(classes.VERB_OF[self.truths.label] != classes.NO_INTERACTION)
        shifted = protocol.shifted(pairs)
        return pair_tables(truths, classes.OBJECT_OF[truths.label], shifted, protocol.overlap)


def choose(truths: TrueTriplets, guesses: Guesses, overlap: Overlap) -> Index:
    """The true triplet that each prediction matches best, taken or not; or -1.

    The class must agree and both boxes match. The smaller of the two IoUs decides.
    """
    order = stable_order(truths.image, truths.label)
    keys = keyed(truths.image, truths.label)[order]
    choices = np.full(len(guesses), -1)
    for guess, rows in pairs_with_equal_keys(keyed(guesses.image, guesses.label), keys):
        truth = order[rows]
        quality = np.minimum(
            overlaps(overlap, guesses.human, guess, truths.human, truth),
            overlaps(overlap, guesses.thing, guess, truths.thing, truth),
        )
        close = quality >= MATCH
        chooser, chosen = best_partner(guess[close], truth[close], quality[close])
        choices[chooser] = chosen
    return choices


def _verb_tables(typed: Outcomes, truths: Columns, counted: Flags) -> dict[str, Columns]:
    guesses = typed.guesses
    by_verb = replace(guesses, label=classes.VERB_OF[guesses.label])
    verbs = ranked_table(by_verb, guesses.action_score, typed.types)
    return {
        "verbs": take(verbs, on_right_boxes(typed.types)),
        "truths": {**truths, "verb": np.where(counted, classes.VERB_OF[truths["label"]], -1)},
    }
