"""Each layout of predictions, and how it is joined to the truth."""

import json
import zipfile

import numpy as np
import pytest

import snellen
from snellen.core.source import Source
from tests.datasets.exports import BOXES, CAT, DOG, YOLO, detections, voc_object, voc_xml, write

COCO = {
    "images": [
        {"id": key, "file_name": name, "width": 200, "height": 100}
        for key, name in ((1, "val/0.jpg"), (2, "val/1.jpg"))
    ],
    "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}, {"id": 3, "name": "TV"}],
    "annotations": [],
}
RUNS = {
    "save_txt": {"predict/labels/a.txt": f"{CAT} 0.9\n{DOG} 0.8\n", "predict/labels/b.txt": ""},
    "tracked": {"a.txt": f"{CAT} 0.9 1\n{DOG} 0.8 2\n"},
    "polygons": {"a.txt": "0 .2 .2 .3 .3 .25 .6 0.9\n1 .5 .5 1 .5 1 1 .6 .9 .5 .7 0.8"},
    "pixels": {"a.txt": "0 0.9 40 20 60 60\n1 0.8 100 50 200 100"},
    "pixels with the score last": {"a.txt": "0 40 20 60 60 0.9\n1 100 50 200 100 0.8"},
    "fractions with the score first": {"a.txt": "0 0.9 .2 .2 .3 .6\n1 0.8 .5 .5 1 1"},
    "centres with the score first": {"a.txt": "0 0.9 .25 .4 .1 .4\n1 0.8 .75 .75 .5 .5"},
    "a note beside them": {"a.txt": f"{CAT} 0.9\n{DOG} 0.8", "README.txt": "Run 3"},
    "names": {"a.txt": "Cat 0.9 40 20 60 60\ndog\t0.8\t100\t50\t200\t100\r\n"},
    "its own classes.txt": {
        "classes.txt": "dog\ncat",
        "a.txt": "1 0.9 40 20 60 60\n0 0.8 100 50 200 100",
    },
    "a file a class": {
        "comp4_det_test_cat.txt": "a 0.9 40 20 60 60",
        "comp4_det_test_dog.txt": "a 0.8 100 50 200 100",
    },
}


@pytest.fixture
def yolo(tmp_path):
    return write(tmp_path / "set", YOLO)


def record(image, category, **more):
    return {"image_id": image, "category_id": category, "bbox": BOXES[0], "score": 0.5, **more}


def refusal(*arguments, **options):
    with pytest.raises(snellen.InputError) as caught:
        detections(*arguments, **options)
    return caught.value


@pytest.mark.parametrize("form", ["folder", "upload", "listed"])
@pytest.mark.parametrize("layout", RUNS)
def test_every_layout_gives_the_same_detections(tmp_path, yolo, layout, form):
    if form == "upload":
        paths = [
            Source(
                "run.zip", data=write(tmp_path / "run.zip", RUNS[layout]).read_bytes(), upload=True
            )
        ]
    else:
        run = write(tmp_path / "run", RUNS[layout])
        paths = [run] if form == "folder" else sorted(run.rglob("*.txt"))
    found, classes, codes = detections(yolo, *paths)
    assert (classes, found.found.score.tolist(), codes) == (["cat", "dog"], [0.9, 0.8], [])
    assert found.pixel_boxes() == pytest.approx(np.array(BOXES))
    assert found.found.image.tolist() == [0, 0]


def test_nothing_beside_an_upload_is_read(tmp_path, yolo):
    run = write(tmp_path / "run", RUNS["its own classes.txt"])
    assert detections(yolo, Source("a.txt", path=run / "a.txt", upload=True))[1] == ["dog", "cat"]


def test_an_empty_file_shows_that_an_image_was_run(tmp_path, yolo):
    assert detections(yolo, write(tmp_path / "one", {"a.txt": f"{CAT} 0.9"}))[0].seen.tolist() == [
        True,
        False,
    ]
    found, _, _ = detections(yolo, write(tmp_path / "none", {"a.txt": "", "b.txt": "\n"}))
    assert (len(found.found), found.seen.tolist()) == (0, [True, True])


def test_box_format_overrides_the_layouts_own(tmp_path, yolo):
    run = write(tmp_path / "run", {"a.txt": "traffic light 0.9 40 20 20 40"})
    found, _, _ = detections(yolo, run, box_format="xywh")
    assert found.pixel_boxes().tolist() == BOXES[:1]
    assert found.other_classes == {2: "traffic light"}


