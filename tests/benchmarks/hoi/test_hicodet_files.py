"""HICO-DET's files in every layout, and what is said of bad ones."""

import copy
import json
import pickle
import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings

import snellen
from snellen.benchmarks.hoi.hico import classes
from snellen.core.source import Source
from snellen.datasets.coco_classes import COCO_IDS
from tests.benchmarks.hoi.cases import codes, loaded, near, path_of, refusal, saved
from tests.forms import zipped
from tests.mutations import damaged_bytes, damaged_value

CASE = "hico-hand"
TRUTH = path_of(CASE, "test_hico.json")
MAP = near(loaded(CASE, "expected.json")["qpic"]["map"])


@pytest.fixture
def records():
    return loaded(CASE, "preds_all.pkl")


def score(predictions, truth=TRUTH, **options):
    return snellen.score("hicodet", truth, predictions, **options)


def renumbered(records, objects=lambda kind: kind, verbs=lambda verb: verb):
    records = json.loads(json.dumps(records))
    for record in records:
        for box in record["predictions"]:
            box["category_id"] = objects(box["category_id"])
        for triplet in record["hoi_prediction"]:
            triplet["category_id"] = verbs(triplet["category_id"])
    return records


def with_boxes(records, change):
    return [
        r | {"predictions": [box | {"bbox": change(*box["bbox"])} for box in r["predictions"]]}
        for r in records
    ]


def unnamed(records):
    return [{key: value for key, value in r.items() if key != "filename"} for r in records]


def as_arrays(record):
    def column(key, field):
        boxes = record["predictions"]
        return np.array([boxes[one[key]][field] for one in record["hoi_prediction"]])

    return {
        "filename": record["filename"],
        "boxes_h": column("subject_id", "bbox"),
        "boxes_o": column("object_id", "bbox"),
        "object": column("object_id", "category_id"),
        "verb": np.array([one["category_id"] for one in record["hoi_prediction"]]),
        "score": np.array([one["score"] for one in record["hoi_prediction"]]),
    }


def test_ppdm_json_has_the_ids_of_test_hico(records, tmp_path):
    ppdm = renumbered(records, lambda kind: f"{COCO_IDS[kind]}\n", lambda verb: verb + 1)
    for record in ppdm:
        record["file_name"] = record.pop("filename")
    assert score(saved(tmp_path / "best_predictions.json", ppdm)).metrics["map"] == MAP


def test_cdns_results_file_holds_predictions_and_truth(tmp_path):
    truth, records = (loaded("hico-numpy", f"{name}_wo_nointer.pkl") for name in ("gt", "preds"))
    printed = str({"preds": unnamed(records), "gts": truth})
    assert "np.float32(" in printed
    path = saved(tmp_path / "results.json", printed)
    assert score(path, path).metrics["map"] == near(
        loaded("hico-numpy", "expected.json")["standard"]["map"]
    )


def test_gen_vlkt_gives_classes_and_no_objects(records):
    for record in records:
        for one in record["hoi_prediction"]:
            kind = record["predictions"][one["object_id"]]["category_id"]
            one["category_id"] = int(classes.class_of(kind, one["category_id"]))
        record["predictions"] = [{"bbox": box["bbox"]} for box in record["predictions"]]
    assert score(records).metrics["map"] == MAP


def test_arrays_and_loaded_objects_score_alike_and_stay_unchanged(records):
    truth, before = loaded(CASE, "instances.json"), copy.deepcopy(records)
    assert score(list(map(as_arrays, records)), truth).metrics["map"] == MAP
    assert score(records, truth).metrics["map"] == MAP
    assert (records, truth) == (before, loaded(CASE, "instances.json"))


def test_images_join_on_their_names_in_any_order_and_spelling(records):
    for record in records:
        record["filename"] = "test2015\\" + record["filename"].removesuffix(".jpg")
    assert score(records[::-1]).metrics["map"] == MAP


def test_records_without_names_join_by_position_only_at_equal_length(records):
    result = score(unnamed(records))
    assert result.metrics["map"] == MAP
    assert "joined_by_position" in codes(result)
    assert refusal("hicodet", TRUTH, unnamed(records)[:3]).code == "missing_image_id"


def test_several_files_are_one_model_and_may_not_overlap(records, tmp_path):
    parts = [saved(tmp_path / f"rank{n}.pkl", records[n::2]) for n in range(2)]
    assert score(parts).metrics["map"] == MAP
    assert refusal("hicodet", TRUTH, [parts[0], parts[0]]).code == "duplicate_image"


