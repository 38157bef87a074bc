"""Matching V-COCO detections in both scenarios, and giving each wrong one its type."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from snellen.benchmarks.hoi.job import HoiJob
from snellen.benchmarks.hoi.outcomes import (
    Links,
    Outcomes,
    Type,
    Types,
    on_right_boxes,
    ranked_table,
    settle,
    truth_table,
)
from snellen.benchmarks.hoi.pairs import pair_tables
from snellen.benchmarks.hoi.records import (
    MATCH,
    Boxes,
    BoxPairs,
    Guesses,
    TrueTriplets,
    among_best,
    matches_any,
    overlaps,
    pixel_iou,
)
from snellen.benchmarks.hoi.vcoco.detections import PersonDetections
from snellen.benchmarks.hoi.vcoco.truth import People
from snellen.core.evidence import Columns, take
from snellen.metrics.arrays import Flags, Floats, Index
from snellen.metrics.greedy import best_partner, first_to_choose
from snellen.metrics.grouping import (
    order_by_falling,
    pairs_with_equal_keys,
    place_in_run,
    stable_order,
)


@dataclass(frozen=True, eq=False)
class VCocoJob(HoiJob):
    """V-COCO's labels and detections."""

    people: People
    boxes: Boxes
    action_of: Index  # (roles,)
    detections: PersonDetections
    verb_scored: PersonDetections | None
    pairs: BoxPairs | None
    detailed: bool
    as_published: bool
    candidate_limit: int

    def triplets(self) -> tuple[TrueTriplets, Guesses]:
        roles = _Roles(self, self.detections)
        return roles.truths, roles.guesses

    def tables(self) -> dict[str, Columns]:
        roles = _Roles(self, self.detections)
        tables = roles.detailed_tables() if self.detailed else roles.outcomes.tables()
        tables["predictions"] = {**tables["predictions"], "hit2": roles.hits_in_scenario_2()}
        tables |= _agent_tables(self.people, self.detections, roles.nearest)
        if self.detailed and self.verb_scored is not None:
            verbs = _Roles(self, self.verb_scored)
            types = verbs.types()
            ranked = ranked_table(verbs.guesses, verbs.guesses.score, types)
            tables["verbs"] = take(ranked, on_right_boxes(types))
            tables["truths"] = {**tables["truths"], "verb": tables["truths"]["label"]}
        if self.detailed and self.pairs is not None:
            visible = roles.truths.take(~np.isnan(roles.truths.thing[:, 0]))
            tables |= pair_tables(visible, np.zeros(len(visible), np.int16), self.pairs, pixel_iou)
        return tables


@dataclass(frozen=True, slots=True, eq=False)
class _Nearest:
    """For each detection, the person whom it overlaps most."""

    person: Index  # -1 if the image has nobody
    matches: Flags
    ignored: Flags  # that person is unlabelled, however far away

    @classmethod
    def of(cls, detections: PersonDetections, people: People) -> _Nearest:
        person = np.full(len(detections), -1)
        matches = np.zeros(len(detections), np.bool_)
        for detection, other in pairs_with_equal_keys(detections.image, people.image):
            quality = overlaps(pixel_iou, detections.person, detection, people.box, other)
            chooser, chosen = best_partner(detection, other, quality)
            person[chooser] = chosen
            matches[detection[quality >= MATCH]] = True
        return cls(person, matches, ~np.append(people.labelled, True)[person])


