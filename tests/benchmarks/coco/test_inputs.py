"""Every form of input gives the same score, and bad input a message that locates the fault."""

import copy
import gzip
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import snellen
from snellen.benchmarks.coco.tflite import prepare
from snellen.core.source import Source
from snellen.datasets.coco import read_dataset
from snellen.datasets.layouts import locate, role_of
from snellen.datasets.tflite_debug import format_image
from snellen.datasets.tflite_proto import encode_ground_truth
from tests.benchmarks.coco.scenes import (
    SIDE,
    codes,
    dataset,
    found,
    points,
    polygon,
    realistic,
    rle,
    thing,
)

TRUTH, RESULTS = realistic(images=12)
A = (0, 0, 40, 40)


@pytest.fixture(scope="module")
def clean():
    return snellen.score("coco", TRUTH, RESULTS)


def lines(rows, end="\n"):
    return "".join(json.dumps(row) + end for row in rows)


def table(header, box, delimiter=",", decimal="."):
    rows = [[r["image_id"], r["category_id"], *box(*r["bbox"]), r["score"]] for r in RESULTS]
    body = (delimiter.join(map(str, row)).replace(".", decimal) for row in rows)
    return "\r\n".join([header.replace(",", delimiter), *body])


def spelt(**how):
    return json.dumps(
        [row | {key: spell(row[key]) for key, spell in how.items()} for row in RESULTS]
    )


FILES = {
    "indented": json.dumps(RESULTS, indent=2).encode(),
    "gzip": gzip.compress(json.dumps(RESULTS).encode()),
    "lines": lines(RESULTS).encode(),
    "lines with gaps": lines(RESULTS, "\r\n\r\n").encode("utf-8-sig"),
    "utf-16": json.dumps(RESULTS).encode("utf-16"),
    "text": spelt(
        image_id=str, category_id=str, score=str, bbox=lambda b: list(map(str, b))
    ).encode(),
    "floats": spelt(image_id=float, category_id=lambda key: f"{key}.0").encode(),
    "padded ids": spelt(image_id="{:06}".format).encode(),
    "file names": spelt(image_id="{:06}.jpg".format).encode(),
    "misleading braces": json.dumps([r | {"note": ["}, {", {}, {}]} for r in RESULTS]).encode(),
    "annotation file": json.dumps(TRUTH | {"annotations": RESULTS}).encode(),
    "csv": table("image_id,category_id,x,y,w,h,score", lambda *box: box).encode(),
    "csv of a spreadsheet": (
        "Run 4\r\n" + table("Image ID,Class,X,Y,Width,Height,Score", lambda *b: b, ";", ",")
    ).encode("utf-16"),
    "csv of corners": table(
        "image_id,label,x1,y1,x2,y2,confidence", lambda x, y, w, h: (x, y, x + w, y + h)
    ).encode(),
    "csv from a corner": table("image,class,xmin,ymin,width,height,conf", lambda *b: b).encode(),
    "csv of lists": table("image_id,category_id,bbox,score", lambda *b: [f'"{list(b)}"']).encode(),
}


@pytest.mark.parametrize("form", FILES)
@pytest.mark.parametrize("piece", [64, 1 << 17])
def test_a_results_file_in_any_form(tmp_path, monkeypatch, clean, form, piece):
    monkeypatch.setattr("snellen.datasets.coco_results.PIECE_BYTES", piece)
    (tmp_path / "résultats 1").write_bytes(FILES[form])
    assert snellen.score("coco", TRUTH, tmp_path / "résultats 1").metrics == pytest.approx(
        clean.metrics
    )


def test_a_truth_with_only_what_scoring_uses(clean):
    keep = ("image_id", "category_id", "bbox")
    bare = {
        "images": [{"id": str(image["id"])} for image in TRUTH["images"]],
        "annotations": [{key: row[key] for key in keep} for row in TRUTH["annotations"]],
    }
    result = snellen.score("coco", bare, RESULTS)
    assert (result.metrics, result.signature) == (clean.metrics, clean.signature)


