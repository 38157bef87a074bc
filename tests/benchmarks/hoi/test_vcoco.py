"""V-COCO's rules on values that can be worked out by hand, its files, and bad ones."""

import collections
import json
import math
import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings

import snellen
from snellen.benchmarks.hoi.vcoco.detections import to_upload
from snellen.core.source import Source
from snellen.formats import pickle_batches
from tests.benchmarks.hoi.cases import (
    BIKE,
    FAR,
    LEFT,
    RIGHT,
    codes,
    loaded,
    near,
    path_of,
    refusal,
    saved,
)
from tests.mutations import damaged_value

CASE = "vcoco-hand"
TRUTH = path_of(CASE, "vcoco_test.json")
INSTANCES = "instances_vcoco_all_2014.json"
ROLE1 = near(loaded(CASE, "expected.json")["role_scenario_1"]["map"])
NO_BOX = [math.nan] * 4


def action(name, role, done, thing):
    people = {"image_id": [1], "ann_id": [1], "label": [done], "role_object_id": [1, thing]}
    return {"action_name": name, "role_name": ["agent", role], **people}


# One labelled person rides and holds a bicycle, and looks at something out of sight.
ACTIONS = [
    action("ride", "instr", 1, 2),
    action("hold", "obj", 1, 2),
    action("look", "obj", 1, 0),
    action("eat", "obj", 0, 0),
]
SCENE = {
    "images": [{"id": 1, "width": 640, "height": 480}],
    "categories": [{"id": 1}, {"id": 2}],
    "annotations": [
        {"id": key, "image_id": 1, "category_id": kind, "bbox": [x1, y1, x2 - x1 + 1, y2 - y1 + 1]}
        for key, (kind, (x1, y1, x2, y2)) in enumerate([(1, LEFT), (2, BIKE), (1, RIGHT)], 1)
    ],
}


def diagnose(*detections, **options):
    records = [{"image_id": 1, "person_box": person, **keys} for person, keys in detections]
    return snellen.diagnose("vcoco", ACTIONS, records, instances=SCENE, **options)


@pytest.mark.parametrize(("box", "first"), [(NO_BOX, 1), ([0] * 4, 1), (BIKE, 0)])
def test_an_unseen_object_needs_an_empty_box_only_in_scenario_1(box, first):
    metrics = diagnose((LEFT, {"look_obj": [*box, 0.9]})).metrics
    assert (metrics["role1"], metrics["role2"]) == pytest.approx((first / 3, 1 / 3))


def test_a_prediction_nearest_an_unlabelled_person_is_ignored_however_far():
    barely = [235, 100, 400, 400]
    result = diagnose((barely, {"ride_instr": [*BIKE, 0.9]}), (LEFT, {"ride_instr": [*BIKE, 0.5]}))
    assert (result.classes["ride_instr"], result.metrics["errors.ignored"]) == (1, 1)


def test_an_action_that_nobody_does_leaves_the_mean_with_a_warning():
    result = diagnose((LEFT, {"ride_agent": 0.9, "eat_agent": 0.8}))
    assert result.metrics["agent"] == pytest.approx(1 / 3)
    assert "empty_classes" in codes(result)


def test_a_wrong_verb_on_a_true_pair_is_an_action_error_unless_as_published():
    eating = (LEFT, {"eat_obj": [*BIKE, 0.9]})
    corrected, published = diagnose(eating).metrics, diagnose(eating, as_published=True).metrics
    assert (corrected["errors.action"], corrected["errors.association"]) == (1, 0)
    assert (published["errors.action"], published["errors.association"]) == (0, 1)
    assert corrected["fix.action"] == pytest.approx(1 / 3)


def test_only_the_best_predictions_can_be_mended():
    detections = ([0, 300, 9, 309], {"eat_obj": [*FAR, 0.9]}), (LEFT, {"eat_obj": [*BIKE, 0.5]})
    assert diagnose(*detections, candidate_limit=1).metrics["errors.missed_truth"] == 3
    assert diagnose(*detections, candidate_limit=0).metrics["errors.missed_truth"] == 2


