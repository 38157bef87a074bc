"""Reports on the real 50 COCO images."""

import pytest

import snellen


@pytest.fixture
def val(data):
    return data / "coco/val2017_50"


def test_yolo_against_the_ssd(val, visit, tmp_path):
    results = [
        snellen.score("coco", val / "instances.json.gz", val / "results" / name)
        for name in ("ssd_mobilenet_v1.json", "yolov8n_seg.json.gz")
    ]
    path = snellen.report(results, tmp_path / "report.html", images=val / "images", resamples=50)
    page = visit(path)
    assert page.locator(".score b").all_text_contents() == ["0.1836", "0.3122"]
    assert page.locator(".headline .better").inner_text() == "Better than ssd_mobilenet_v1"
    page.locator('[data-row="Wrong class"]').click()
    cards = page.locator("dialog .example").all()
    assert len(cards) == 12
    for card in cards:
        assert card.locator("img").evaluate("(image) => image.naturalWidth") > 200
        assert card.locator("g.truth").count() and card.locator("g.prediction").count()


def test_masks_are_drawn_inside_their_boxes(val, visit, tmp_path):
    predictions = val / "results/yolov8n_seg.json.gz"
    result = snellen.score("coco", val / "instances.json.gz", predictions, iou_type="segm")
    page = visit(snellen.report(result, tmp_path / "r.html", images=val / "images", resamples=50))
    masked = page.locator(".samples g.truth:has(.area)").all()
    assert masked
    for shape in masked:
        box, area = (shape.locator(part).bounding_box() for part in (".box", ".edge"))
        assert area == pytest.approx(box, abs=4)


def test_xnnpack_against_the_built_in_kernels(data, val, cli, visit, tmp_path):
    model, truth = data / "coco/model", val / "instances.json.gz"
    run = ["run", "tflite", model / "detect.tflite", val / "images", "--truth", truth]
    results = []
    for delegate in ("none", "xnnpack"):
        output = tmp_path / f"{delegate}.json"
        options = ["--labels", model / "labelmap.txt", "--delegate", delegate, "-o", output]
        assert cli(*run, *options).status == 0
        results.append(snellen.score("coco", truth, output, protocol="tflite"))
    page = visit(snellen.report(results, tmp_path / "r.html", images=val / "images", resamples=50))
    scores = list(map(float, page.locator(".score b").all_text_contents()))
    assert scores == pytest.approx([0.1547, 0.1495], abs=0.01)  # kernels differ a little by CPU
    assert page.get_by_role("heading", name="Latency in milliseconds").is_visible()
    assert page.locator(".samples img").count() == 6