def test_diag_hois_folder_serves_as_truth_predictions_and_pairs(tmp_path):
    for path in path_of(CASE, "gt_wo_nointer.pkl").parent.glob("*.pkl"):
        if path.name != "preds_all.pkl":
            shutil.copy(path, tmp_path)
    metrics = snellen.diagnose("hicodet", tmp_path, tmp_path, pairs=tmp_path).metrics
    assert metrics["map"] == near(loaded(CASE, "expected.json")["standard"]["map"])
    assert metrics["pair.predicted"] == 22


def test_a_folder_of_several_candidates_is_refused_with_their_names():
    error = refusal("hicodet", TRUTH, TRUTH.parent)
    assert error.code == "ambiguous"
    assert "preds_all.pkl, preds_wo_nointer.pkl" in str(error)


@pytest.mark.parametrize(
    ("objects", "verbs", "option"),
    [
        (COCO_IDS.__getitem__, int, {"object_ids": "coco91"}),
        (int, lambda verb: verb + 1, {"verb_ids": "1-based"}),
        (
            lambda kind: sorted(classes.OBJECTS).index(classes.OBJECTS[kind]),
            int,
            {"object_ids": "alphabetical"},
        ),
    ],
)
def test_another_id_space_is_refused_with_the_option_that_reads_it(records, objects, verbs, option):
    changed = renumbered(records, objects, verbs)
    error = refusal("hicodet", TRUTH, changed)
    assert error.code == "wrong_id_space"
    assert all(f"--{k.replace('_', '-')} {v}" in error.faults[0].fix for k, v in option.items())
    assert score(changed, **option).metrics["map"] == MAP


def test_every_fault_is_reported_at_once_with_its_record(records):
    first, second = records[0]["hoi_prediction"], records[1]["hoi_prediction"]
    first[1]["object_id"], first[2]["score"], second[0]["category_id"] = 99, float("nan"), "ride"
    records[2]["predictions"][0]["bbox"] = [1, 2, 3]
    error = refusal("hicodet", TRUTH, records)
    assert {one.code for one in error.faults} == {
        "index_out_of_range",
        "not_finite",
        "bad_number",
        "bad_box",
    }
    assert "every_type.jpg, hoi_prediction[1]: object_id is 99" in str(error)


@pytest.mark.parametrize("verb", [-1, 117, 700])
def test_a_verb_out_of_range_is_refused(records, verb):
    records[0]["hoi_prediction"][0]["category_id"] = verb
    assert refusal("hicodet", TRUTH, records).code == "wrong_id_space"


def test_another_split_exits_2(records, cli, tmp_path):
    train = [
        record | {"filename": f"HICO_train2015_{n:08d}.jpg"} for n, record in enumerate(records)
    ]
    outcome = cli("check", "hicodet", TRUTH, saved(tmp_path / "train.pkl", train), "--json")
    assert (outcome.status, outcome.codes) == (2, ["wrong_split"])


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (pickle.dumps([np.random.default_rng]), "unsafe_pickle"),
        (b"MATLAB 5.0 MAT-file", "wrong_format"),
        (zipped({"results/data.pkl": pickle.dumps([])}), "wrong_format"),
        (b'{"format": "snellen-hicodet", "version": 2}', "newer_format"),
        (b"[1]", "bad_record"),
    ],
)
def test_other_files_are_refused_with_the_cause(data, code):
    assert refusal("hicodet", TRUTH, data).code == code


def test_a_small_pickle_cannot_stand_for_vast_data(records):
    record = records[0] | {"hoi_prediction": records[0]["hoi_prediction"][:1] * 50_000}
    assert refusal("hicodet", TRUTH, pickle.dumps([record] * 50_000)).code == "too_large"
    nest = [0]
    for _ in range(60):
        nest = [nest, nest, nest, nest]
    records[0]["predictions"][0]["bbox"] = records[0]["hoi_prediction"][0]["score"] = nest
    assert "a nested list" in str(refusal("hicodet", TRUTH, pickle.dumps(records)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x1, y1, x2, y2: [x1 / 640, y1 / 480, x2 / 640, y2 / 480], "fractions"),
        (lambda x1, y1, x2, y2: [x1, y1, x2 - x1, y2 - y1], "like x, y, width, height"),
        (lambda x1, y1, x2, y2: [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1], "centre x"),
        (lambda *box: [edge * 2 for edge in box], "original image's size"),
    ],
)
def test_a_near_zero_score_names_its_cause(change, cause):
    records = with_boxes(loaded("hico-numpy", "preds_all.pkl"), change)
    result = score(records, path_of("hico-numpy", "test_hico.json"))
    code = "near_zero" if "original image" in cause else "likely_misread"
    assert any(one.code == code and cause in one.message for one in result.warnings)


def test_no_predictions_score_zero_and_are_reported():
    result = snellen.diagnose("hicodet", TRUTH, [])
    assert result.metrics["map"] == result.metrics["fix.action"] == 0
    assert {"images_without_predictions", "near_zero"} <= codes(result)