def test_a_pair_counts_once_however_many_verbs_it_has_unless_as_published():
    pairs = [{"image_id": 1, "box_pairs": [{"h_box": [LEFT], "o_box": np.array([BIKE])}]}]
    assert diagnose(pairs=pairs).metrics["pair.precision"] == 1
    assert diagnose(pairs=pairs, as_published=True).metrics["pair.precision"] == 2


def test_action_map_ranks_by_the_verb_scores():
    detection = (LEFT, {"ride_instr": [*BIKE, 0.9]})
    verbs = [
        {"image_id": 1, "person_box": LEFT, "ride_instr": [*BIKE, 0.2], "hold_obj": [*BIKE, 0.1]}
    ]
    assert diagnose(detection).metrics["action_map"] is None
    assert diagnose(detection, action_scores=verbs).metrics["action_map"] == pytest.approx(2 / 3)


def test_upts_absent_keys_are_predictions_with_score_zero():
    class CacheTemplate(collections.defaultdict):
        pass

    record = CacheTemplate(list, image_id=1, person_box=LEFT, ride_agent=0.9)
    metrics = snellen.score("vcoco", ACTIONS, [record], instances=SCENE).metrics
    assert (metrics["agent"], metrics["role1"], metrics["role2"]) == pytest.approx((1, 0, 1 / 3))
    assert len(record) == 3
    plain = snellen.score("vcoco", ACTIONS, [dict(record)], instances=SCENE)
    assert plain.metrics["agent"] == pytest.approx(1 / 3)
    assert "missing_keys" in codes(plain)


def test_scg_names_the_record_class_in_main():
    data = b"\x80\x02]c__main__\nCacheTemplate\n)R"
    data += b"(Vimage_id\nK\x01Vperson_box\n](K\nK\nK1KmeVride_agent\nK\x01ua."
    assert snellen.score("vcoco", ACTIONS, data, instances=SCENE).metrics["agent"] == 1


def test_an_images_arrays_equal_its_records():
    records = loaded(CASE, "detections.pkl")
    arrays = [
        {key: np.array([r[key] for r in records if r["image_id"] == image]) for key in records[0]}
        | {"image_id": image}
        for image in (30, 20, 10)
    ]
    assert (
        snellen.score("vcoco", TRUTH, arrays).metrics
        == snellen.score("vcoco", TRUTH, records).metrics
    )
    assert refusal("vcoco", TRUTH, arrays + arrays[:1]).code == "duplicate_image"
    arrays[0]["hold_obj"] = arrays[0]["hold_obj"][1:]
    assert refusal("vcoco", TRUTH, arrays).code == "unequal_lengths"


def test_the_published_folder_is_read_and_the_split_chosen(tmp_path):
    data, detections = tmp_path / "v-coco" / "data", path_of(CASE, "detections.pkl")
    saved(data / "vcoco" / "vcoco_test.json", loaded(CASE, "vcoco_test.json"))
    saved(data / "vcoco" / "vcoco_val.json", loaded(CASE, "vcoco_test.json")[:1])
    assert "--instances" in str(refusal("vcoco", data, detections))
    shutil.copy(path_of(CASE, INSTANCES), data)
    for truth in (data.parent, data, data / "vcoco" / "vcoco_test.json"):
        assert snellen.score("vcoco", truth, detections).metrics["role1"] == ROLE1
    assert list(snellen.score("vcoco", data, detections, split="val").classes) == ["hold_obj"]
    (data / "splits").mkdir()
    (data / "splits" / "vcoco_test.ids").write_text("10\n20\n")
    assert refusal("vcoco", data, detections).code == "wrong_split"


def test_another_splits_detections_are_refused():
    records = [r | {"image_id": r["image_id"] + 1} for r in loaded(CASE, "detections.pkl")]
    assert refusal("vcoco", TRUTH, records).code == "wrong_split"