def test_a_changed_label_changes_the_signature(clean):
    truth = copy.deepcopy(TRUTH)
    truth["annotations"][3]["bbox"][0] += 1
    assert snellen.score("coco", truth, RESULTS).signature != clean.signature


def test_boxes_come_from_masks_with_a_warning():
    result = snellen.score("coco", dataset(thing(A)), [found([], 1, segmentation=rle(A))])
    assert result.metrics["AP"] == 1 and codes(result) == ["boxes_derived"]


def test_parts_of_one_run_join_but_two_models_do_not(tmp_path, clean):
    paths = [tmp_path / "0.json", tmp_path / "1.json"]
    for parity, path in enumerate(paths):
        path.write_text(json.dumps([row for row in RESULTS if row["image_id"] % 2 == parity]))
    assert snellen.score("coco", TRUTH, paths).metrics == clean.metrics
    with pytest.raises(snellen.InputError, match="more than one of these files"):
        snellen.score("coco", TRUTH, [paths[0], paths[0]])


def test_a_folder_must_hold_one_candidate(tmp_path, clean):
    (tmp_path / "instances.json").write_text(json.dumps(TRUTH))
    (tmp_path / "a.json").write_text(json.dumps(RESULTS))
    assert snellen.score("coco", tmp_path, tmp_path).metrics == clean.metrics
    (tmp_path / "b.jsonl").write_text(lines(RESULTS))
    with pytest.raises(snellen.InputError, match=r"a\.json, b\.jsonl"):
        snellen.score("coco", tmp_path, tmp_path)


def test_a_proto_scores_as_its_annotations_do_once_sizes_are_known(tmp_path):
    proto = tmp_path / "ground_truth.pb"
    proto.write_bytes(encode_ground_truth(prepare(read_dataset(Source.of(TRUTH, "truth")))))
    with pytest.raises(snellen.InputError, match="--image-folder"):
        snellen.score("coco", proto, RESULTS)
    (tmp_path / "images").mkdir()
    for image in TRUTH["images"]:
        Image.new("RGB", (SIDE, SIDE)).save(tmp_path / "images" / image["file_name"])
    ours = snellen.score("coco", proto, RESULTS, labels=b"???\nperson\n")
    expected = snellen.score("coco", TRUTH, RESULTS, protocol="tflite")
    assert (ours.metrics, ours.signature) == (expected.metrics, expected.signature)
    assert ours.classes["person"] == expected.classes["class 1"]
    with pytest.raises(snellen.InputError, match="lacks the sizes and crowds"):
        snellen.score("coco", proto, RESULTS, protocol="coco")


@pytest.mark.parametrize("objects", [0, 1])
def test_a_proto_is_recognised_whatever_text_its_first_bytes_spell(objects):
    """The second byte is the first record's length, which can be a space, a bracket or a brace."""
    for length in range(1, 135):
        truth = dataset(*[thing(A)] * objects)
        truth["images"][0]["file_name"] = "a" * length
        proto = encode_ground_truth(prepare(read_dataset(Source.of(truth, "truth")), True))
        assert locate(Source.of(proto, "truth"), "truth").layout == "tflite_proto"


def test_a_log_that_starts_with_adbs_progress():
    block = format_image("000001.jpg", np.array([1]), np.array([A]) / SIDE, np.ones(1))
    log = f"[ 45%] /data/local/tmp/run_eval\n{block}INFO: Num evaluation runs: 1\n"
    assert snellen.score("coco", dataset(thing(A)), log.encode()).metrics["AP"] == pytest.approx(1)


