"""The HICO-DET workload: simulated predictions on the real labels, in every file layout."""

from __future__ import annotations

from collections import Counter

from hoi_detector import (
    COCO_NAMES,
    PERSON,
    Pair,
    Record,
    Rng,
    class_score,
    jitter,
    propose,
    random_box,
    untie_field,
)

from snellen.datasets.coco_classes import COCO_IDS

NO_INTERACTION = 57


def generate_hico_truth(rng: Rng, real: Record, images: int) -> Record:
    """Invent annotations over the real class table, in the instances layout."""
    by_object: dict[int, list[list[int]]] = {}
    for row in real["correspondence"]:
        by_object.setdefault(row[1], []).append(row)
    objects = rng.permutation(80)[: min(80, max(2, images // 8))].tolist()
    annotations = []
    for _ in range(images):
        entry: Record = {key: [] for key in ("boxes_h", "boxes_o", "hoi", "object", "verb")}
        humans = [random_box(rng, [640, 480]) for _ in range(1 + rng.randint(3))]
        rows = by_object[objects[rng.randint(len(objects))]]
        for _ in range(0 if rng.random_sample() < 0.02 else 1 + rng.randint(3)):
            human, thing = humans[rng.randint(len(humans))], random_box(rng, [640, 480])
            for choice in rng.permutation(len(rows))[: 1 + rng.randint(3)]:
                amount = 0.06 * rng.randint(2)  # real labels often redraw a box for each verb
                boxes = [[float(round(v)) for v in jitter(rng, b, amount)] for b in (human, thing)]
                for key, value in zip(entry, [*boxes, *rows[choice]], strict=False):
                    entry[key].append(value)
        annotations.append(entry)
    return {
        **real,
        "annotation": annotations,
        "filenames": [f"generated_{i + 1:08d}.jpg" for i in range(images)],
        "size": [[640, 480] for _ in range(images)],
    }


def indexed_truth(name: str, entry: Record, labels: list[int], skip_verb: int | None) -> Record:
    """One image in the box-list layout; equal boxes of one class become one box."""
    ids: dict[tuple[tuple[float, ...], int], int] = {}
    hois = []
    for human, thing, obj, verb in zip(
        *(entry[k] for k in ("boxes_h", "boxes_o", "object", "verb")), strict=False
    ):
        subject_id = ids.setdefault((tuple(human), PERSON), len(ids))
        object_id = ids.setdefault((tuple(thing), labels[obj]), len(ids))
        if verb != skip_verb:
            hois.append({"subject_id": subject_id, "object_id": object_id, "category_id": verb})
    boxes = [{"bbox": list(box), "category_id": label} for box, label in ids]
    return {"filename": name, "annotations": boxes, "hoi_annotation": hois}


def detect_hico(
    rng: Rng, truth: Record, size: list[int], verbs: dict[int, dict[int, float]], triplets: int
) -> tuple[Record, Record]:
    """One image's triplet predictions and pair predictions. `verbs[object][verb]` is a skill."""
    known: dict[tuple[int, int], Pair] = {}
    for hoi in truth["hoi_annotation"]:
        human, thing = (truth["annotations"][hoi[k]] for k in ("subject_id", "object_id"))
        pair = Pair(human["bbox"], thing["bbox"], thing["category_id"])
        known.setdefault((hoi["subject_id"], hoi["object_id"]), pair).classes.add(
            hoi["category_id"]
        )
    pairs = propose(rng, list(known.values()), size, max(2, triplets * 64 // 100))
    candidates, box_pairs = [], []
    for index, pair in enumerate(pairs):
        skills, best = verbs[pair.label], 0.0
        for (verb, skill), luck in zip(
            skills.items(), rng.random_sample(len(skills)).tolist(), strict=False
        ):
            action = class_score(luck, verb in pair.classes, skill)
            candidates.append((action * pair.confidence, action, index, verb))
            if verb != NO_INTERACTION:
                best = max(best, action * pair.confidence)
        box_pairs.append(
            {
                "h_box": pair.human,
                "o_box": pair.thing,
                "o_label": pair.label,
                "hoi_score_inter": best,
            }
        )
    hois = [
        {
            "subject_id": i,
            "object_id": len(pairs) + i,
            "category_id": v,
            "score": s,
            "action_score": a,
        }
        for s, a, i, v in sorted(candidates, reverse=True)[:triplets]
    ]
    boxes: list[Record] = [{"bbox": pair.human, "category_id": PERSON} for pair in pairs]
    boxes += [{"bbox": pair.thing, "category_id": pair.label} for pair in pairs]
    name = truth["filename"]
    shuffled = [hois[i] for i in rng.permutation(len(hois))]
    return (
        {"filename": name, "predictions": boxes, "hoi_prediction": shuffled},
        {"filename": name, "box_pairs": box_pairs},
    )


def hico_files(instances: Record, predictions: list[Record], pairs: list[Record]) -> Record:
    """Every HICO-DET file layout. `predictions` covers the images that have any annotation."""
    labels = [COCO_NAMES.index(name) for name in instances["objects"]]
    classes = [(PERSON, labels[obj], verb) for _, obj, verb in instances["correspondence"]]
    images = [
        (n, e)
        for n, e in zip(instances["filenames"], instances["annotation"], strict=False)
        if e["hoi"]
    ]
    counts = Counter(hoi for _, entry in images for hoi in entry["hoi"])
    test_hico, kept_truth, kept_predictions = [], [], []
    for (name, entry), predicted in zip(images, predictions, strict=False):
        full = indexed_truth(name, entry, labels, None)
        boxes = [
            {"bbox": [int(v) for v in box["bbox"]], "category_id": COCO_IDS[box["category_id"]]}
            for box in full["annotations"]
        ]
        hois = [{**hoi, "category_id": hoi["category_id"] + 1} for hoi in full["hoi_annotation"]]
        test_hico.append({"file_name": name, "hoi_annotation": hois, "annotations": boxes})
        truth = indexed_truth(name, entry, labels, NO_INTERACTION)
        if truth["hoi_annotation"]:
            rest = [h for h in predicted["hoi_prediction"] if h["category_id"] != NO_INTERACTION]
            kept_truth.append(truth)
            kept_predictions.append({**predicted, "hoi_prediction": rest})
    empty = [i for i, entry in enumerate(instances["annotation"]) if not entry["hoi"]]
    return {
        "instances.json": {**instances, "empty": empty},
        "test_hico.json": test_hico,
        "preds_all.pkl": predictions,
        "gt_wo_nointer.pkl": kept_truth,
        "sum_gts_filtered.pkl": {
            c: counts[i] for i, c in enumerate(classes) if c[2] != NO_INTERACTION
        },
        "rare_triplets.pkl": [classes[i] for i in instances["rare"]],
        "non_rare_triplets.pkl": [classes[i] for i in instances["non_rare"]],
        "preds_wo_nointer.pkl": kept_predictions,
        "pair_preds.pkl": pairs,
    }


def make_hicodet(real: Record, seed: int, images: int, triplets: int, generated: bool) -> Record:
    rng = Rng(seed)
    if generated:
        instances = generate_hico_truth(rng, real, images)
    else:
        total = len(real["filenames"])
        instances = {**real, **{k: real[k][:images] for k in ("annotation", "filenames", "size")}}
        for index in range(total, images):  # past scale 1 the images repeat under new names
            instances["annotation"].append(real["annotation"][index % total])
            instances["size"].append(real["size"][index % total])
            instances["filenames"].append(f"repeat_{index + 1:08d}.jpg")
    labels = [COCO_NAMES.index(name) for name in real["objects"]]
    verbs: dict[int, dict[int, float]] = {}
    for hoi, obj, verb in real["correspondence"]:
        luck = rng.random_sample()
        skill = luck * luck if hoi in real["rare"] else 0.3 + 0.7 * luck
        verbs.setdefault(labels[obj], {})[verb] = skill
    detected = [
        detect_hico(rng, indexed_truth(name, entry, labels, None), size, verbs, triplets)
        for name, entry, size in zip(
            *(instances[k] for k in ("filenames", "annotation", "size")), strict=False
        )
        if entry["hoi"]
    ]
    predictions, pairs = [d[0] for d in detected], [d[1] for d in detected]
    for key in ("score", "action_score"):
        untie_field([(hoi, key) for image in predictions for hoi in image["hoi_prediction"]])
    untie_field([(pair, "hoi_score_inter") for image in pairs for pair in image["box_pairs"]])
    return hico_files(instances, predictions, pairs)
