"""The ONNX backend, on small models that are built here."""

import json
import math

import numpy as np
import onnx
import pytest

from tests.runners.detection.models import Output, ssd_outputs, write_image
from tests.runners.detection.onnx_models import (
    CENTRES,
    boxes_outputs,
    detr_outputs,
    write_boxes_model,
    write_configs,
    write_onnx,
)
from tests.runners.detection.test_heads import CAT, DOG, YOLOS, close

OPEN = ("batch", "channels", "height", "width")


@pytest.fixture
def scene(scene):
    scene.model, scene.labels = scene.root / "model/model.onnx", None
    return scene


def red_seen(scene, *options):
    """The mean red of the input, worked back from the cat's score of 6e^r / (6e^r + 2)."""
    score = scene.detect(*options)[0][2]
    return math.log(score / (1 - score) / 3)


def test_a_model_with_its_names_needs_nothing_else(scene):
    write_boxes_model(scene.model)
    outcome = scene.score()
    assert outcome.json["metrics"]["AP"] == pytest.approx(1) and outcome.codes == []
    made = outcome.json["provenance"]
    assert (made["provider"], made["head"]["name"]) == ("CPUExecutionProvider", "boxes")
    assert made["categories"] == {"1": "cat", "2": "dog"}


@pytest.mark.parametrize("kind", [kind for kind in YOLOS if "quantised" not in kind])
def test_yolo_heads_work_on_this_backend_too(scene, kind):
    write_onnx(scene.model, YOLOS[kind], metadata={"names": {0: "cat", 1: "dog"}})
    assert scene.detect() == close([CAT, DOG])


def test_an_ssd_works_on_this_backend_too(scene):
    write_onnx(scene.model, ssd_outputs().values(), (1, 32, 32, 3), "uint8")
    assert scene.detect() == [CAT, DOG] and scene.run().codes == ["box_order_assumed", "no_labels"]


def test_the_folder_stands_for_its_one_model(scene):
    scene.model = write_boxes_model(scene.model).parent
    assert scene.detect() == [CAT, DOG]
    write_boxes_model(scene.model / "int8.onnx")
    assert "int8.onnx, model.onnx" in scene.run().err


@pytest.mark.parametrize(
    ("processor", "red"),
    [
        ({}, (200 / 255 - 0.485) / 0.229),
        ({"do_normalize": False}, 200 / 255),
        ({"image_mean": [0.5, 0, 0], "image_std": 2}, (200 / 255 - 0.5) / 2),
        ({"do_rescale": False, "image_mean": 199, "image_std": 1}, 1),
    ],
)
def test_the_processors_normalisation_is_followed(scene, processor, red):
    write_onnx(scene.model, detr_outputs(gain=1))
    write_configs(scene.model.parent, **processor)
    assert red_seen(scene) == pytest.approx(red, abs=1e-4)
    assert red_seen(scene, "--mean", 100, "--std", 50) == pytest.approx(2, abs=1e-4)


def test_configs_are_found_above_an_onnx_folder(scene):
    scene.model = write_onnx(scene.root / "model/onnx/model.onnx", detr_outputs())
    write_configs(scene.root / "model", names=("dog", "cat"))
    assert scene.score().codes != ["no_labels"] and scene.rows[0]["category_id"] == 2


def test_preprocessing_that_is_assumed_is_said(scene):
    write_onnx(scene.model, detr_outputs(), metadata={"names": ["cat", "dog"]})
    assert scene.run().codes == ["preprocessing_assumed"]
    assert scene.run("--std", 255).codes == []


@pytest.mark.parametrize("processor", [{"do_center_crop": True}, {"size": "big"}, {"resample": 1}])
def test_preprocessing_that_cannot_be_followed_is_refused(scene, processor):
    write_onnx(scene.model, detr_outputs())
    write_configs(scene.model.parent, **processor)
    outcome = scene.run()
    assert outcome.status == 2 and "preprocessor_config.json" in outcome.err


def test_an_open_size_comes_from_the_processor_or_the_option(scene):
    write_onnx(scene.model, detr_outputs(), OPEN, inputs=[("pixel_mask", "int64", (1, 64, 64))])
    scene.labels = scene.root / "labels.txt"
    scene.labels.write_text("cat\ndog")
    assert "--input-size" in scene.run().err
    assert (
        scene.run("--input-size", "48x16").json["provenance"]["input"] == "float32 [1, 3, 16, 48]"
    )
    write_configs(scene.model.parent, size={"shortest_edge": 20, "longest_edge": 30})
    assert scene.detect() == close([CAT, DOG])


def test_boxes_are_taken_out_of_the_processors_padding(scene):
    # The 80x40 image fills the top half of the input, and the padding is zero.
    write_onnx(scene.model, detr_outputs(gain=1), OPEN)
    size, pad = {"max_height": 32, "max_width": 32}, {"height": 32, "width": 32}
    write_configs(scene.model.parent, size=size, pad_size=pad, do_normalize=False)
    assert scene.detect()[0][1] == [0, 0, 40, 40]
    assert red_seen(scene) == pytest.approx(100 / 255, abs=1e-4)