def test_an_uploaded_log_cannot_choose_its_images():
    truth = dataset(thing(A), thing(A, image=2), images=(1, 2))
    block = format_image("000001.jpg", np.array([1]), np.array([A]) / SIDE, np.ones(1))
    log = f"{block}INFO: Num evaluation runs: 1\n".encode()
    assert snellen.score("coco", truth, log, protocol="tflite").metrics["mAP"] == 1
    with pytest.raises(snellen.InputError) as caught:
        snellen.score("coco", truth, Source("run.txt", data=log, upload=True), protocol="tflite")
    assert caught.value.code == "missing_image"


@pytest.mark.parametrize("truth", ["ground_truth.pb", "ground_truth.pbtxt.gz", "instances.json.gz"])
def test_a_phones_log_gives_the_map_that_it_printed_and_its_latency(data, truth):
    log = data / "coco/expected/ssd_stdout_debug.txt.gz"
    result = snellen.score("coco", data / "coco/val2017_50" / truth, log, protocol="tflite")
    assert result.metrics["mAP"] == pytest.approx(0.149544, abs=1e-6)
    assert result.provenance["latency_ms"]["inference"]["mean"] == 2


def test_a_big_file_read_by_forks_gives_what_one_process_gives(tmp_path):
    padded = [row | {"note": "x" * (20_000_000 // len(RESULTS))} for row in RESULTS]
    (tmp_path / "truth.json").write_text(json.dumps(TRUTH))
    line = [
        sys.executable,
        "-m",
        "snellen",
        "score",
        "coco",
        "truth.json",
        "results.json",
        "--json",
    ]

    def run():
        (tmp_path / "results.json").write_text(json.dumps(padded))
        return json.loads(subprocess.run(line, cwd=tmp_path, capture_output=True).stdout)

    assert run()["metrics"] == snellen.score("coco", TRUTH, RESULTS).metrics
    padded[-2]["bbox"] = [1, 2, 3]
    assert f"record {len(padded) - 1} " in run()["errors"][0]["message"]


def second(**changes):
    good = found(A, 0.5, segmentation=rle(A), keypoints=points(A, 17))
    bad = {key: value for key, value in (good | changes).items() if value is not ...}
    return json.dumps([good, bad])


BAD = [
    ("bbox", second()[:-40], "not_json", "cut short"),
    ("bbox", "", "empty_file", "is empty"),
    ("bbox", '{"results": 1}', "not_results", "keys results"),
    (
        "bbox",
        '[{"image_id": 1, "category_id": 1, "bbox": [0,0,1,1], "score": 1}, 3]',
        "bad_record",
        "record 2",
    ),
    ("bbox", second(score=float("nan")), "bad_score", "record 2: score is NaN"),
    ("bbox", second(score="nan"), "bad_score", "record 2"),
    ("bbox", second(score=...), "missing_score", "record 2"),
    ("bbox", second(score=True), "bad_score", "record 2"),
    ("bbox", second(bbox=[0, float("nan"), 1, 1]), "bad_box", "record 2"),
    ("segm", second(bbox=[float("nan")] * 4), "bad_box", "record 2 (image 1): bbox is [NaN"),
    ("bbox", f"```json\n{second()}\n```", "not_json", "```"),
    ("bbox", second(bbox=[0, 0, 1e300, 1]), "bad_box", "record 2"),
    ("bbox", second(bbox=[1, 2, 3]), "bad_box", "[1, 2, 3] (3 values)"),
    ("bbox", second(bbox=..., segmentation=..., keypoints=...), "missing_bbox", "record 2"),
    ("bbox", second(category_id=1.5), "bad_category", "record 2"),
    ("bbox", second(category_id=10**30), "bad_category", "record 2"),
    ("bbox", second(image_id=7), "unknown_image", "record 2: image_id 7"),
    ("bbox", "\n" + lines([found(A, 1), found(A, 1, image=7)]), "unknown_image", "line 3"),
    ("bbox", "image_id,category_id,x,y,w,h,score\n1,1,0,0,a,1,1", "bad_box", "line 2: w is 'a'"),
    ("bbox", "image,x,y\n1,2,3", "bad_header", "category_id"),
    ("segm", second(segmentation=...), "missing_segmentation", "record 2"),
    (
        "segm",
        second(segmentation=rle(A) | {"counts": rle(A)["counts"][:-3]}),
        "bad_mask",
        "damaged RLE",
    ),
    ("segm", second(segmentation=rle(A) | {"counts": [5, 5]}), "bad_mask", "damaged RLE"),
    ("segm", second(segmentation=rle(A) | {"counts": ""}), "bad_mask", "damaged RLE"),
    ("segm", second(segmentation=rle(A, 100)), "wrong_mask_size", "[100, 100]"),
    ("segm", second(segmentation=[[0, 0, 1e12, 0, 5, 5]]), "bad_mask", "polygon"),
    ("keypoints", second(keypoints=[1, 2, 1]), "bad_keypoints", "has 3 numbers"),
    ("keypoints", second(keypoints=...), "missing_keypoints", "record 2"),
]
SHAPED = dataset(thing(A, segmentation=polygon(A), keypoints=points(A, 17)))


@pytest.mark.parametrize(("iou_type", "text", "code", "part"), BAD, ids=[case[2] for case in BAD])
@pytest.mark.parametrize("verb", ["score", "check"])
def test_bad_results_exit_2_with_the_file_the_record_and_the_fix(
    cli, tmp_path, verb, iou_type, text, code, part
):
    (tmp_path / "truth.json").write_text(json.dumps(SHAPED))
    (tmp_path / "bad.json").write_text(text)
    outcome = cli(
        verb,
        "coco",
        tmp_path / "truth.json",
        tmp_path / "bad.json",
        "--iou-type",
        iou_type,
        "--json",
    )
    assert (outcome.status, outcome.codes) == (2, [code])
    assert all(words in outcome.err for words in ("bad.json", part, "fix: "))


def test_check_reports_every_kind_of_fault_at_once():
    rows = [found([1, 2, 3], 1), found(A, None), found(A, 1, image=7), found([1], 1), found(A, 1)]
    with pytest.raises(snellen.InputError) as caught:
        snellen.check("coco", SHAPED, json.dumps(rows).encode())
    faults = {fault.code: fault for fault in caught.value.faults}
    assert set(faults) == {"bad_box", "missing_score", "unknown_image"}
    assert "1 more like it: record 4" in faults["bad_box"].problem
    assert faults["unknown_image"].record == "record 3"


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"images": None}, "not_coco"),
        ({"images": [{"id": 1}, {"id": "1", "width": 5, "height": 5}]}, "duplicate_image"),
        ({"images": [{"id": 1, "width": -3, "height": 5}]}, "bad_image_size"),
        ({"annotations": [thing([1, 2, 3])]}, "bad_box"),
        ({"annotations": [{"image_id": 1, "category_id": 1}]}, "missing_bbox"),
        ({"annotations": [thing(A, iscrowd=7)]}, "bad_value"),
        ({"annotations": [thing(A, area=float("nan"))]}, "bad_value"),
        ({"annotations": [thing([float("nan")] * 4)]}, "bad_box"),
        ({"categories": [{"id": 1, "name": "a"}, {"id": 1, "name": "b"}]}, "duplicate_category"),
    ],
)
def test_a_bad_truth_is_refused(change, code):
    with pytest.raises(snellen.InputError) as caught:
        snellen.score("coco", json.dumps(SHAPED | change).encode(), [])
    assert caught.value.code == code


