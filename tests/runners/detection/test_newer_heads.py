"""Masks, DETR, RT-DETR, the heads that are refused, and what a .tflite file says of itself."""

import base64
import zipfile

import numpy as np
import pytest

from snellen.runners.backends.card import Fit
from tests.runners.detection.models import Output, ssd_outputs, write_model
from tests.runners.detection.onnx_models import CENTRES, boxes_outputs, detr_outputs, write_configs
from tests.runners.detection.test_heads import CAT, CELLS, DOG, YOLOS, close, yolo_rows

# Mean 100 and std (400, 1, 1), as written by the generated schema of the tflite-support package.
NORMALISATION = base64.b64decode(
    "FAAAAE0wMDEMAAgAAAAAAAAABAAMAAAABAAAAAEAAAAQAAAAAAAKAAgAAAAAAAQACgAAAAQAAAABAAAAFAAAAAAA"
    "DgAMAAgAAAAAAAAABAAOAAAACAAAAEwAAAABAAAADAAAAAgADAALAAQACAAAABAAAAAAAAABCAAMAAgABAAIAAAA"
    "CAAAABQAAAADAAAAAADIQwAAgD8AAIA/AQAAAAAAyEIFAAAAaW1hZ2UAAAA="
)


def write(scene, *outputs, **options):
    write_model(scene.model, outputs, dtype="float32", **options)


def pack(scene, name, text):
    with zipfile.ZipFile(scene.model, "a") as archive:
        archive.writestr(name, text)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_mask_is_cut_to_its_box_and_taken_out_of_the_letterbox(scene, channels_last):
    # The first prototype is on everywhere, and the second on the right quarter.
    prototypes = np.full((1, 2, 8, 8), 9.0)
    prototypes[0, 1, :, :6] = -9
    weights = np.zeros((CELLS, 2))
    weights[0, 1] = weights[1, 0] = 1  # the dog's row, and the cat's
    table = Output([np.hstack([yolo_rows(), weights]).T])
    write(scene, table, Output(prototypes.transpose(0, 2, 3, 1) if channels_last else prototypes))
    assert scene.detect() == close([CAT, DOG])
    assert scene.mask_boxes == [[0, 0, 40, 20], [60, 0, 20, 40]]
    scene.write_truth(
        images=[{"id": 1, "file_name": "001.png", "width": 40, "height": 20}], annotations=[]
    )
    scene.score()
    assert scene.mask_boxes == [[0, 0, 20, 10], [30, 0, 10, 20]]  # at the truth's size
    assert scene.detect("--head", "yolov8") and "segmentation" not in scene.rows[0]


def test_torchvisions_outputs_are_known_by_their_names_in_a_tflite_file_too(scene):
    write(scene, *(Output([one.value], one.name) for one in boxes_outputs()))
    assert scene.detect() == [CAT, DOG]


def test_masks_cannot_be_scored_without_a_head_that_has_them(scene):
    outcome = scene.score("--iou-type", "segm")
    assert outcome.status == 2 and not scene.output.exists()


@pytest.mark.parametrize("named", [True, False])
def test_detr_takes_a_softmax_without_its_last_class(scene, named):
    logits, boxes = detr_outputs()
    if not named:
        logits, boxes = Output(logits.value - 1), Output(boxes.value)
    write(scene, boxes, logits)
    scene.labels.write_text("cat\ndog")
    assert scene.detect() == close([CAT, DOG])


def test_a_sigmoid_gives_the_best_pairs_of_query_and_class(scene):
    # Odds of 3, 1, 1/3 and 1/9 are scores of 0.75, 0.5, 0.25 and 0.1.
    write(scene, Output(np.log([[[3, 1], [1 / 9, 1 / 3]]]), "logits"), detr_outputs()[1])
    write_configs(scene.root, "rt_detr")
    scene.labels = None
    both = [CAT, (2, CAT[1], 0.5)]
    assert scene.detect() == close(both)  # as many as there are queries
    assert scene.detect("--max-detections", 3) == close([*both, (2, DOG[1], 0.25)])


@pytest.mark.parametrize(
    ("row", "activation"), [([-1, 0, 5], "softmax"), ([-3, -4, -2], "sigmoid"), ([3, -1, 0], None)]
)
def test_where_labels_fit_both_the_logits_of_noise_decide(scene, row, activation):
    write(scene, Output([[row, row]], "logits"), detr_outputs()[1])
    outcome = scene.run()  # the labels are ???, cat and dog
    if activation is None:
        assert "--activation" in outcome.err
        outcome, activation = scene.run("--activation", "sigmoid"), "sigmoid"
    assert outcome.json["provenance"]["head"]["activation"] == activation