def test_polygons_and_poses_are_scaled_to_their_image(tmp_path):
    square = "0 .1 .1 .2 .1 .2 .5 .1 .5"
    truth = write(tmp_path / "seg", YOLO | {"labels/val/a.txt": square})
    run = write(tmp_path / "masks", {"a.txt": f"{square} 0.9"})
    assert snellen.score("coco", truth, run, iou_type="segm").metrics["AP"] == pytest.approx(1)
    pose = {
        "data.yaml": YOLO["data.yaml"] + "kpt_shape: [2, 3]",
        "labels/val/a.txt": f"{CAT} .25 .5 2 0 0 0",
    }
    truth = write(tmp_path / "pose", YOLO | pose)
    run = write(tmp_path / "poses", {"a.txt": f"{CAT} .25 .5 .7 .1 .1 .2 0.9"})
    found, _, _ = detections(truth, run, iou_type="keypoints")
    assert found.found.keypoints.tolist() == [[[50, 50, 0.7], [20, 10, 0.2]]]
    assert detections(truth, run)[0].pixel_boxes() == pytest.approx(np.array(BOXES[:1]))


@pytest.mark.parametrize(
    "text",
    [CAT, f"{CAT} 3", "0 .2 .2 .3 .3 .25 .6", CAT + " .5 .5 .9" * 17],
    ids=["box", "track", "polygon", "pose"],
)
def test_rows_without_a_score_are_refused_and_save_conf_is_named(tmp_path, yolo, text):
    error = refusal(yolo, write(tmp_path / "run", {"a.txt": text}))
    assert (error.code, "a.txt, line 1" in str(error), "save_conf" in str(error)) == (
        "missing_score",
        True,
        True,
    )


def test_a_file_of_another_image_or_two_runs_in_one_folder_are_refused(tmp_path, yolo):
    assert "c is not in the truth" in str(
        refusal(yolo, write(tmp_path / "x", {"c.txt": f"{CAT} 0.9"}))
    )
    twice = write(tmp_path / "runs", {"one/a.txt": f"{CAT} 0.9", "two/a.txt": f"{CAT} 0.8"})
    assert "one run's files" in str(refusal(yolo, twice))


def test_the_json_of_a_run_comes_before_its_text_files(tmp_path, yolo):
    files = {"labels/a.txt": CAT, "predictions.json": json.dumps([record("a", 0)])}
    assert detections(yolo, write(tmp_path / "val", files))[1] == ["cat"]


@pytest.mark.parametrize(
    ("ids", "options", "classes", "codes"),
    [
        ((0, 1), {}, ["cat", "dog"], ["classes_counted"]),
        ((1, 2), {}, ["cat", "dog"], ["classes_counted"]),
        ((2,), {}, ["dog"], ["classes_counted"]),
        ((1,), {"class_offset": 0}, ["dog"], []),
        ((1,), {"class_offset": -1}, ["cat"], []),
    ],
)
def test_ultralytics_classes_count_from_where_the_ids_allow(yolo, ids, options, classes, codes):
    content = json.dumps([record("a", key) for key in ids]).encode()
    assert detections(yolo, content, **options)[1:] == (classes, codes)


def test_ids_that_allow_two_readings_are_refused(yolo):
    error = refusal(yolo, [record("a", 1)])
    assert error.code == "ambiguous_classes"
    assert "--class-offset 0 if they count from 0, or --class-offset -1 if" in str(error)


def test_indices_count_the_classes_of_a_coco_truth_and_say_so(tmp_path):
    run = write(tmp_path, {"0.txt": f"{CAT} 0.9\n{DOG} 0.8"})
    found, classes, codes = detections(COCO, run)
    assert (found.found.image.tolist(), classes, codes) == (
        [0, 0],
        ["cat", "dog"],
        ["classes_counted"],
    )
    assert detections(COCO, run, class_offset=2)[1:] == (["dog", "TV"], [])


def test_labels_name_bare_indices(tmp_path):
    truth = write(
        tmp_path / "voc",
        {"a.xml": voc_xml(*(voc_object(n, (1, 1, 9, 9)) for n in ("cat", "sofa")))},
    )
    run = write(tmp_path / "run", {"a.txt": f"{CAT} 0.9\n{DOG} 0.8"})
    assert "--labels" in str(refusal(truth, run))
    for names in (b"couch\ncat\n", b"val: x\nnames: [sofa, cat]"):
        assert detections(truth, run, labels=names)[1:] == (["sofa", "cat"], [])
    assert refusal(truth, run, labels=b"cat").code == "bad_labels"


def test_a_records_file_name_outranks_its_id():
    # The stem 1 is the truth's image 2.
    found, _, codes = detections(
        COCO, [record(1, 1, file_name="1.jpg"), record(0, 1, file_name="0.PNG")]
    )
    assert (found.found.image.tolist(), codes) == ([1, 0], ["matched_by_name"])
    found, _, codes = detections(COCO, [record(1, 1, file_name="0.jpg"), record(2, 1)])
    assert (found.found.image.tolist(), codes) == ([0, 1], [])
    strange = [record(1, 1, file_name="0.jpg"), record(2, 1, file_name="other.jpg")]
    assert "other.jpg is not in the truth" in str(refusal(COCO, strange))


