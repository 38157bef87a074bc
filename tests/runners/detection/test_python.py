"""`snellen.run`, functions as models, and the job that `signoff` builds on."""

import numpy as np
import pytest
from PIL import Image

import snellen
from snellen.api.run_detector import is_model, options_for, run_detector
from snellen.core.context import Context
from snellen.runners.detection.options import DetectorOptions
from tests.runners.detection.models import write_image
from tests.runners.detection.onnx_models import write_boxes_model

RIGHT = {"boxes": [[0, 0, 40, 20], [40, 0, 80, 40]], "scores": [0.75, 0.5], "labels": [1, 2]}


def test_a_function_is_run_once_an_image_and_scored(scene):
    sizes = []
    run = snellen.run(lambda image: sizes.append(image.size) or RIGHT, scene.images, scene.truth)
    assert sizes == [(80, 40)] * 3 and run.metrics["AP"] == pytest.approx(1) and not run.warnings
    assert run.predictions[1] == {
        "image_id": 1,
        "category_id": 2,
        "bbox": [40, 0, 40, 40],
        "score": 0.5,
    }


def test_a_path_takes_the_commands_options(scene):
    run = snellen.run(scene.model, scene.images, labels=["cat", "dog"], min_score=0.6)
    assert (run.result, run.metrics, len(run.predictions)) == (None, {}, 3)
    with pytest.raises(snellen.InputError, match="min_score"):
        snellen.run(scene.model, scene.images, minscore=0.6)


def test_two_runs_compare(scene):
    wrong = RIGHT | {"labels": [1, 1]}
    runs = [
        snellen.run(lambda _, one=one: [one], scene.images, scene.truth) for one in (RIGHT, wrong)
    ]
    change = snellen.compare(*(run.result for run in runs)).comparisons[0].metrics["AP"]
    assert change.delta == pytest.approx(-0.5)


def test_a_functions_masks_and_keypoints_are_kept(scene):
    masks = np.zeros((2, 1, 40, 80))
    masks[:, :, 10:20, 5:8] = 0.6
    extra = {"masks": masks, "keypoints": [[[1, 2, 1]], [[3, 4, 1]]]}
    snellen.run(lambda _: RIGHT | extra, scene.images, output=scene.output)
    assert scene.mask_boxes == [[5, 10, 3, 10]] * 2 and scene.rows[1]["keypoints"] == [3, 4, 1]


def test_a_function_may_find_nothing(scene):
    nothing = {"boxes": [], "scores": [], "labels": []}
    assert snellen.run(lambda _: nothing, scene.images, scene.truth).metrics["AP"] == 0


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (None, "not a dict"),
        ({"boxes": []}, "no scores or labels"),
        (RIGHT | {"scores": [0.5]}, "boxes of shape"),
        (RIGHT | {"scores": [0.5, np.nan]}, "not finite"),
        (RIGHT | {"labels": ["cat", "dog"]}, "labels that are not"),
        (RIGHT | {"labels": [0.5, 1]}, "whole numbers"),
        (RIGHT | {"boxes": [[40, 0, 20, 20]] * 2}, "ends before it starts"),
        (RIGHT | {"masks": np.zeros((2, 28, 28))}, "masks of shape"),
    ],
)
def test_a_bad_return_value_names_the_image_and_the_fault(scene, output, words):
    with pytest.raises(snellen.InputError, match=f"on 001.png: .*{words}"):
        snellen.run(lambda _: output, scene.images)


def test_boxes_in_fractions_are_pointed_out(scene):
    run = snellen.run(lambda _: RIGHT | {"boxes": [[0, 0, 0.5, 1]] * 2}, scene.images)
    assert [one.code for one in run.warnings] == ["boxes_tiny"]


def test_a_function_resumes_only_if_it_still_gives_the_same(scene):
    answers = [RIGHT, RIGHT]
    with pytest.raises(IndexError):
        snellen.run(lambda _: answers.pop(), scene.images, output=scene.output)
    with pytest.raises(snellen.InputError, match="model has changed"):
        snellen.run(lambda _: RIGHT | {"scores": [0.7, 0.5]}, scene.images, output=scene.output)
    answers = [RIGHT, RIGHT]  # one to check, and one for the image that is left
    assert (
        len(snellen.run(lambda _: answers.pop(), scene.images, output=scene.output).predictions)
        == 6
    )


def test_images_are_turned_only_when_asked(scene):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (80, 40)).save(scene.images / "001.png", exif=exif)
    for turned, size in ((None, (80, 40)), (True, (40, 80))):
        sizes = []
        snellen.run(lambda one, to=sizes: to.append(one.size) or RIGHT, scene.images, exif=turned)
        assert sizes[0] == size


def test_a_finished_run_is_reused_until_anything_changes(scene):
    model = write_boxes_model(scene.root / "a.onnx")

    def reused(truth=None, **options):
        context, given = Context(), DetectorOptions.parse(options)
        run = run_detector(
            model, scene.images, scene.output, context, truth=truth, options=given, reuse=True
        )
        assert context.provenance.get("latency_ms"), context.warnings
        return run.reused, [one.code for one in context.warnings]

    assert [reused(), reused()] == [(False, []), (True, [])]
    for change in (
        lambda: write_image(scene.images / "001.png", size=(8, 8)),
        lambda: write_image(scene.images / "004.png"),
        lambda: write_boxes_model(model, shift=1),
        lambda: (scene.root / "preprocessor_config.json").write_text("{}"),
        lambda: scene.output.write_text("[]"),
    ):
        change()
        assert [reused()[0], reused()[0]] == [False, True]
    assert not reused(min_score=0.6)[0] and not reused(labels=["x", "y"])[0]
    first, second = reused(scene.truth), reused(scene.truth)
    assert (first[0], second[0]) == (False, True) and "image_size_differs" in first[1] == second[1]


def test_models_are_told_from_predictions(scene, monkeypatch):
    scene.run()
    monkeypatch.chdir(scene.root)
    (scene.root / "runs").mkdir()
    scene.model.rename("renamed")
    for given in ("a.ONNX", "renamed", "facebook/detr-resnet-50", "owner/model-v1.5", print):
        assert is_model(given), given
    for given in (scene.output, scene.images, "absent/a.json", "runs/absent", "absent", [1]):
        assert not is_model(given), given


def test_each_model_of_a_pair_gets_only_its_own_options():
    options = DetectorOptions(delegate=("gpu",), provider="cuda", min_score=0.1)
    assert options_for("a.onnx", options) == DetectorOptions(provider="cuda", min_score=0.1)
    assert options_for(print, options) == DetectorOptions(min_score=0.1)