def test_torchvisions_export_gets_each_image_at_its_own_size(scene):
    write_onnx(scene.model, boxes_outputs(gain=0.255), (3, "height", "width"))
    assert scene.detect() == close([(1, [0, 0, 16, 16], 0.95), (2, [16, 0, 16, 32], 0.5)])


def test_batched_boxes_in_pixels_are_no_ssd(scene):
    outputs = [Output([one.value], one.name, dtype=one.dtype) for one in boxes_outputs()]
    write_onnx(
        scene.model, outputs, dtype="float16", inputs=[("orig_target_sizes", "int64", (1, 2))]
    )
    assert scene.detect() == [CAT, DOG]


def test_a_model_that_finds_nothing_gives_an_empty_list(scene):
    outputs = [Output(np.zeros((0, 4))), Output([], dtype="int64"), Output([])]
    write_onnx(scene.model, outputs)
    assert scene.detect() == []


def test_mask_rcnns_masks_are_kept(scene):
    masks = np.zeros((2, 1, 32, 32))
    masks[0, 0, :16, :16] = masks[1, 0, :, 16:] = 0.9
    write_onnx(scene.model, [*boxes_outputs(), Output(masks)])
    scene.run()
    assert scene.mask_boxes == [CAT[1], DOG[1]]


@pytest.mark.parametrize(
    ("lines", "labels", "codes"),
    [
        ("background\ncat\ndog", (1, 2), []),
        ("cat\ndog", (1, 2), []),  # 2 is past the names, so they count from 1
        ("cat\ndog", (0, 1), []),
        ("cat\ndog\nbird", (1, 2), ["labels_from_one"]),
    ],
)
def test_labels_count_from_zero_or_one_as_the_run_shows(scene, lines, labels, codes):
    write_onnx(scene.model, boxes_outputs(labels=labels))
    scene.labels = scene.root / "labels.txt"
    scene.labels.write_text(lines)
    outcome = scene.score()
    assert outcome.json["metrics"]["AP"] == pytest.approx(1) and outcome.codes == codes


def test_a_models_own_names_are_numbered_as_it_counts(scene):
    write_onnx(scene.model, boxes_outputs(labels=(1, 1)), metadata={"names": ["cat", "dog"]})
    assert not scene.score().codes and {row["category_id"] for row in scene.rows} == {2}


@pytest.mark.parametrize("filler", [0, -1])
def test_rows_that_only_fill_an_output_are_no_detections(scene, filler):
    boxes = Output([[[0, 0, 16, 16], [16, 0, 32, 32], [filler] * 4]], "boxes")
    labels = Output([[1, 2, filler]], "labels", dtype="int64")
    write_onnx(scene.model, [boxes, labels, Output([[0.75, 0.5, filler]], "scores")])
    scene.labels = scene.root / "labels.txt"
    scene.labels.write_text("cat\ndog")
    assert scene.detect() == [CAT, DOG]


def test_the_path_of_the_training_set_does_not_decide_the_head(scene):
    rows = np.zeros((1, 300, 7))
    rows[0, :2] = np.hstack([CENTRES, [[0.75, 0, 0], [0, 0.5, 0]]])
    about = "Ultralytics best model trained on /data/yolo_pets/data.yaml"
    metadata = {"names": ["cat", "dog", "bird"], "task": "detect", "description": about}
    write_onnx(scene.model, [Output(rows)], metadata=metadata)
    provenance = scene.run().json["provenance"]
    assert provenance["head"]["name"] == "rt-detr" and not provenance["preprocessing"]["letterbox"]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("side", "cells"), [(128, 32), (64, 8)])
