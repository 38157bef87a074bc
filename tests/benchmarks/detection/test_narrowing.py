import json

import pytest

import snellen
from tests.benchmarks.coco.scenes import codes, dataset, found, message, realistic, thing

A, FAR = (0, 0, 100, 100), (120, 120, 40, 40)
TRUTH, RESULTS = realistic()


def score(**options):
    return snellen.score("coco", TRUTH, RESULTS, **options)


def only(images):
    truth = {
        **TRUTH,
        "images": [one for one in TRUTH["images"] if one["id"] in images],
        "annotations": [one for one in TRUTH["annotations"] if one["image_id"] in images],
    }
    return truth, [one for one in RESULTS if one["image_id"] in images]


@pytest.mark.parametrize("classes", ["class 3,class 1", "1,3", [3, "Class_1"]])
def test_classes_go_by_name_or_id(classes):
    whole, result = score().classes, score(classes=classes)
    assert result.classes == {name: whole[name] for name in ("class 1", "class 3")}
    assert "|classes:1,3|" in result.signature
    assert not result.warnings


def test_a_class_that_the_truth_lacks_is_refused():
    with pytest.raises(snellen.InputError, match=r"has no class .clas 9"):
        score(classes="clas 9")


@pytest.mark.parametrize("text", ["3\r\n\r\n7\r\n3", "[7, 3]", "val/000003.jpg\n000007\n"])
def test_image_ids_give_the_score_of_that_part(tmp_path, text):
    (tmp_path / "ids").write_text(text)
    result = score(image_ids=tmp_path / "ids")
    assert result.metrics == snellen.score("coco", *only({3, 7})).metrics
    assert (
        result.signature == score(image_ids=[3, 7]).signature != score(image_ids=[3, 8]).signature
    )


@pytest.mark.parametrize(
    ("text", "said"), [("3\n77\n", "line 2: .77. is not in"), ("\n", "no images")]
)
def test_a_bad_list_of_images_is_refused(tmp_path, text, said):
    (tmp_path / "ids").write_text(text)
    with pytest.raises(snellen.InputError, match=said):
        score(image_ids=tmp_path / "ids")


def test_each_threshold_gets_an_ap_and_the_absent_ones_are_undefined():
    results = [found((0, 0, 40, 100), 0.9)]  # IoU 0.4
    result = snellen.score("coco", dataset(thing(A)), results, iou_thresholds="0.5,0.25")
    wanted = {"AP": 0.5, "AP25": 1, "AP50": 0, "AP75": None, "APl": 0.5, "AR100": 0.5}
    assert {name: result.metrics[name] for name in wanted} == wanted
    assert "|iou-thresholds:0.25,0.5|" in result.signature


@pytest.mark.parametrize("benchmark", ["coco", "voc", "lvis"])
@pytest.mark.parametrize("thresholds", ["0.75", ",".join(str(n / 16) for n in range(1, 17))])
def test_other_thresholds_are_saved_shown_and_diagnosed(cli, tmp_path, benchmark, thresholds):
    files = tmp_path / "truth.json", tmp_path / "results.json"
    for path, value in zip(files, (TRUTH, RESULTS), strict=True):
        path.write_text(json.dumps(value))
    common = (benchmark, *files, "--iou-thresholds", thresholds)
    shown = cli("score", *common, "--per-class", "--ci", "--resamples", 50, "-o", tmp_path / "r")
    assert shown.status == cli("diagnose", *common).status == 0
    alone = snellen.score(benchmark, TRUTH, RESULTS, iou_thresholds=[0.5, 0.75]).metrics["AP75"]
    assert snellen.load(tmp_path / "r").metrics["AP75"] == pytest.approx(alone)
    assert f"{alone:.4f}" in shown.out


@pytest.mark.parametrize("thresholds", ["50", "0", "nan", [n / 20 for n in range(1, 18)]])
def test_bad_thresholds_are_refused(thresholds):
    with pytest.raises(snellen.InputError, match="--iou-thresholds"):
        score(iou_thresholds=thresholds)


@pytest.mark.parametrize("benchmark", ["coco", "voc"])
def test_without_classes_any_predicted_id_will_do(benchmark):
    truth, results = dataset(thing(A), thing(FAR, 2)), [found(A, 0.9, 0), found(FAR, 0.8, 1)]
    result = snellen.score(benchmark, truth, results, class_agnostic=True)
    assert result.classes == {"object": 1}
    assert "class-agnostic:yes" in result.signature
    assert not result.warnings


def test_seen_only_scores_the_images_that_have_predictions():
    truth, results = only(range(1, 11))
    whole, seen = (snellen.score("coco", TRUTH, results, seen_only=flag) for flag in (False, True))
    assert seen.metrics == snellen.score("coco", truth, results).metrics
    assert "10 of 40" in message(seen, "seen_only")
    assert "seen_only=True" in message(whole, "images_without_predictions")
    assert "seen-only:yes" in seen.signature


def crowded(objects):
    boxes = [(10 * (place % 20), 10 * (place // 20), 8, 8) for place in range(objects)]
    return dataset(*map(thing, boxes)), [found(box, 1 - n / 1000) for n, box in enumerate(boxes)]


def test_a_cap_that_cuts_hits_is_named_with_one_that_does_not():
    said = message(snellen.score("coco", *crowded(130)), "cap_cuts_hits")
    assert "cut 30 true hits" in said and "--max-dets 200" in said
    assert not snellen.score("coco", *crowded(130), max_dets=200).warnings


def test_a_cap_that_cuts_only_false_detections_is_not_mentioned():
    truth, results = crowded(130)
    assert not snellen.score(
        "coco", {**truth, "annotations": truth["annotations"][:100]}, results
    ).warnings


@pytest.mark.parametrize("benchmark", ["coco", "voc"])
@pytest.mark.parametrize("levels", [[1.0], [0.95, 0.9, 0.8]])
def test_scores_that_are_mostly_equal_give_the_range(benchmark, levels):
    results = [one | {"score": levels[n % len(levels)]} for n, one in enumerate(RESULTS)]
    result = snellen.score(benchmark, TRUTH, results)
    ((main, (low, high)), *_) = result.rules.tie_range(result.evidence).items()
    assert f"{main} from {low:.4f} to {high:.4f}" in message(result, "tied_scores")


def test_equal_scores_that_cannot_move_ap_are_not_mentioned():
    results = [one | {"score": 1} for one in TRUTH["annotations"]]
    assert not snellen.score("coco", TRUTH, results).warnings


@pytest.mark.parametrize("case", ["all-scores-equal", "cap-cuts-silently"])
def test_the_reported_cases(data, case):
    folder = data / "reports" / case
    expected = json.loads((folder / "case.json").read_text())["expect"]["metrics"]
    result = snellen.score("coco", folder / "truth.json", folder / "pred.json")
    assert result.metrics["AP"] == pytest.approx(expected["AP"], abs=1e-12)
    assert codes(result) == ["tied_scores" if "equal" in case else "cap_cuts_hits"]