def test_absent_and_unknown_images_are_counted():
    result = snellen.score("vcoco", TRUTH, path_of(CASE, "detections.pkl"))
    said = {warning.code: warning.message for warning in result.warnings}
    assert said["images_without_predictions"] == "1 image of the truth has no predictions: 40."
    assert said["images_not_in_truth"].endswith("1 image that the truth does not have: 50.")


def test_an_image_that_was_written_twice_is_named():
    records = loaded(CASE, "detections.pkl")
    image = records[0]["image_id"]
    again = [record for record in records if record["image_id"] == image]
    said = {
        one.code: one.message for one in snellen.score("vcoco", TRUTH, records + again).warnings
    }
    assert f"1 image twice ({image})" in said["repeated_detections"]
    key = next(key for key in again[-1] if key.endswith("_agent"))
    again[-1] = again[-1] | {key: 0.123}
    for other in (records, records + again):
        assert "repeated_detections" not in codes(snellen.score("vcoco", TRUTH, other))


def test_every_fault_is_reported_with_its_record():
    records = loaded(CASE, "detections.pkl")
    records[1]["hold_obj"], records[2]["hit_agent"] = [1, 2, 3, 4], math.inf
    error = refusal("vcoco", TRUTH, records)
    assert [(one.code, one.record) for one in error.faults] == [
        ("not_finite", "record 3"),
        ("bad_box", "record 2"),
    ]


def test_a_role_that_points_to_a_dropped_annotation_is_refused():
    scene = json.loads(json.dumps(SCENE))
    scene["annotations"][1]["ignore"] = 1
    assert refusal("vcoco", ACTIONS, [], instances=scene).code == "unknown_annotation"


def test_boxes_with_width_and_height_are_named_as_the_cause():
    def sized(box):
        return [box[0], box[1], box[2] - box[0], box[3] - box[1], *box[4:]]

    records = [
        {key: sized(value) if isinstance(value, list) else value for key, value in record.items()}
        for record in loaded("vcoco-dense", "detections.pkl")
    ]
    result = snellen.score("vcoco", path_of("vcoco-dense", "vcoco_test.json"), records)
    assert any("like x, y, width, height" in warning.message for warning in result.warnings)


FILES = {
    "truth": loaded(CASE, "vcoco_test.json"),
    "detections": loaded(CASE, "detections.pkl")[:3],
    "instances": loaded(CASE, INSTANCES) | {"categories": None},
    "pairs": loaded(CASE, "pair_preds.pkl"),
}


@settings(max_examples=200)
@given(damaged_value(FILES))
def test_damaged_records_end_in_a_result_or_an_input_error(files):
    if isinstance(files, dict) and files.keys() == FILES.keys():
        sources = {name: Source(name, data=json.dumps(v).encode()) for name, v in files.items()}
        with suppress(snellen.InputError):
            result = snellen.diagnose(
                "vcoco", sources.pop("truth"), sources.pop("detections"), **sources
            )
            assert 0 <= result.metrics["agent"] <= 1


def test_the_ids_file_in_place_of_the_labels_is_named():
    with pytest.raises(snellen.InputError, match="only lists a split's images"):
        snellen.score("vcoco", path_of(CASE, "vcoco_test.ids"), path_of(CASE, "detections.pkl"))


@pytest.mark.parametrize("shape", [(0,), (0, 4)])
def test_the_first_images_arrays_may_be_empty(shape):
    keys = {"person_box": [LEFT], "hold_obj": [[*BIKE, 0.9]]}
    full = {"image_id": 20} | {key: np.array(value) for key, value in keys.items()}
    empty = {"image_id": 10, "person_box": np.zeros(shape), "hold_obj": np.array([])}
    expected = snellen.score("vcoco", TRUTH, [full]).metrics
    assert snellen.score("vcoco", TRUTH, [empty, full]).metrics == expected