def test_prototypes_are_read_along_the_right_axis(scene, channels_last, side, cells):
    prototypes = np.full((1, 32, cells, cells), -9.0)
    prototypes[0, 5, :, : cells // 2] = 9  # the left half
    table = np.zeros((1, 4 + 1 + 32, 21 * (side // 32) ** 2))
    table[0, :5, 0], table[0, 5 + 5, 0] = (0.5, 0.5, 1, 1, 0.9), 1
    order = (0, 2, 3, 1) if channels_last else (0, 1, 2, 3)
    shape = np.take([1, 3, side, side], order).tolist()
    outputs = [Output(table), Output(prototypes.transpose(order))]
    write_onnx(scene.model, outputs, shape, metadata={"names": ["cat"]})
    assert scene.detect() and scene.mask_boxes == [[0, 0, 40, 40]]


def test_a_second_score_is_never_rounded_to_a_class(scene):
    write_onnx(scene.model, [Output([[[0, 0, 16, 16, 0.75, 0.4]] * 10])])
    assert "not whole numbers" in scene.run().err


def test_rt_detr_is_not_normalised_unless_its_processor_says_so(scene):
    write_onnx(scene.model, detr_outputs())
    write_configs(scene.model.parent, "rt_detr", ("cat", "dog", "bird"))
    preprocessing = scene.run().json["provenance"]["preprocessing"]
    assert (preprocessing["mean"], preprocessing["std"]) == ([0], [255])


def test_a_config_without_names_still_tells_the_kind_of_model(scene):
    write_onnx(scene.model, detr_outputs())
    (scene.model.parent / "config.json").write_text('{"model_type": "detr"}')
    assert scene.detect() == close([CAT, DOG])


def test_centres_are_known_among_rows_that_could_be_corners(scene):
    rows = np.full((1, 300, 6), [0.1, 0.1, 0.2, 0.2, 0.001, 0])
    rows[0, :5, 4], rows[0, 4, :4] = 0.9, CENTRES[1]
    write_onnx(scene.model, [Output(rows)])
    assert scene.run().json["provenance"]["head"]["name"] == "rt-detr"


def test_an_offset_that_leaves_too_few_names_says_so(scene):
    write_onnx(scene.model, YOLOS["v8"], metadata={"names": ["cat", "dog"]})
    assert "names 1 class from line 1 on, but the model has 2" in scene.run("--class-offset", 1).err


def test_classes_without_names_follow_a_truth_only_if_their_numbers_agree(scene):
    write_onnx(scene.model, YOLOS["v8"])
    scene.write_truth(cat=0, dog=7)
    outcome = scene.score()
    assert outcome.json["metrics"]["AP"] == pytest.approx(1) and outcome.codes == ["no_labels"]
    scene.write_truth(categories=[{"id": key, "name": f"c{key}"} for key in (1, 2, 3)])
    assert scene.score().codes == ["bad_labels"]


def test_an_absent_provider_is_an_error(scene):
    write_boxes_model(scene.model)
    outcome = scene.run("--provider", "cuda")
    assert outcome.codes == ["no_provider"] and "cpu" in outcome.err and not scene.output.exists()
    assert scene.run("--provider", "CPUExecutionProvider").status == 0


def test_a_provider_that_takes_nothing_is_an_error(scene):
    onnxruntime = pytest.importorskip("onnxruntime")
    if "AzureExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs a provider that is installed but runs no operator")
    write_boxes_model(scene.model)
    assert "takes no part" in scene.run("--provider", "azure").err


@pytest.mark.parametrize("option", ["--delegate=gpu", "--device=cuda", "--batch-size=2"])
def test_another_backends_option_is_refused(scene, option):
    write_boxes_model(scene.model)
    outcome = scene.run(option)
    assert outcome.status == 2 and "is not for an .onnx model" in outcome.err


@pytest.mark.parametrize(
    ("outputs", "options", "words"),
    [
        (boxes_outputs()[:2], {}, "no known detection head"),
        (boxes_outputs(), {"inputs": [("input_ids", "int64", (1, "n"))]}, "input_ids int64 [1, ?]"),
        (boxes_outputs(), {"shape": (8, 3, 32, 32)}, "not one colour image"),
    ],
)
def test_a_refusal_lists_the_inputs_and_outputs(scene, outputs, options, words):
    write_onnx(scene.model, outputs, **options)
    outcome = scene.run()
    assert outcome.codes == ["bad_model"] and words in outcome.err
    assert "inputs: images float32" in outcome.err and "boxes float32 [2, 4]" in outcome.err


@pytest.mark.parametrize("content", [b"", b"\x08\x07junk", b"version https://git-lfs.x/spec/v1"])
def test_a_damaged_model_is_refused(scene, content):
    write_boxes_model(scene.model).write_bytes(content)
    assert scene.run().codes == ["bad_model"]


def test_metadata_is_never_run(scene):
    trace = scene.root / "ran"
    write_onnx(scene.model, boxes_outputs(), metadata={"names": f"open({str(trace)!r}, 'w')"})
    assert scene.run().status == 0 and not trace.exists()


def test_weights_in_another_file_enter_the_hash(scene):
    hashes = set()
    for score in (0.5, 0.25):
        model = onnx.load(write_boxes_model(scene.model, scores=(score, 0.5)))
        scene.model.with_name("w.data").unlink(missing_ok=True)
        onnx.save(
            model, scene.model, save_as_external_data=True, location="w.data", size_threshold=0
        )
        hashes.add((scene.model.read_bytes(), scene.run().json["provenance"]["model_sha256"]))
    assert len({content for content, _ in hashes}) == 1 and len(hashes) == 2


def test_processes_give_the_same_file(scene):
    write_boxes_model(scene.model, gain=0.1)
    for number in range(4, 20):
        write_image(scene.images / f"{number:03}.png", colour=(number, 0, 0))
    scene.run()
    alone = json.loads(scene.output.read_text())
    assert scene.run("--jobs", 2).status == 0 and scene.rows == alone
