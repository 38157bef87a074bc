"""V-COCO's action file, such as vcoco_test.json: who does what, by COCO annotation id."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.fields import Fields
from snellen.benchmarks.hoi.loading import load, records_of
from snellen.core.errors import Faults, InputError
from snellen.core.source import Source
from snellen.metrics.arrays import Index

Ids = NDArray[np.int64]
_FIX = "give V-COCO's labels, such as data/vcoco/vcoco_test.json"
_CONVERTED = {"hoi_annotation": "QPIC, CDN or PPDM", "action_to_object": "UPT or SCG"}
_MAX_KEYS = 200  # V-COCO has 26 actions and 25 roles


@dataclass(frozen=True, slots=True, eq=False)
class Vocabulary:
    """The actions, and the role classes that belong to them."""

    actions: Sequence[str]
    roles: Sequence[str]  # "hit_instr"
    action_of: Index  # (roles,)

    @property
    def agents(self) -> list[str]:
        """The keys under which a detection scores each action."""
        return [f"{action}_agent" for action in self.actions]


@dataclass(frozen=True, slots=True, eq=False)
class Action:
    """One action's entry for each labelled person."""

    image_ids: Ids  # (people,)
    person_ids: Ids  # (people,)
    done: NDArray[np.bool_]  # (people,)
    object_ids: Ids  # (roles, people); 0 where the object is not visible


def read_actions(source: Source) -> tuple[Vocabulary, list[Action]]:
    """Read the actions in the file's order."""
    if source.name.removesuffix(".gz").endswith(".ids"):
        raise InputError(source, "", "only lists a split's images", _FIX, code="bad_layout")
    with Faults() as faults:
        records = records_of(source, load(source), "a list of actions", faults)
        for key, layout in _CONVERTED.items():
            if records.has(key):
                problem = (
                    f"holds V-COCO's labels as converted for training by {layout}. They lack the "
                    "unlabelled people and the annotation ids that the official AP needs"
                )
                fix = f"{_FIX}, with instances_vcoco_all_2014.json near it"
                raise InputError(source, "", problem, fix, code="bad_layout")
        if not records.has("action_name"):
            raise InputError(source, "", "holds no V-COCO actions", _FIX, code="bad_layout")
        vocabulary = _vocabulary(source, records)
        label = [f"action {name}" for name in vocabulary.actions].__getitem__
        records = replace(records, blame=replace(records.blame, label=label))
        columns = [_ids(records, key) for key in ("image_id", "ann_id", "label", "role_object_id")]
    actions = []
    for index, (images, people, labels, roles) in enumerate(zip(*columns, strict=True)):
        slots = 1 + np.count_nonzero(vocabulary.action_of == index)
        if not len(images) == len(people) == len(labels) or len(roles) != slots * len(people):
            problem = "image_id, ann_id, label and role_object_id do not fit each other in length"
            raise InputError(source, label(index), problem, _FIX, code="unequal_lengths")
        if not np.isin(labels, (0, 1)).all():
            problem = "has a label that is neither 0 nor 1"
            raise InputError(source, label(index), problem, _FIX, code="bad_label")
        actions.append(Action(images, people, labels == 1, roles.reshape(slots, len(people))[1:]))
    if not len(actions[0].person_ids):
        raise InputError(source, "", "labels nobody", _FIX, code="empty_truth")
    return vocabulary, actions


def _vocabulary(source: Source, records: Fields) -> Vocabulary:
    actions: list[str] = []
    roles: dict[str, int] = {}
    for name, slots in zip(records.get("action_name"), records.get("role_name"), strict=True):
        named = isinstance(slots, list | tuple) and all(isinstance(slot, str) for slot in slots)
        if not (isinstance(name, str) and named and list(slots[:1]) == ["agent"]):
            problem = "needs an action_name, and a role_name list that starts with agent"
            raise InputError(source, f"record {len(actions) + 1}", problem, _FIX, code="bad_record")
        keys = [f"{name}_{slot}" for slot in slots[1:]]
        if name in actions or len(set(slots)) < len(slots) or roles.keys() & keys:
            problem = f"repeats the action {name}, or one of its roles"
            raise InputError(source, f"record {len(actions) + 1}", problem, _FIX, code="bad_record")
        roles |= dict.fromkeys(keys, len(actions))
        actions.append(name)
        if len(actions) + len(roles) > _MAX_KEYS:
            problem = f"has more than {_MAX_KEYS} actions and roles"
            raise InputError(source, "", problem, _FIX, code="too_large")
    return Vocabulary(actions, list(roles), np.array(list(roles.values()), np.intp))


def _ids(records: Fields, key: str) -> list[Ids]:
    values, counts = records.arrays(key)
    records.blame.faults.raise_any()
    items = Fields([], records.inside(key, counts))
    return np.split(items.whole(values, key), np.cumsum(counts)[:-1])
