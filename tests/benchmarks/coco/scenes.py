"""Small COCO inputs, written out or drawn at random, and pycocotools' verdict on them."""

import contextlib
import copy
import io

import numpy as np
from hypothesis import strategies as st
from pycocotools import mask as codec
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SIDE = 200


def thing(box, category=1, image=1, **more):
    return {"image_id": image, "category_id": category, "bbox": list(box), **more}


def found(box, score, category=1, image=1, **more):
    return thing(box, category, image, score=score, **more)


def dataset(*things, images=(1,), categories=(1, 2, 3)):
    return {
        "info": {},
        "images": [
            {"id": key, "file_name": f"{key:0>6}.jpg", "width": SIDE, "height": SIDE}
            for key in images
        ],
        "categories": [{"id": key, "name": f"class {key}"} for key in categories],
        "annotations": [
            {"id": number, "iscrowd": 0, "area": one["bbox"][2] * one["bbox"][3], **one}
            for number, one in enumerate(things, 1)
        ],
    }


def rle(box, side=SIDE):
    x, y, width, height = map(int, box)
    mask = np.zeros((side, side), np.uint8, order="F")
    mask[y : y + height, x : x + width] = 1
    return {"size": [side, side], "counts": codec.encode(mask)["counts"].decode()}


def polygon(box):
    x, y, width, height = box
    return [[x, y, x + width, y, x + width, y + height, x + width / 4, y + height]]


def points(box, labelled):
    x, y, width, height = box
    return [
        v
        for k in range(17)
        for v in (x + width * k / 16, y + height * (k % 3) / 2, 2 * (k < labelled))
    ]


# A coarse lattice, so that overlaps tie, meet thresholds exactly, and straddle the size limits.
_BOXES = st.tuples(
    *[st.sampled_from([0, 4, 8, 16])] * 2, *[st.sampled_from([24, 32, 40, 96, 104])] * 2
)
_TIED = st.sampled_from([0.2, 0.5, 0.5, 0.9])


@st.composite
def scenes(draw, iou_type="bbox", tied=True):
    """A truth and results with ties, crowds, empty images and classes on one side only."""
    images = draw(st.lists(st.integers(1, 120), min_size=1, max_size=4, unique=True))
    place = st.tuples(_BOXES, st.sampled_from([1, 1, 1, 2, 3]), st.sampled_from(images))
    things, results = [], []
    for box, category, image in draw(st.lists(place, max_size=12)):
        one = thing(box, category, image, iscrowd=draw(st.sampled_from([0, 0, 0, 1])))
        if iou_type == "segm":
            one["segmentation"] = rle(box) if one["iscrowd"] else polygon(box)
        if iou_type == "keypoints":
            labelled = draw(st.sampled_from([0, 5, 17]))
            one |= {"keypoints": points(box, labelled), "num_keypoints": labelled}
        things.append(one)
    boxed = iou_type == "bbox" or draw(st.booleans())
    places = draw(st.lists(place, min_size=1, max_size=24))
    ranks = draw(st.permutations(range(len(places))))
    for rank, (box, category, image) in zip(ranks, places, strict=True):
        one = found(box, draw(_TIED) if tied else (rank + 1) / 32, category, image)
        one |= {"segmentation": rle(box)} if iou_type == "segm" else {}
        one |= {"keypoints": points(box, 17)} if iou_type == "keypoints" else {}
        results.append(one if boxed else {key: one[key] for key in one if key != "bbox"})
    return dataset(*things, images=images), results


def pycocotools_evaluation(truth, results, iou_type="bbox", caps=None):
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = copy.deepcopy(truth)
        labels.createIndex()
        evaluation = COCOeval(labels, labels.loadRes(copy.deepcopy(results)), iou_type)
        evaluation.params.maxDets = caps or evaluation.params.maxDets
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation


def realistic(seed=0, images=40, categories=(1, 2, 3, 4)):
    """A mediocre detector with errors of every type, and no ties."""
    rng = np.random.default_rng(seed)

    def box():
        size = rng.uniform(15, 80, 2)
        return np.concatenate([rng.uniform(0, SIDE - size), size])

    things, results = [], []
    for image in range(1, images + 1):
        for _ in range(rng.integers(1, 6)):
            true, category = box(), int(rng.choice(categories))
            things.append(thing(true.tolist(), category, image))
            for _ in range(rng.integers(0, 3)):
                near = true + rng.normal(0, rng.choice([0.03, 0.04, 0.2]), 4) * true[[2, 3, 2, 3]]
                label = category if rng.random() < 0.8 else int(rng.choice(categories))
                results.append(found(np.abs(near).tolist(), rng.random(), label, image))
        results.append(found(box().tolist(), rng.random() / 2, int(rng.choice(categories)), image))
    return dataset(*things, images=range(1, images + 1), categories=categories), results


def codes(result):
    return [notice.code for notice in result.warnings]


def message(result, code):
    (text,) = (notice.message for notice in result.warnings if notice.code == code)
    return text