FILES = {
    "truth": loaded(CASE, "test_hico.json")[:2],
    "predictions": loaded(CASE, "preds_all.pkl")[:2],
    "pairs": loaded(CASE, "pair_preds.pkl")[:2],
    "subsets": {"unseen": [18, "ride horse", [0, 1, 36]]},
}
INSTANCES = loaded(CASE, "instances.json")
PARALLEL = FILES | {
    "truth": {key: INSTANCES[key][:2] for key in ("annotation", "filenames", "rare")},
    "predictions": json.loads(
        json.dumps(list(map(as_arrays, FILES["predictions"])), default=np.ndarray.tolist)
    ),
}


@settings(max_examples=200)
@given(damaged_value(FILES) | damaged_value(PARALLEL))
def test_damaged_records_end_in_a_result_or_an_input_error(files):
    if isinstance(files, dict) and files.keys() == FILES.keys():
        sources = {name: Source(name, data=json.dumps(v).encode()) for name, v in files.items()}
        with suppress(snellen.InputError):
            result = snellen.diagnose(
                "hicodet", sources.pop("truth"), sources.pop("predictions"), **sources
            )
            assert 0 <= result.metrics["map"] <= 1


@given(damaged_bytes(path_of(CASE, "preds_all.pkl").read_bytes()))
def test_damaged_pickles_end_in_a_result_or_an_input_error(data):
    with suppress(snellen.InputError):
        assert 0 <= score(data).metrics["map"] <= 1


def outcome(predictions):
    try:
        return score(predictions).metrics
    except snellen.InputError as error:
        return [(fault.code, fault.problem) for fault in error.faults]


@pytest.mark.parametrize(
    "change",
    [
        lambda records: None,
        lambda records: records[2].update(predictions=[]),
        lambda records: records[1]["predictions"][0].update(bbox=[1, 2, 30, 40]),
        lambda records: records[1]["predictions"][0].update(bbox=[1.0, 2.0, 3.0]),
        lambda records: records[1]["predictions"][0].update(category_id="0\n"),
        lambda records: records[1]["hoi_prediction"][0].update(subject_id=300),
        lambda records: records[1]["hoi_prediction"][0].update(score=float("nan")),
        lambda records: records[1]["hoi_prediction"][0].update(note=1),
        lambda records: records[1]["hoi_prediction"][0].pop("score"),
        lambda records: [box["bbox"].pop() for one in records for box in one["predictions"]],
        lambda records: [box.update(bbox=1.5) for one in records for box in one["predictions"]],
    ],
)
def test_a_pickle_read_as_tables_gives_what_its_records_give(change, tmp_path):
    records = json.loads(json.dumps(loaded("hico-200", "preds_all.pkl")))
    names = [record["filename"] for record in loaded(CASE, "preds_all.pkl")]
    records = [one | {"filename": name} for one, name in zip(records, names, strict=False)]
    change(records)
    (tmp_path / "tables.pkl").write_bytes(pickle.dumps(records, 4))
    assert outcome(tmp_path / "tables.pkl") == outcome(records)


def test_predictions_filtered_for_diag_hoi_warn_under_a_protocol_that_scores_no_interaction():
    truth = path_of("hico-200", "test_hico.json")
    filtered = path_of("hico-200", "preds_wo_nointer.pkl")
    assert "lacks_no_interaction" in codes(score(filtered, truth))
    assert "lacks_no_interaction" not in codes(score(filtered, truth, protocol="diag-hoi"))
    assert not codes(score(path_of("hico-200", "preds_all.pkl"), truth))


def test_a_pair_file_in_place_of_the_triplets_is_named():
    with pytest.raises(snellen.InputError, match="give it with --pairs"):
        score(path_of(CASE, "pair_preds.pkl"))


def test_a_rare_list_in_other_ids_is_warned_of(records):
    rare = np.flatnonzero(classes.RARE)
    swapped = [(0, int(classes.VERB_OF[one]), int(classes.OBJECT_OF[one])) for one in rare]
    said = {
        one.code: one.message
        for one in snellen.score("hicodet", TRUTH, records, rare=swapped).warnings
    }
    assert said["unknown_classes"].startswith("<rare>: its 138 items name only 2 classes")
    assert "unknown_classes" not in codes(snellen.score("hicodet", TRUTH, records, rare=rare))


def test_options_that_would_have_no_effect_are_refused(records):
    assert "also give --pair-nms" in str(refusal("hicodet", TRUTH, records, pair_nms_threshold=0.5))
    pair = {"filename": "a", "boxes_h": [[1, 1, 9, 9]], "boxes_o": [[5, 5, 20, 20]], "hoi": [18]}
    error = refusal("hicodet", [pair], [pair | {"score": [1]}], verb_ids="1-based")
    assert "from 0 to 599" in str(error)