class _Roles:
    """Every scored role of every detection, as one prediction each, judged in scenario 1."""

    def __init__(self, job: VCocoJob, detections: PersonDetections) -> None:
        self._job, people = job, job.people
        self.nearest = _Nearest.of(detections, people)
        self.guesses, detection = _ranked_roles(detections)
        does = people.does[:, job.action_of]
        self._owner, role = np.nonzero(does)
        self.truths = TrueTriplets(
            people.image[self._owner],
            people.box[self._owner],
            people.objects[self._owner, role],
            role.astype(np.int16),
            people.pairs[self._owner, role],
        )
        triplet_of = np.full((len(people) + 1, does.shape[1]), -1)
        triplet_of[self._owner, role] = np.arange(len(role))
        self._person = self.nearest.person[detection]
        self._on_person = self.nearest.matches[detection]
        self._ignored = self.nearest.ignored[detection]
        self._triplet = triplet_of[self._person, self.guesses.label]

        self._visible = np.append(~np.isnan(self.truths.thing[:, 0]), False)[self._triplet]
        self._role_is_right = _says_no_object(self.guesses.thing)
        rows = np.flatnonzero(self._visible)
        overlap = overlaps(
            pixel_iou, self.guesses.thing, rows, self.truths.thing, self._triplet[rows]
        )
        self._role_is_right[rows] = overlap >= MATCH
        self.outcomes = settle(self.truths, self.guesses, self._choices(self._role_is_right))
        self.outcomes.types[self._ignored] = Type.IGNORED

    def hits_in_scenario_2(self) -> Flags:
        """Where the object is not visible, any box is right."""
        return first_to_choose(self._choices(self._role_is_right | ~self._visible))

    def _choices(self, role_is_right: Flags) -> Index:
        return np.where(self._on_person & role_is_right, self._triplet, -1)

    def types(self) -> Types:
        """Each prediction's type."""
        guesses, human, role = self.guesses, self._on_person, self._role_is_right
        wrong = self.outcomes.types == Type.FALSE
        stray = np.where(human[:, None], guesses.thing, guesses.human)  # the half that is wrong
        half = np.flatnonzero(wrong & (human != role))
        asked = Boxes(guesses.image[half], np.zeros(len(half), np.int16), stray[half])
        on_a_box = np.zeros(len(guesses), np.bool_)
        on_a_box[half] = matches_any(pixel_iou, asked, self._job.boxes)
        on_own_object = np.zeros(len(guesses), np.bool_)
        if not self._job.as_published:
            on_own_object[self._on_own_objects(wrong & human & on_a_box)[1]] = True
        return np.select(
            [~wrong, (human & role) | on_own_object, on_a_box, human, role],
            [self.outcomes.types, Type.ACTION, Type.ASSOCIATION, Type.OBJECT, Type.HUMAN],
            Type.BOTH,
        ).astype(np.int8)

    def detailed_tables(self) -> dict[str, Columns]:
        """What diagnosis needs."""
        typed: Outcomes = replace(self.outcomes, types=self.types())
        confusions = self._on_own_objects(typed.types == Type.ACTION)
        return typed.detailed_tables(self._walked(), [confusions], np.ones(len(self.truths), bool))

    def _on_own_objects(self, asked: Flags) -> Links:
        """Link the marked predictions to their person's triplets that have the same object."""
        rows = np.flatnonzero(asked)
        truths, guesses = [rows[:0]], [rows[:0]]
        for left, truth in pairs_with_equal_keys(self._person[rows], self._owner):
            guess = rows[left]
            ours, theirs = self.guesses.thing[guess], self.truths.thing[truth]
            same = pixel_iou(ours, theirs) >= MATCH
            same |= _says_no_object(ours) & np.isnan(theirs[:, 0])
            truths.append(truth[same])
            guesses.append(guess[same])
        return np.concatenate(truths), np.concatenate(guesses)

    def _walked(self) -> list[Links]:
        """Link each true triplet to the best predictions that have its person or its object."""
        guesses, truths = self.guesses, self.truths
        best = np.flatnonzero(among_best(guesses.image, self._job.candidate_limit or len(guesses)))
        boxes_of = np.arange(len(guesses))
        if self._job.as_published:  # Diag-HOI sorts a class's scores, but not its boxes
            by_score = stable_order(guesses.image, guesses.label)
            boxes_of[by_score] = stable_order(guesses.image, guesses.label, guesses.row)
        links = []
        for truth, rows in pairs_with_equal_keys(truths.image, guesses.image[best]):
            tested = boxes_of[best[rows]]
            near = overlaps(pixel_iou, truths.human, truth, guesses.human, tested) >= MATCH
            near |= overlaps(pixel_iou, truths.thing, truth, guesses.thing, tested) >= MATCH
            links.append((truth[near], best[rows[near]]))
        return links


def _ranked_roles(detections: PersonDetections) -> tuple[Guesses, Index]:
    role, detection = _ranked(detections, detections.roles[:, :, 4])
    values = detections.roles[detection, role]
    guesses = Guesses(
        detections.image[detection],
        detections.person.take(detection, axis=0),
        values[:, :4].copy(),
        role.astype(np.int16),
        values[:, 4].copy(),
        values[:, 4],
        place_in_run(detections.image).astype(np.int32)[detection],
    )
    return guesses, detection


def _ranked(detections: PersonDetections, scores: Floats) -> tuple[Index, Index]:
    """The column and the detection of every score that is not NaN, best first in each image."""
    column, detection = np.nonzero(~np.isnan(scores.T))
    order = order_by_falling(detections.image[detection], scores[detection, column])
    return column[order], detection[order]


def _says_no_object(boxes: Floats) -> Flags:
    return np.asarray(np.isnan(boxes).all(axis=1) | (boxes == 0).all(axis=1))


def _agent_tables(
    people: People, detections: PersonDetections, nearest: _Nearest
) -> dict[str, Columns]:
    action, detection = _ranked(detections, detections.agents)
    doer, done = np.nonzero(people.does)
    instance_of = np.full((len(people) + 1, people.does.shape[1]), -1)
    instance_of[doer, done] = np.arange(len(doer))
    choices = instance_of[nearest.person[detection], action]
    hit = first_to_choose(np.where(nearest.matches[detection], choices, -1))
    agents = {
        **truth_table(detections.image[detection], action),
        "score": detections.agents[detection, action],
        "type": np.where(hit, Type.TP, Type.FALSE).astype(np.int8),
    }
    return {
        "agents": take(agents, ~nearest.ignored[detection]),
        "actions": truth_table(people.image[doer], done),
    }