def test_images_without_verb_scores_are_counted():
    records = loaded(CASE, "detections.pkl")
    for verbs, warned in ((records, False), ([r for r in records if r["image_id"] != 10], True)):
        result = snellen.diagnose("vcoco", TRUTH, records, action_scores=verbs)
        assert ("images_without_verb_scores" in codes(result)) == warned


def test_the_labels_of_another_split_than_the_one_asked_for_are_refused():
    assert (
        refusal("vcoco", TRUTH, loaded(CASE, "detections.pkl"), split="val").code == "wrong_split"
    )


def test_an_upload_is_held_to_the_same_checks_as_its_files():
    records = loaded(CASE, "detections.pkl")
    with pytest.raises(snellen.InputError, match="an earlier file has too"):
        to_upload([Source.of(records, "one"), Source.of(records, "other")])
    misspelt = [{key.replace("hold_obj", "hold_instr"): r[key] for key in r} for r in records]
    upload = Source("upload", data=to_upload([Source.of(misspelt, "one")]), upload=True)
    said = {one.code: one.message for one in snellen.score("vcoco", TRUTH, upload).warnings}
    assert "hold_obj" in said["missing_keys"]


@pytest.mark.parametrize(
    ("labels", "authors"),
    [
        ([{"file_name": "COCO_val2014_000000000139.jpg", "hoi_annotation": []}], "QPIC"),
        ({"annotations": [{"boxes_h": [], "file_name": "COCO_1"}], "action_to_object": []}, "UPT"),
    ],
)
def test_labels_converted_for_training_are_named_and_not_sent_to_hicodet(tmp_path, labels, authors):
    truth = saved(tmp_path / "test_vcoco.json", labels)
    message = str(refusal("vcoco", truth, path_of(CASE, "detections.pkl")))
    assert authors in message and "vcoco_test.json" in message and "name the bench" not in message


def many_detections(count):
    """Detections of the one image, each with lists of its own. The last one is the hit."""
    records = [
        {"image_id": 1, "person_box": list(FAR), "ride_instr": [*BIKE, 0.9], "ride_agent": 0.9}
        for _ in range(count - 1)
    ]
    return [*records, {"image_id": 1, "person_box": list(LEFT), "ride_instr": [*BIKE, 0.5]}]


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("reused", [None, "record", "list"])
def test_a_long_pickle_scores_as_its_records_do(tmp_path, monkeypatch, protocol, reused):
    monkeypatch.setattr(pickle_batches, "_LARGE", 0)
    records = many_detections(3001)
    if reused == "record":  # long after its batch was emptied
        records[2500] = records[0]
    if reused == "list":
        records[2500]["ride_instr"] = records[0]["ride_instr"]
    path = saved(tmp_path / "detections.pkl", records, protocol)
    result = snellen.score("vcoco", ACTIONS, path, instances=SCENE)
    assert result.classes["ride_instr"] == pytest.approx(1 / 3001)
    assert result.metrics == snellen.score("vcoco", ACTIONS, records, instances=SCENE).metrics
    assert "missing_keys" in codes(result)


@pytest.mark.parametrize("case", ["vcoco-200", "vcoco-upt"])
def test_a_golden_pickle_gives_the_same_in_batches(case, monkeypatch):
    files = path_of(case, "vcoco_test.json"), path_of(case, "detections.pkl")
    whole = snellen.score("vcoco", *files)
    monkeypatch.setattr(pickle_batches, "_LARGE", 0)
    batched = snellen.score("vcoco", *files)
    assert (batched.metrics, batched.warnings) == (whole.metrics, whole.warnings)


def test_a_fault_late_in_a_long_pickle_is_named_by_its_place_in_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(pickle_batches, "_LARGE", 0)
    records = many_detections(2500)
    records[2344]["person_box"] = [1, 2]
    path = saved(tmp_path / "detections.pkl", records)
    assert "record 2345" in str(refusal("vcoco", ACTIONS, path, instances=SCENE))