@pytest.mark.parametrize("tails", [[[0.75, 0], [0.5, 1]], [[0.75, 0.1], [0.1, 0.5]]])
def test_rt_detrs_centres_are_not_taken_for_corners(scene, tails):
    rows = np.zeros((1, 300, 6))
    rows[0, :2] = np.hstack([CENTRES, tails])
    write(scene, Output(rows))
    assert scene.detect() == close([CAT, DOG])  # and the image was stretched
    assert "--head rt-detr" in scene.run("--head", "yolo-nms").err


def test_a_finished_row_of_one_class_is_no_oriented_box(scene):
    write(scene, Output([[[0, 8, 16, 16, 0.75, 0]] + [[0] * 6] * 299]))
    scene.labels.write_text("cat")
    assert scene.detect() == [CAT]


def test_rt_detr_suppresses_nothing(scene):
    rows = np.zeros((1, 300, 7))
    rows[0, :2] = [*CENTRES[0], 0.75, 0, 0]
    write(scene, Output(rows))
    scene.labels.write_text("cat\ndog\nbird")
    assert scene.detect() == close([CAT, CAT])


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([(4 + 2 + 51, CELLS)], "pose"),
        ([(3 * CELLS, 5 + 2 + 51)], "pose"),
        ([(300, 6 + 51)], "pose"),
        ([(4 + 3 + 1, CELLS)], "oriented-box"),
        ([(300, 8)], "oriented-box"),
        ([(2034, 3), (2034, 4)], "MediaPipe"),
        ([(896, 16), (896, 1)], "MediaPipe"),
    ],
)
def test_other_heads_are_refused_by_name(scene, shapes, words):
    write(scene, *(Output(np.zeros((1, *shape))) for shape in shapes))
    outcome = scene.run()
    assert outcome.codes == ["bad_model"] and words in outcome.err


def test_boxes_that_were_never_decoded_are_refused(scene):
    rows = np.zeros((1, CELLS, 4 + 2))
    rows[0, 0] = [0.5, 0.5, np.log(0.5), np.log(3), 0.9, 0.8]  # half a cell wide and three high
    write(scene, Output(rows))
    outcome = scene.run()
    assert outcome.codes == ["bad_output"] and "YOLOX" in outcome.err


@pytest.mark.parametrize(("task", "words"), [("pose", "pose"), ("obb", "oriented-box")])
def test_the_metadatas_task_is_refused_whatever_the_shape(scene, task, words):
    write(scene, *YOLOS["v8"])
    pack(scene, "temp_meta.txt", str({"task": task, "names": {0: "cat", 1: "dog"}}))
    assert words in scene.run().err


def test_the_reported_pose_model(cli, data, tmp_path, monkeypatch):
    monkeypatch.chdir(data / "reports/yolo-pose-or-obb-head")
    given = "model.tflite", "images", "--labels", "labels.txt", "--truth", "truth.json"
    outcome = cli("run", "tflite", *given, "-o", tmp_path / "out.json")
    assert outcome.status == 2 and "pose (keypoint)" in outcome.err


@pytest.mark.parametrize("file", ["temp_meta.txt", "meta.txt"])
def test_older_ultralytics_files_hold_a_printed_dict(scene, file):
    write(scene, *YOLOS["v8"])
    pack(scene, file, str({"stride": 32, "half": False, "names": {0: "dog", 1: "cat"}}))
    scene.labels = None
    scene.score()
    assert [row["category_id"] for row in scene.rows[:2]] == [2, 1]


def test_a_line_of_question_marks_is_no_class(scene):
    pack(scene, "labelmap.txt", "cat\n???\n")
    scene.labels = None
    assert scene.detect() == [CAT]


def test_normalisation_comes_from_the_metadata(scene):
    write(scene, *ssd_outputs(gain=0.5).values(), metadata=NORMALISATION)
    assert scene.detect()[0][2] == pytest.approx(0.75 + 0.5 * (200 - 100) / 400)
    for kept in range(0, len(NORMALISATION) - 40, 12):
        write(scene, *ssd_outputs().values(), metadata=NORMALISATION[:kept])
        assert scene.detect() == [CAT, DOG]


@pytest.mark.parametrize(
    ("fit", "image", "size"),
    [
        (Fit(800, (1333, 1333)), (640, 480), (1066, 800)),
        (Fit(800, (1333, 1333)), (200, 640), (417, 1333)),
        (Fit(512, (864, 864), 16), (640, 480), (672, 512)),
        (Fit(None, (480, 480)), (640, 427), (480, 320)),
        (Fit(), (7, 5), (7, 5)),
    ],
)
def test_sizes_that_follow_the_image(fit, image, size):
    assert fit.size(*image) == size