def test_an_empty_list_of_categories_is_as_good_as_none():
    truth = dataset(thing(A), categories=())
    assert snellen.score("coco", truth, [found(A, 1)]).metrics["AP"] == 1


def test_annotations_of_unlisted_images_and_classes_are_left_out_aloud():
    truth = dataset(thing(A), thing(A, image=5), thing(A, category=9))
    result = snellen.score("coco", truth, [found(A, 1)])
    assert result.metrics["AP"] == 1 and codes(result) == ["unlisted_image", "unlisted_category"]


@pytest.mark.parametrize("width", [SIDE, None], ids=["typed", "mended"])
def test_an_lvis_truth_is_scored_by_cocos_rules_aloud(width):
    # LVIS would pass over the detection in image 2, which is not labelled for class 1.
    truth = dataset(thing(A), images=(1, 2))
    truth["images"][1] |= {"neg_category_ids": [3], "width": width}
    result = snellen.score("coco", truth, [found(A, 0.5), found(A, 0.9, image=2)])
    assert result.metrics["AP"] == 0.5 and codes(result) == ["lvis_truth"]


JUNK = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        2**70,
        1e308,
        -1e308,
        float("nan"),
        "",
        "x",
        "1",
        [],
        [[]],
        [1],
        {},
        [None] * 4,
    ]
)


