"""Signing off a converted detector: pairs, agreement, causes, verdicts and the command."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from PIL import Image

import snellen
from snellen.datasets.coco_classes import COCO_NAMES
from snellen.engines.detection.causes import shapley
from tests.analysis.test_thresholds import crowd, scaled
from tests.benchmarks.coco.scenes import dataset, found, points, rle, scenes, thing
from tests.runners.detection.models import Output
from tests.runners.detection.onnx_models import write_boxes_model, write_onnx

CAUSES = ("boxes", "scores", "classes", "missing")


def signoff(base, new, **options):
    return snellen.signoff(base, new, **{"resamples": 100, **options})


def agreement(base, new, **options):
    metrics = signoff(base, new, **options).metrics.items()
    return {key.partition(".")[2]: value for key, value in metrics if key.startswith("agreement.")}


def codes(outcome):
    return [one.code for one in outcome.warnings]


def test_each_confident_detection_is_kept_relabelled_or_lost():
    def at(place):
        return (50 * place, 0, 40, 40)

    base = [found(at(place), 0.8) for place in range(4)] + [found(at(4), 0.3)]
    new = [
        found((0, 0, 40, 30), 0.8),  # kept, at IoU 0.75
        found(at(1), 0.6, category=2),  # relabelled
        found(at(2), 0.4),  # lost, as is the fourth, which has no partner
        found(at(4), 0.6),  # gained: its partner is below the threshold
        found(at(5), 0.9),  # gained: it has none
    ]
    assert agreement(base, new) == pytest.approx(
        {
            "kept": 1 / 4,
            "relabelled": 1 / 4,
            "lost": 2 / 4,
            "gained": 2 / 4,
            "iou": 2.75 / 3,
            "score_ratio": 0.75,
        }
    )


def test_a_confident_box_does_not_pair_with_a_faint_neighbour():
    base = [found((0, 0, 100, 100), 0.9)]
    new = [found((0, 0, 100, 90), 0.01), found((0, 0, 100, 80), 0.9)]
    assert agreement(base, new) | {"kept": 1, "iou": 0.8} == pytest.approx(agreement(base, new))


def test_pairs_are_the_best_in_all_and_not_the_greediest():
    # The closest pair (0.82) would leave the others at 0.38. Crosswise, both overlap by 0.67.
    base = [found((20, 0, 100, 10), 0.9), found((50, 0, 100, 10), 0.9)]
    new = [found((30, 0, 100, 10), 0.9), found((0, 0, 100, 10), 0.9)]
    assert agreement(base, new)["kept"] == 1


def test_masks_and_poses_are_paired_by_their_own_overlap():
    box, other = (0, 0, 100, 100), (100, 100, 60, 60)
    for iou_type, key, shape in (
        ("segm", "segmentation", rle),
        ("keypoints", "keypoints", lambda one: points(one, 17)),
    ):
        base, moved = ([found(box, 0.9, **{key: shape(one)})] for one in (box, other))
        assert agreement(base, base, iou_type=iou_type)["kept"] == 1
        assert agreement(base, moved, iou_type=iou_type)["kept"] == 0
        assert agreement(base, moved)["kept"] == 1  # their boxes are equal


def test_shapley_values_average_over_the_orders():
    sets = [frozenset(), frozenset("a"), frozenset("b"), frozenset("ab")]
    assert shapley(dict(zip(sets, (0, 1, 2, 5), strict=True)), "ab") == {"a": 2, "b": 3}


@given(scenes(), scenes())
def test_the_causes_sum_to_the_change_and_the_fates_to_one(scene, other):
    truth, base = scene
    ids = [image["id"] for image in truth["images"]]
    new = [one | {"image_id": ids[one["image_id"] % len(ids)]} for one in other[1]] + base[::2]
    before, after = (snellen.score("coco", truth, run).metrics["AP"] for run in (base, new))
    if before is not None:
        metrics = signoff(base, new, truth=truth, resamples=50).metrics
        assert metrics["delta.AP"] == pytest.approx(after - before, abs=1e-12)
        assert sum(metrics[f"cause.{one}"] for one in CAUSES) == pytest.approx(after - before)
        fates = [metrics[f"agreement.{one}"] for one in ("kept", "relabelled", "lost")]
        assert fates == [None] * 3 or sum(fates) == pytest.approx(1)


def disturbed(results, cause, seed=0):
    dice = np.random.default_rng(seed)

    def change(one):
        x, y, width, height = one["bbox"]
        step = dice.normal(0, 0.06, 2)
        return {
            "boxes": {"bbox": [x + step[0] * width, y + step[1] * height, width, height]},
            "scores": {"score": float(np.clip(one["score"] + dice.normal(0, 0.4), 0.001, 1))},
            "classes": {"category_id": one["category_id"] % 3 + 1} if dice.random() < 0.3 else {},
        }[cause]

    return results[::2] if cause == "missing" else [one | change(one) for one in results]


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        ("boxes", "boxes moved"),
        ("scores", "scores changed"),
        ("classes", "classes changed"),
        ("missing", "detections vanished"),
    ],
)
def test_the_one_thing_that_was_disturbed_gets_the_blame(cause, words):
    truth, results = crowd()
    outcome = signoff(results, disturbed(results, cause), truth=truth)
    assert outcome.verdict == "fail" and not outcome
    assert outcome.metrics[f"cause.{cause}"] == pytest.approx(outcome.metrics["delta.AP"], rel=0.01)
    assert outcome.cause.startswith("AP fell") and words in outcome.cause
    low, high = outcome.intervals["delta.AP"]
    assert low < outcome.metrics["delta.AP"] < high < 0


@pytest.mark.parametrize("labelled", [False, True])
def test_identical_runs_pass_however_few_the_images(labelled):
    truth, results = crowd(images=3)
    results.append(found((5, 5, 0, 9), 0.9))  # a box without area overlaps nothing
    results.append(found((50, 50, -9, -9), 0.9))  # nor does one that is inside out
    rounded = [one | {"score": round(one["score"], 5)} for one in results]
    outcome = signoff(results, rounded, truth=truth if labelled else None)
    assert outcome and "the same" in outcome.cause


def test_a_floor_binds_identical_runs_too():
    truth, results = crowd(images=3)
    rules = {"rule": {"metric": "AP", "min": 0.05}}
    assert signoff(results, results, truth=truth, rules=rules).verdict == "unsure"


def test_a_floor_that_cannot_be_measured_is_not_met_by_identical_runs():
    truth, results = crowd(images=40)
    faint, rules = scaled(results, 0.4), {"rule": {"metric": "precision", "min": 0.9}}
    (check,) = signoff(faint, faint, truth=truth, rules=rules).checks
    assert (check.kind, check.verdict) == ("min", "unsure")


def test_one_run_at_two_thresholds_is_not_the_same():
    faint = scaled(crowd(images=40)[1], 0.4)
    assert signoff(faint, faint, new_threshold=0.1).verdict == "unsure"


def test_a_base_that_scores_nothing_cannot_vouch_for_its_copy():
    truth, results = crowd(images=40)
    misread = [one | {"bbox": [900, 900, 9, 9]} for one in results]
    rules = {"rule": {"metric": "AP", "max_drop": 0.1}}
    outcome = signoff(misread, misread[::9], truth=truth, rules=rules)
    assert outcome.verdict == "unsure" and "an AP of only 0.0000" in outcome.cause


@pytest.mark.parametrize("saved", [False, True])
def test_a_pass_on_boxes_says_that_it_has_not_seen_the_masks(saved, tmp_path):
    base, new = (
        [found((0, 0, 9, 9), 0.9, segmentation={"size": [2, 2], "counts": counts})]
        for counts in ("04", "31")  # all four pixels, and one
    )
    if saved:
        (tmp_path / "base.json").write_text(json.dumps(base, indent=1))
        base = tmp_path / "base.json"
    outcome = signoff(base, new)
    assert outcome and "not masks" in outcome.cause and "shapes_not_compared" in codes(outcome)
    assert signoff(base, new, iou_type="segm").metrics["agreement.kept"] == 0
    assert "masks" not in signoff(base, new, iou_type="bbox").cause
    assert "masks" not in signoff([new[0] | {"segmentation": []}], new).cause


@pytest.mark.parametrize("metric", ["*", ["agreement.kept", "agreement.iou"]])
def test_a_run_without_any_partner_fails_even_if_a_rule_needs_pairs(metric):
    outcome = signoff(crowd(images=40)[1], [], rules={"rule": {"metric": metric, "max_drop": 0.1}})
    verdicts = {one.name: one.verdict for one in outcome.checks}
    assert (verdicts["agreement.kept"], verdicts["agreement.iou"]) == ("fail", "unsure")


def test_few_images_that_merely_agree_are_unsure():
    results = crowd(images=10)[1]
    nudged = [one | {"bbox": [one["bbox"][0] + 2, *one["bbox"][1:]]} for one in results]
    outcome = signoff(results, nudged)
    assert outcome.metrics["agreement.kept"] == 1 and outcome.verdict == "unsure"
    assert "10 images cannot show" in outcome.cause


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize(("factor", "mended"), [(0.5, 0.25), (1.4, 0.7)])
def test_shifted_scores_fail_and_name_the_threshold_that_mends_them(labelled, factor, mended):
    truth, results = crowd()
    results = [one for one in results if one["score"] * factor <= 1]
    inputs, given = (results, scaled(results, factor)), {"truth": truth if labelled else None}
    outcome = signoff(*inputs, **given)
    assert outcome.verdict == "fail" and outcome.metrics["threshold"] == mended
    assert f"a threshold of {mended}" in outcome.cause and "scores_shifted" in codes(outcome)
    again = signoff(*inputs, **given, new_threshold=mended)
    assert again and again.metrics["threshold"] is None


def test_no_threshold_is_offered_for_other_damage():
    results = crowd()[1]
    for cause in ("scores", "classes", "missing"):
        assert signoff(results, disturbed(results, cause)).metrics["threshold"] is None


def test_a_threshold_that_nothing_reaches_is_no_pass():
    results = scaled(crowd()[1], 0.4)
    outcome = signoff(results, results[::2])
    assert outcome.verdict == "unsure" and "nothing_at_threshold" in codes(outcome)


def test_rules_replace_the_defaults_and_may_mix_labels_with_agreement():
    truth, results = crowd()
    rules = {"rule": {"metric": ["AP50", "agreement.kept"], "max_drop": 0.15}}
    outcome = signoff(results, disturbed(results, "boxes"), truth=truth, rules=rules)
    assert outcome and [one.name for one in outcome.checks] == ["AP50", "agreement.kept"]
    assert outcome.intervals["delta.AP"][1] < 0
    with pytest.raises(snellen.InputError, match="AP50 needs labels"):
        signoff(results, results, rules=rules)


@pytest.mark.parametrize(
    "options", [{"benchmark": "voc"}, {"benchmark": "coco", "protocol": "tflite"}]
)
def test_other_rules_share_out_their_own_metric(options):
    truth, results = crowd(images=40)
    new = disturbed(results, "classes")
    metrics = signoff(results, new, truth=truth, **options).metrics
    before, after = (
        snellen.score(**options, truth=truth, predictions=run) for run in (results, new)
    )
    assert metrics["delta.mAP"] == after.metrics["mAP"] - before.metrics["mAP"]
    assert metrics["cause.classes"] == pytest.approx(metrics["delta.mAP"], abs=1e-6)


def test_without_labels_names_outrank_numbers():
    def run(ids, names):
        rows = zip(ids, names, ("a.jpg", "b.jpg"), strict=True)
        box = (0, 0, 9, 9)
        return [found(box, 0.9, at, at, category_name=n, file_name=file) for at, n, file in rows]

    assert agreement(run((1, 2), ("cat", "dog")), run((7, 3), ("Cat", "dog")))["kept"] == 1
    assert agreement(run((1, 2), ("cat", "dog")), run((1, 2), ("dog", "cat")))["relabelled"] == 1


def test_without_labels_folders_of_text_files_need_no_images(tmp_path):
    for name, rows in {
        "a": "0 .5 .5 .2 .2 .9\n1 .2 .2 .1 .1 .8\n",
        "b": "0 .5 .5 .2 .2 .9\n",
    }.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "street.txt").write_text(rows)
    assert agreement(tmp_path / "a", tmp_path / "b")["kept"] == 0.5


def test_classes_that_are_counted_otherwise_are_told_from_confused_ones():
    results = crowd(images=40)[1]
    shifted = signoff(results, [one | {"category_id": one["category_id"] - 1} for one in results])
    assert codes(shifted) == ["classes_renumbered"] and "1 became 0" in shifted.warnings[0].message
    assert not codes(signoff(results, disturbed(results, "classes")))


def test_without_labels_an_offset_is_for_the_run_that_counts_from_zero(tmp_path):
    for name in ("images", "texts"):
        (tmp_path / name).mkdir()
    Image.new("RGB", (100, 50)).save(tmp_path / "images" / "007.png")
    (tmp_path / "texts" / "007.txt").write_text("0 .5 .5 .2 .2 .9\n")
    runs = [found((40, 20, 20, 10), 0.9, category=1, image=7)], tmp_path / "texts"
    assert agreement(*runs, images=tmp_path / "images")["relabelled"] == 1
    assert agreement(*runs, images=tmp_path / "images", class_offset=1)["kept"] == 1


@pytest.mark.parametrize(
    ("new", "options", "words"),
    [
        ([found((0, 0, 9, 9), 0.9, image=2)], {}, "no image in common"),
        ([], {"benchmark": "cirr"}, "does not score a detector"),
        ([], {"provider": "cuda"}, "needs a model to run"),
        ([], {"score_treshold": 0.3}, "is not an option here"),
        ([], {"classes": [1]}, "give --truth"),
        ([], {"truth": dataset()}, "has no object to find"),
        ("model.onnx", {}, "is needed to run"),
    ],
)
def test_what_cannot_be_judged_is_refused(new, options, words):
    with pytest.raises(snellen.InputError, match=words):
        signoff([found((0, 0, 9, 9), 0.9)], new, **options)


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "images").mkdir()
    for number in range(1, 41):
        Image.new("RGB", (64, 48), (6 * number, 90, 40)).save(tmp_path / "images" / f"{number}.png")
    write_boxes_model(tmp_path / "a.onnx", scores=(0.9, 0.7))
    write_boxes_model(tmp_path / "b.onnx", scores=(0.45, 0.35))
    return tmp_path / "a.onnx", tmp_path / "b.onnx", "--images", tmp_path / "images"


def test_two_models_and_a_folder_give_a_verdict_and_a_report(cli, models, tmp_path):
    page, junit = tmp_path / "report.html", tmp_path / "checks.xml"
    first = cli("signoff", *models, "-o", page, "--junit", junit, "--resamples", 50)
    assert first.status == 1 and first.out.startswith("FAIL: the new run keeps 0 of the base's 80")
    assert "agreement.kept must be at least 0.9" in first.out
    assert "restores the base" in page.read_text() and "<failure" in junit.read_text()
    second = cli("signoff", *models, "--new-threshold", 0.25, "--resamples", 50, "--json")
    assert (second.status, second.json["verdict"], second.err.count("reused")) == (0, "pass", 2)
    assert second.json["metrics"]["agreement.score_ratio"] == pytest.approx(0.5)

    write_boxes_model(models[1], scores=(0.9, 0.7), labels=(2, 2))
    third = cli("signoff", *models, "--resamples", 50, "--json")
    assert third.json["metrics"]["agreement.relabelled"] == 0.5 and third.err.count("reused") == 1


def test_a_model_is_judged_beside_a_file_on_the_images_that_are_there(cli, models, tmp_path):
    cli("run", "detector", models[0], models[3], "-o", tmp_path / "a.json")
    results = json.loads((tmp_path / "a.json").read_text())
    truth = dataset(
        *(thing(one["bbox"], one["category_id"], one["image_id"]) for one in results),
        thing((0, 0, 9, 9), image=41),
        images=range(1, 42),
    )
    for image in truth["images"]:
        image |= {"file_name": f"{image['id']}.png", "width": 64, "height": 48}
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    page = tmp_path / "report.html"
    given = (tmp_path / "a.json", models[0], *models[2:], "--truth", tmp_path / "truth.json")
    outcome = cli("signoff", *given, "-o", page, "--resamples", 50, "--json")
    assert outcome.status == 0 and "images_left_out" in outcome.codes
    assert outcome.json["metrics"]["base.recall"] == 1 and page.exists()


def test_images_that_a_model_was_not_shown_are_no_losses(models, tmp_path):
    model, _, _, images = models
    snellen.run(model, images, output=tmp_path / "all.json")
    for number in range(1, 11):
        (images / f"{number}.png").unlink()
    for pair in ((tmp_path / "all.json", model), (model, tmp_path / "all.json")):
        outcome = signoff(*pair, images=images, report=tmp_path / "report.html")
        assert outcome and outcome.checks[0].units == 30 and codes(outcome) == ["images_left_out"]
    snellen.run(model, images, output=tmp_path / "some.json")
    assert codes(signoff(tmp_path / "all.json", tmp_path / "some.json")) == ["unlike_images"]


def test_a_copy_that_lost_its_class_names_takes_the_bases(models):
    base, new, _, images = models
    table = np.zeros((1, 84, 21))
    table[0, [0, 1, 2, 3, 4 + 15], 0] = 16, 16, 10, 10, 0.9  # class 15, a cat, is COCO's id 17
    write_onnx(base, [Output(table)], metadata={"names": list(COCO_NAMES)})
    write_onnx(new, [Output(table)])
    for _ in ("run", "reused"):
        outcome = signoff(base, new, images=images)
        assert outcome.metrics["agreement.kept"] == 1 and codes(outcome) == ["labels_of_base"]


def test_an_interrupted_run_of_an_earlier_model_is_no_obstacle(models, monkeypatch):
    base, new, _, images = models

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("snellen.api.run_detector.review", interrupt)
        signoff(base, new, images=images)
    write_boxes_model(base, scores=(0.45, 0.35))
    assert signoff(base, new, images=images, score_threshold=0.3).same


def test_a_model_that_cannot_be_run_is_not_read_as_predictions(models, tmp_path):
    (tmp_path / "best.pt").write_bytes(b"PK\3\4")
    with pytest.raises(snellen.InputError, match="is not a model that can be run"):
        signoff(models[0], tmp_path / "best.pt", images=models[3])
    assert not (tmp_path / "cache").exists()  # nor was the other one run first


def test_masks_cannot_be_asked_of_a_model_without_them(models):
    with pytest.raises(snellen.InputError, match="as a gives no masks"):
        signoff(*models[:2], images=models[3], iou_type="segm")


def test_two_runs_from_python_are_judged_with_their_latencies(models):
    runs = [snellen.run(model, models[3]) for model in models[:2]]
    outcome = signoff(*runs, rules={"latency": {"max_ms": 1e6}})
    assert outcome and outcome.metrics["threshold"] == 0.25


def test_a_data_set_that_stands_for_the_images_brings_its_labels(models, tmp_path):
    (tmp_path / "labels").mkdir()
    for number in range(1, 41):
        (tmp_path / "labels" / f"{number}.txt").write_text("0 .25 .25 .5 .5\n1 .75 .5 .5 1\n")
    (tmp_path / "data.yaml").write_text("val: images\nnames: [cat, dog]\n")
    write_boxes_model(models[1], scores=(0.9, 0.7), shift=2)  # IoU 14/18 meets six of ten levels
    outcome = signoff(*models[:2], images=tmp_path / "data.yaml")
    assert not outcome and outcome.metrics["cause.boxes"] == pytest.approx(-0.4)
    assert not signoff(*models[:2], images=models[3]).labelled


def test_an_image_that_neither_model_can_read_is_named_once(models):
    (models[3] / "1.png").write_text("no image")
    outcome = signoff(models[0], models[0], images=models[3])
    assert outcome and codes(outcome) == ["unreadable_images"]


def test_a_report_cannot_replace_an_input(cli, models):
    for target in (models[0], models[3] / "1.png"):
        before = target.read_bytes()
        assert cli("signoff", *models, "-o", target, "--json").codes == ["output_is_input"]
        assert target.read_bytes() == before


@pytest.fixture
def detr(data):
    folder = data / "coco" / "val2017_50"

    def load(name):
        return json.loads(
            gzip.decompress((folder / "results" / f"detr_{name}.json.gz").read_bytes())
        )

    return folder / "instances.json.gz", *map(load, ("torch", "onnx_fp32", "onnx_int8"))


def test_detr_may_ship_as_float32_but_not_as_int8_nor_with_halved_scores(detr):
    truth, torch, fp32, int8 = detr
    for labels in (truth, None):
        assert signoff(torch, fp32, truth=labels)
        assert not signoff(torch, int8, truth=labels)
        halved = signoff(torch, scaled(torch, 0.5), truth=labels)
        assert (halved.verdict, halved.metrics["threshold"]) == ("fail", 0.25)
    metrics = signoff(torch, int8, truth=truth).metrics
    causes = [metrics[f"cause.{one}"] for one in CAUSES]
    assert sum(causes) == pytest.approx(0.275044 - 0.305762, abs=1e-6)
    assert causes == pytest.approx([-0.0276, 0.0011, 0.0017, -0.0059], abs=1e-4)
    assert metrics["agreement.kept"] == pytest.approx(0.765, abs=1e-3)


@pytest.mark.parametrize("cause", CAUSES[:3])
def test_real_detections_give_most_of_the_drop_to_what_was_disturbed(detr, cause):
    metrics = signoff(detr[1], disturbed(detr[1], cause), truth=detr[0]).metrics
    assert metrics[f"cause.{cause}"] <= 0.8 * metrics["delta.AP"] < -0.01


def test_confident_shapes_without_area_are_a_difference():
    _, base = crowd(40)
    new = base + [found((5, 5, 0, 20), 0.9, image=image) for image in range(1, 41)]
    outcome = signoff(base, new)
    assert not outcome.same and "empty_shapes" in codes(outcome)
    assert signoff(new, new).same and not codes(signoff(new, new))