def test_a_name_far_into_a_long_file_is_not_missed():
    rows = [record(1, 1)] * 4000 + [record(1, 1, file_name="1.jpg")]
    assert detections(COCO, json.dumps(rows).encode())[0].found.image[-2:].tolist() == [0, 1]


def test_a_whole_coco_file_is_joined_by_its_own_tables():
    own = {
        "images": [{"id": 1, "file_name": "1.jpg"}, {"id": 2, "file_name": "0.jpg"}],
        "categories": [{"id": 1, "name": "tvmonitor"}, {"id": 2, "name": "bird"}],
        "annotations": [record(1, 1), record(1, 2)],
    }
    for form in (own, json.dumps(own).encode()):
        found, classes, codes = detections(COCO, form)
        assert (found.found.image.tolist(), classes) == ([1, 1], ["TV", None])
        assert (codes, found.seen.tolist()) == (
            ["matched_by_name", "classes_matched_by_name"],
            [True, True],
        )
    assert "(bird)" in next(
        w.message for w in snellen.check("coco", COCO, own) if w.code == "unknown_category"
    )


def test_names_that_share_nothing_with_the_truth_leave_the_numbers_with_a_warning():
    found, classes, codes = detections(
        COCO, [record(2, 2, file_name="x.jpg", category_name="LABEL_2")]
    )
    assert (found.found.image.tolist(), classes, codes) == (
        [1],
        ["dog"],
        ["names_not_in_truth"] * 2,
    )


def test_a_small_archive_of_endless_rows_is_refused_before_it_is_parsed(tmp_path, yolo):
    with zipfile.ZipFile(tmp_path / "run.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", "0 0 0 0 0 0\n" * 500_000)
    assert refusal(yolo, tmp_path / "run.zip").code == "too_large"


def test_pooled_classes_need_no_labels(tmp_path):
    objects = [voc_object(name, (40, 20, 60, 60)) for name in ("cat", "dog")]
    truth = write(tmp_path / "voc", {"a.xml": voc_xml(objects[0]), "b.xml": voc_xml(objects[1])})
    run = write(tmp_path / "run", {"a.txt": f"{CAT} 0.9", "b.txt": f"{CAT} 0.9"})
    assert snellen.score("coco", truth, run, class_agnostic=True).metrics["AP"] == pytest.approx(1)


def test_a_whole_percentage_is_a_score_and_no_tracks_id(tmp_path, yolo):
    found, _, _ = detections(yolo, write(tmp_path / "run", {"a.txt": f"{CAT} 90\n{DOG} 80.5"}))
    assert found.found.score.tolist() == [90, 80.5]


@pytest.mark.parametrize(
    ("names", "numbers", "lines"),
    [
        (["30", "50"], (30, 50), None),
        (["1", "2"], (1, 2), None),
        (["1", "0"], (0, 1), None),
        (["30 km", "50 km"], (1, 0), "50 km\n30 km"),
        (["cat", "dog"], (0, 1), "???\ncat\ndog"),
        (["cat", "dog"], (1, 2), "__background__\ncat\ndog"),
        (["cat", "dog"], (1, 0), "names:\n  0: dog\n  1: cat"),
        (["0", "1"], (0, 1), "cat\ndog"),
    ],
)
def test_numbers_in_text_files_find_their_classes(tmp_path, names, numbers, lines):
    truth = write(tmp_path / "set", YOLO | {"data.yaml": f"val: images/val\nnames: {names}"})
    run = write(tmp_path / "run", {"a.txt": "".join(f"{n} 0.9 40 20 60 60\n" for n in numbers)})
    options = {"labels": write(tmp_path, {"names": lines}) / "names"} if lines else {}
    assert detections(truth, run, **options)[1] == names


def test_a_class_called_none_is_no_background_line(tmp_path):
    truth = write(tmp_path, YOLO | {"data.yaml": "val: images/val\nnames: [none, helmet]"})
    run = [{"image_id": "a", "category_id": n, "bbox": BOXES[0], "score": 1} for n in (1, 2)]
    assert detections(truth, run, labels=["none", "helmet"])[1] == ["none", "helmet"]