def mutated(value, drawn):
    if not isinstance(value, dict | list) or not value or drawn.draw(st.integers(0, 5)) == 0:
        return drawn.draw(JUNK)
    key = drawn.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    changed = copy.copy(value)
    changed[key] = mutated(value[key], drawn)
    return changed


@given(st.data())
@settings(max_examples=400)
def test_any_damage_ends_in_a_result_or_an_input_error(drawn):
    options = drawn.draw(
        st.sampled_from(
            [{}, {"iou_type": "segm"}, {"iou_type": "keypoints"}, {"protocol": "tflite"}]
        )
    )
    output = {"boxes": [[0, 0, 9, 9], [1, 1, 5, 5]], "scores": [0.5, 0.4], "labels": [1, 2]}
    pair = [SHAPED, drawn.draw(st.sampled_from([json.loads(second()), {1: output}]))]
    side = drawn.draw(st.integers(0, 1))
    pair[side] = mutated(pair[side], drawn)
    if drawn.draw(st.booleans()) or isinstance(pair[side], str):
        pair = [json.dumps(one).encode() for one in pair]
    try:
        metrics = snellen.score("coco", *pair, **options).metrics
    except snellen.InputError as error:
        assert all(fault.fix for fault in error.faults)
    else:
        assert all(value is None or 0 <= value <= 1 for value in metrics.values())


def test_a_pickle_is_not_taken_for_a_table_of_detections():
    record = {"file_name": "a.jpg", "bbox": [0.0, 0.0, 1.0, 1.0], "score": 0.5}
    assert role_of(",".join(record)) == "predictions"
    assert role_of(pickle.dumps([record]).decode(errors="replace")) is None


@pytest.mark.parametrize("key", [2**63, 2**64 - 1, 2**128 - 1])
@pytest.mark.parametrize("oddity", [{}, {"iscrowd": None}])
def test_an_id_may_be_an_unsigned_hash_or_a_uuid(key, oddity):
    truth = dataset(thing(A), thing(A, image=key, id=key, **oddity), images=(1, key))
    results = [found(A, 0.5), found(A, 0.5, image=key)]
    output = {"boxes": [A], "scores": [0.5], "labels": [1]}
    evaluator = snellen.Evaluator("coco", truth)
    evaluator.update({1: output, np.array(key)[()]: output})
    for result in (
        snellen.score("coco", json.dumps(truth).encode(), json.dumps(results).encode()),
        snellen.score("coco", truth, [output | {"image_id": one} for one in (1, key, key)]),
        evaluator.result(),
    ):
        assert result.metrics["AP"] == pytest.approx(1) and not result.warnings


def test_an_empty_object_for_a_mask_does_not_stop_keypoints():
    truth = dataset(thing(A, keypoints=points(A, 17), segmentation={}))
    results = [found(A, 0.5, keypoints=points(A, 17), segmentation={})]
    assert snellen.score("coco", truth, results, iou_type="keypoints").metrics["AR"] == 1
