"""The V-COCO workload: invented labels and simulated detections."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from hoi_detector import (
    COCO_NAMES,
    PERSON,
    Box,
    Pair,
    Record,
    Rng,
    class_score,
    propose,
    random_box,
    untie_field,
)

from snellen.datasets.coco_classes import COCO_IDS

NAN = float("nan")

# Action, its roles after "agent", and its positives among the 4,499 people of the real val split.
VCOCO_PEOPLE = 4499
VCOCO_ACTIONS: list[tuple[str, list[str], int]] = [
    ("hold", ["obj"], 2163), ("stand", [], 2448), ("sit", ["instr"], 1054),
    ("ride", ["instr"], 236), ("walk", [], 356), ("look", ["obj"], 2055),
    ("hit", ["instr", "obj"], 203), ("eat", ["obj", "instr"], 376), ("jump", ["instr"], 381),
    ("lay", ["instr"], 228), ("talk_on_phone", ["instr"], 187), ("carry", ["obj"], 262),
    ("throw", ["obj"], 141), ("catch", ["obj"], 161), ("cut", ["instr", "obj"], 173),
    ("run", [], 317), ("work_on_computer", ["instr"], 248), ("ski", ["instr"], 310),
    ("surf", ["instr"], 259), ("skateboard", ["instr"], 269), ("smile", [], 867),
    ("drink", ["instr"], 70), ("kick", ["obj"], 77), ("point", ["instr"], 23),
    ("read", ["obj"], 65), ("snowboard", ["instr"], 212),
]  # fmt: skip
VCOCO_ROLES = [f"{action}_{role}" for action, roles, _ in VCOCO_ACTIONS for role in roles]


@dataclass
class VcocoTruth:
    """Builds the COCO annotations and the action table, one invented image at a time."""

    rng: Rng
    annotations: list[Record] = field(default_factory=list)
    # Per labelled person: image id, annotation id, {action: role annotation ids, 0 = not visible}.
    people: list[tuple[int, int, dict[str, list[int]]]] = field(default_factory=list)

    def add_box(self, image_id: int, size: list[int], label: int) -> tuple[int, Box]:
        box = random_box(self.rng, size)
        width, height = box[2] - box[0] + 1, box[3] - box[1] + 1
        ann_id = len(self.annotations) + 1
        self.annotations.append({
            "id": ann_id, "image_id": image_id, "category_id": COCO_IDS[label], "iscrowd": 0,
            "bbox": [box[0], box[1], width, height], "area": width * height,
        })  # fmt: skip
        return ann_id, box

    def add_person(self, image_id: int, size: list[int]) -> list[Pair]:
        rng = self.rng
        person_id, human = self.add_box(image_id, size, PERSON)
        pairs = {0: Pair(human, None, 1)}
        actions: dict[str, list[int]] = {}
        for index, (action, roles, positives) in enumerate(VCOCO_ACTIONS):
            forced = index % 13 == len(self.people)  # 13 people cover every action
            if rng.random_sample() >= positives / VCOCO_PEOPLE and not forced:
                continue
            actions[action] = []
            for role in roles:
                luck = rng.random_sample()
                if luck < 0.2:
                    ann_id = 0
                elif luck < 0.6 and len(pairs) > 1:
                    ann_id = max(pairs)
                else:
                    label = 1 + rng.randint(79)
                    ann_id, thing = self.add_box(image_id, size, label)
                    pairs[ann_id] = Pair(human, thing, label)
                pairs[ann_id].classes.add(VCOCO_ROLES.index(f"{action}_{role}"))
                actions[action].append(ann_id)
        self.people.append((image_id, person_id, actions))
        for pair in pairs.values():  # actions without a role follow the 25 role classes
            pair.classes.update(
                len(VCOCO_ROLES) + i
                for i, (action, roles, _) in enumerate(VCOCO_ACTIONS)
                if not roles and action in actions
            )
        if len(pairs) > 1 and all(c >= len(VCOCO_ROLES) for c in pairs[0].classes):
            del pairs[0]  # every role of this person has a visible object
        return list(pairs.values())

    def add_image(self, image_id: int, size: list[int]) -> list[Pair]:
        pairs = self.add_person(image_id, size)
        while self.rng.random_sample() < 0.36:
            pairs += self.add_person(image_id, size)
        while self.rng.random_sample() < 0.5:  # people without action labels
            pairs.append(Pair(self.add_box(image_id, size, PERSON)[1], None, 1))
        for _ in range(self.rng.randint(6)):  # objects that nobody uses
            self.add_box(image_id, size, 1 + self.rng.randint(79))
        return pairs

    def action_table(self) -> list[Record]:
        ann_ids = [person for _, person, _ in self.people]
        return [
            {
                "action_name": action,
                "role_name": ["agent", *roles],
                "include": [[] for _ in range(len(roles) + 1)],
                "image_id": [image for image, _, _ in self.people],
                "ann_id": ann_ids,
                "label": [int(action in done) for _, _, done in self.people],
                "role_object_id": ann_ids + [
                    done[action][slot] if action in done else 0
                    for slot in range(len(roles))
                    for _, _, done in self.people
                ],
            }
            for action, roles, _ in VCOCO_ACTIONS
        ]  # fmt: skip


def detect_vcoco(rng: Rng, image_id: int, pair: Pair, scored: int, unscored: Box) -> Record:
    """One detection whose `scored` best roles carry a score; the other roles are all NaN."""
    luck = rng.random_sample(len(VCOCO_ROLES) + len(VCOCO_ACTIONS)).tolist()
    scores = [pair.confidence * class_score(u, i in pair.classes, 1.0) for i, u in enumerate(luck)]
    best = sorted(range(len(VCOCO_ROLES)), key=scores.__getitem__)[-scored:]
    detection: Record = {"image_id": image_id, "person_box": pair.human}
    for index, key in enumerate(VCOCO_ROLES):
        detection[key] = [*(pair.thing or [NAN] * 4), scores[index]] if index in best else unscored
    for index, (action, roles, _) in enumerate(VCOCO_ACTIONS):
        own = [detection[f"{action}_{role}"][4] for role in roles] or [
            scores[len(VCOCO_ROLES) + index]
        ]
        detection[f"{action}_agent"] = max((s for s in own if not np.isnan(s)), default=NAN)
    return detection


def make_vcoco(seed: int, images: int, triplets: int, dense: bool) -> Record:
    """Sparse: triplets / 4 detections with 4 scored roles. Dense (as CDN): all 25 roles scored."""
    rng = Rng(seed)
    truth, size, unscored = VcocoTruth(rng), [640, 480], [NAN] * 5
    count, scored = (triplets, len(VCOCO_ROLES)) if dense else (max(triplets // 4, 1), 4)
    image_ids = np.cumsum(1 + rng.randint(200, size=images)).tolist()
    detections: list[Record] = []
    pair_predictions = []
    for image_id in image_ids:
        pairs = propose(rng, truth.add_image(image_id, size), size, count)
        pairs = [pairs[i] for i in rng.permutation(count)]
        detections += [detect_vcoco(rng, image_id, pair, scored, unscored) for pair in pairs]
        box_pairs = [{"h_box": [p.human], "o_box": [p.thing]} for p in pairs if p.thing]
        pair_predictions.append({"image_id": image_id, "box_pairs": box_pairs})
    untie_field([(d[key], 4) for d in detections for key in VCOCO_ROLES if d[key] is not unscored])
    agents = [f"{action}_agent" for action, _, _ in VCOCO_ACTIONS]
    for key in agents:
        untie_field([(d, key) for d in detections if not np.isnan(d[key])])
    return {
        "vcoco_test.json": truth.action_table(),
        "instances_vcoco_all_2014.json": {
            "images": [
                {
                    "id": i,
                    "width": size[0],
                    "height": size[1],
                    "file_name": f"generated_{i:012d}.jpg",
                }
                for i in image_ids
            ],
            "annotations": truth.annotations,
            "categories": [
                {"id": i, "name": n.replace("_", " ")}
                for i, n in zip(COCO_IDS, COCO_NAMES, strict=False)
            ],
        },
        "vcoco_test.ids": "".join(f"{i}\n" for i in image_ids),
        "detections.pkl": detections,
        "pair_preds.pkl": pair_predictions,
    }