@pytest.mark.parametrize("form", ["text", "text and labels", "json from 0", "json from 1"])
def test_roboflows_heading_is_not_a_class(tmp_path, form):
    categories = [
        {"id": key, "name": name, "supercategory": "cat" if key else "none"}
        for key, name in enumerate(["cat", "cat", "dog"])
    ]
    run = write(tmp_path, {"0.txt": f"{CAT} 0.9\n{DOG} 0.8"})
    if form.startswith("json"):
        ids = (int(form[-1]), int(form[-1]) + 1)
        run = [{"image_id": "0.jpg", "category_id": n, "bbox": BOXES[0], "score": 1} for n in ids]
    options = {"labels": ["cat", "dog"]} if "labels" in form else {}
    found, _, _ = detections(COCO | {"categories": categories}, run, **options)
    assert found.reading.categories(found.found.category, [0, 1, 2]).tolist() == [1, 2]


def test_numeric_stems_are_used_where_only_they_fit_every_image():
    run = [{"image_id": n, "category_id": 3, "bbox": BOXES[0], "score": 1} for n in (0, 1)]
    found, _, codes = detections(COCO, run)
    assert (found.found.image.tolist(), codes) == ([0, 1], ["matched_by_name"])


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"z.txt": f"{CAT} 0.9"}, "--split"),
        ({"a.txt": f"{CAT} 0.9", "z.txt": f"{CAT} 0.9"}, "add any image that is missing"),
        ({"cat.txt": "a 0.9 40 20 60 60"}, "comp4_det_test_CLASS.txt"),
    ],
)
def test_the_fix_for_an_unknown_image_fits_its_cause(tmp_path, yolo, files, advice):
    with pytest.raises(snellen.InputError, match=advice):
        detections(yolo, write(tmp_path / "run", files))


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@pytest.mark.parametrize("points", ["", " .2 .2", " .2 .2 .3 .6"])
def test_an_outline_of_under_three_points_is_a_false_detection(tmp_path, iou_type, points):
    cat, dog = "0 .5 .1 .9 .1 .9 .4", "1 .5 .5 1 .5 1 1 .5 1"
    truth = write(tmp_path / "set", YOLO | {"labels/val/a.txt": f"{cat}\n{dog}"})
    run = write(tmp_path / "run", {"a.txt": f"0{points} 0.9\r\n{cat} 0.8\r\n{dog} 0.7\r\n"})
    assert snellen.score("coco", truth, run, iou_type=iou_type).metrics["AP"] == 0.75


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("image_id,file_name,category_id,category_name", "1,1.jpg,1,tv"),
        ("image_id,filename,class_id,class", "1,1.jpg,1,tv"),
        ("file_name,class_name", "1,tv"),
        ("image,label", "1.jpg,tv"),
    ],
)
def test_a_tables_names_outrank_its_numbers(header, cells):
    table = f"{header},score,x,y,w,h\n{cells},0.9,1,1,9,9".encode()
    found, classes, _ = detections(COCO, table)
    assert (found.found.image.tolist(), classes) == ([1], ["TV"])


def test_names_in_columns_outrank_their_numbers():
    columns = {"image_id": [1], "category_id": [1], "bbox": BOXES[:1], "score": [0.9]}
    found, classes, _ = detections(
        COCO, columns | {"file_name": ["1.jpg"], "category_name": ["tv"]}
    )
    assert (found.found.image.tolist(), classes) == ([1], ["TV"])


def test_two_runs_without_a_truth_take_their_class_names_from_a_label_file(cli, tmp_path):
    write(tmp_path, {"old/a.txt": f"{CAT} 0.9", "new/a.txt": f"{CAT} 0.9", "names": "cat\ndog"})
    outcome = cli("signoff", tmp_path / "old", tmp_path / "new", "--labels", tmp_path / "names")
    assert outcome.status == 0


@pytest.mark.parametrize(
    "shape",
    [CAT, "0 .2 .2 .3 .2 .3 .6 .2 .6", CAT + " .25 .4 .9" * 17, CAT + " .25 .4 .9 .22 .5 .8"],
    ids=["box", "polygon", "pose", "another skeleton"],
)
def test_a_tracks_id_may_follow_the_score_of_any_shape(tmp_path, yolo, shape):
    run = write(tmp_path / "run", {"a.txt": f"{shape} 0.9 1\n{shape} 0.8 2"})
    found, _, _ = detections(yolo, run)
    assert found.found.score.tolist() == [0.9, 0.8]
    assert found.pixel_boxes() == pytest.approx(np.array([BOXES[0]] * 2))


def test_rows_that_start_with_their_box_are_not_blamed_on_save_conf(tmp_path, yolo):
    text = str(refusal(yolo, write(tmp_path / "run", {"a.txt": "40.5 20 60 60 0.9 2"})))
    assert ("start each row with its class" in text, "save_conf" in text) == (True, False)


def test_the_name_column_of_ultralytics_tables_outranks_their_class():
    table = b"xmin,ymin,xmax,ymax,confidence,class,name,image\n1,1,9,9,0.9,1,tv,1.jpg"
    assert detections(COCO, table)[1] == ["TV"]
